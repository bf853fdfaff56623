"""Programs that only some tests need. A user's machine may lack one, and CI may not."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

# Where .ci/run puts a new git, if the system's is an old one.
_NEW_GIT = str(Path(__file__).parent.parent / ".cache/git/bin/git")


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine lacks {what}")


def provide(box, name):
    (box.bin / name).symlink_to(shutil.which(name) or lacking(name))


@functools.cache
def git_with_reftable():
    for git in filter(shutil.which, ("git", _NEW_GIT)):
        with tempfile.TemporaryDirectory() as folder:
            probe = [shutil.which(git), "init", "--ref-format=reftable", folder]
            if subprocess.run(probe, capture_output=True, env={"HOME": folder}).returncode == 0:
                return probe[0]
    return None


def provide_reftable(box):
    (box.bin / "git").unlink()
    (box.bin / "git").symlink_to(git_with_reftable() or lacking("a git with reftable"))

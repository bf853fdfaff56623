"""Programs that only some tests need. A user's machine may lack one, and CI may not."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

# Where .ci/run puts a git that has reftable, if the system's has not.
NEW_GIT = Path(__file__).parent.parent / ".cache/git/bin/git"


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine lacks {what}")


def provide(box, name):
    (box.bin / name).symlink_to(shutil.which(name) or lacking(name))


def provide_reftable(box):
    if subprocess.run([box.bin / "git", "refs", "-h"], capture_output=True, env=box.env).returncode != 129:
        (box.bin / "git").unlink()
        (box.bin / "git").symlink_to(NEW_GIT if NEW_GIT.exists() else lacking("a git with reftable"))

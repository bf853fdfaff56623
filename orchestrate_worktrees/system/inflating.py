"""Decompress a commit once for many checkouts, which would each spend a third of their time on that.

Git still writes every file. It only finds the objects sooner, in a temporary pack without compression. Until that
pack is there, and if it never is, git reads the repository as usual.
"""

import os
import shutil
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from orchestrate_worktrees.system import programs
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository

MAX_BYTES = 500_000_000

_ULIMIT_BLOCK = 1024 if sys.platform == "darwin" else 512
_FIRST = "'core.multiPackIndex'='false'"  # or the repository's would be asked before our pack
_PACK = "-c core.fsync=none pack-objects --revs --compression=0 --no-reuse-object --window=0"
# Git goes on reading the pack that had the last object it wanted, so this one must hold the commit too.
_SCRIPT = f"""\
trap '' XFSZ
ulimit -f "$2"
commit=$(git rev-parse --verify --end-of-options "$1^{{commit}}") &&
    printf -- '--shallow %s\\n%s\\n' $commit $commit | git {_PACK} "$GIT_OBJECT_DIRECTORY/pack/pack" ||
    rm -f "$GIT_OBJECT_DIRECTORY"/pack/*
read until_the_launch_dies
rm -rf "$GIT_OBJECT_DIRECTORY"
"""


class Inflation:
    """Does nothing until it is begun, and once it is closed."""

    def __init__(self) -> None:
        self._git: Git | None = None
        self._undo = ExitStack()

    def begin(self, repository: Repository, revision: str) -> None:
        objects = repository.common / "objects"
        if any(objects.glob("pack/*.promisor")) or (repository.common / "info/sparse-checkout").exists():
            return  # it would fetch or copy files that nobody asked for
        if Path(gettempdir()).resolve().is_relative_to(repository.root):
            return  # it would be taken for a seed
        folder = Path(self._undo.enter_context(TemporaryDirectory(prefix="orchestrate-")))
        (folder / "pack").mkdir()
        git = Git(repository.root).with_objects(folder, objects)
        blocks = min(MAX_BYTES, shutil.disk_usage(folder).free // 4) // _ULIMIT_BLOCK
        command = ["/bin/sh", "-c", _SCRIPT, "inflate", revision, str(blocks)]
        programs.announce(["git", "-C", str(git.folder), *_PACK.split()])
        streams: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
        env = {**programs.inherited(), **git.env}
        packing = Popen(command, cwd=git.folder, env=env, start_new_session=True, **streams)
        self._undo.enter_context(packing)
        self._undo.callback(_end_group, packing.pid)
        self._git = git

    def lent_to(self, git: Git) -> Git:
        """Objects that the returned git wrote would be lost with the pack."""
        return git.with_env(**self._git.env, GIT_CONFIG_PARAMETERS=_FIRST) if self._git else git

    def close(self) -> None:
        self._git = None
        self._undo.close()


def _end_group(leader: int) -> None:
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)

"""Find the repository that holds a folder. Status needs this, so it does without GitPython's import time."""

import os
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.system import programs

# Set inside hooks and by parent sessions; each would redirect our commands, and the workers'.
_REDIRECTS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)


class Repository(NamedTuple):
    root: Path  # the checkout, which may be a linked worktree
    common: Path  # the git folder that all its worktrees share

    @property
    def home(self) -> Path:
        """Where we keep our records, out of reach of `git clean`."""
        return self.common / "orchestrate"

    @property
    def saved(self) -> Path:
        return self.home / "saved"

    def lock(self, name: str) -> Path:
        """Locks outlive sessions: one that was deleted while held would be held twice."""
        return self.home / "locks" / name

    def make_home(self) -> None:
        self.home.mkdir(mode=0o700, exist_ok=True)
        for folder in ("locks", "ports", "sessions"):
            (self.home / folder).mkdir(exist_ok=True)


def forget_redirects() -> None:
    for name in _REDIRECTS:
        os.environ.pop(name, None)


def discover(folder: Path) -> Repository:
    forget_redirects()
    # The "true" between the two paths parts them even when they hold newlines.
    asked = ["--path-format=absolute", "--show-toplevel", "--is-inside-work-tree", "--git-common-dir"]
    code, output, error = programs.run(["git", "-C", str(folder), "rev-parse", *asked])
    if code or not output.startswith("/"):
        programs.require("git")
        raise UsageError(
            f"{folder} is not in a git checkout ({error.removeprefix('fatal: ')})",
            "run this inside the repository, or set repoRoot in the plan",
        )
    root, _, common = output.removesuffix("\n").partition("\ntrue\n")
    return Repository(Path(root), Path(common))

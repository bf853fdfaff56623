"""Find the repository that holds a folder. Status needs this, so it does without GitPython's import time."""

from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.system import programs


class Repository(NamedTuple):
    root: Path  # the checkout, which may be a linked worktree; or the folder of a bare repository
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

    def make_folder(self, path: Path, mode: int = 0o777) -> None:
        """Make a folder and those above it, but never the repository's own: one that has moved could not move back."""
        if not path.is_dir():
            if not self.common.is_dir() or self.common.is_relative_to(path):
                raise OrchestrateError(f"the repository is no longer at {self.root}", "move it back")
            self.make_folder(path.parent)
            path.mkdir(mode, exist_ok=True)

    def make_home(self) -> None:
        self.home.mkdir(mode=0o700, exist_ok=True)
        for folder in ("locks", "ports", "sessions"):
            (self.home / folder).mkdir(exist_ok=True)


def discover(folder: Path) -> Repository:
    # The "true" between the two paths parts them even when they hold newlines.
    asked = ["--path-format=absolute", "--show-toplevel", "--is-inside-work-tree", "--git-common-dir"]
    code, output, error = programs.run(["git", "-C", str(folder), "rev-parse", *asked])
    if code or not output.startswith("/"):
        if bare := _bare(folder):
            return bare
        programs.require("git")
        raise UsageError(
            f"{folder} is not in a git checkout ({error.removeprefix('fatal: ')})",
            "run this inside the repository, or set repoRoot in the plan",
        )
    root, _, common = output.removesuffix("\n").partition("\ntrue\n")
    return Repository(Path(root), Path(common))


def _bare(folder: Path) -> Repository | None:
    asked = ["--is-bare-repository", "--path-format=absolute", "--git-common-dir"]
    is_bare, _, path = programs.run(["git", "-C", str(folder), "rev-parse", *asked])[1].partition("\n")
    if is_bare != "true":
        return None
    common = Path(path.removesuffix("\n"))
    # Many keep the clone in a hidden folder of the project's, with a .git file that points to it.
    is_tucked_away = common.name in (".git", ".bare") and (common.parent / ".git").exists()
    return Repository(common.parent if is_tucked_away else common, common)

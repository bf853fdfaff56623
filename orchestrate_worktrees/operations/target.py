"""Decide whether the target branch, and the checkout that has it, can move without harming uncommitted edits."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrate_worktrees.core import credentials
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import folders_of, is_under
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import copying, files, lines, worktrees
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.seeds import carried_over

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Move:
    branch: str
    old: str | None  # None when the branch is new
    new: str
    checkout: Path | None = None
    displaced: list[str] = field(default_factory=list)  # uncommitted files that the work supersedes
    carried: dict[str, str] = field(default_factory=dict)  # those of them that get their edits back, with that content

    def undo(self, backups: Sequence[Path]) -> str:
        """A shell command. It switches first, so that it never resets another branch."""
        if not (self.checkout and self.old):
            return shlex.join(["git", "branch", *(["-f", self.branch, self.old] if self.old else ["-D", self.branch])])
        git = ["git", "-C", str(self.checkout)]
        steps = [[*git, "switch", "-q", self.branch]]
        for path in self.carried:
            # Its edits are in the way of the reset. The backup has them, unless there are newer ones.
            copy = next(copy for backup in reversed(backups) if (copy := carried_folder(backup) / path).exists())
            steps += [[*git, "--no-pager", "diff", "--no-index", "--exit-code", "--", str(copy), path]]
            steps += [[*git, "--literal-pathspecs", "restore", "--", path]]
        steps += [[*git, "reset", "--keep", self.old]]
        steps += [["cp", "-RP", f"{backup}/.", str(self.checkout)] for backup in reversed(backups)]
        return " && ".join(map(shlex.join, steps))


def carried_folder(backup: Path) -> Path:
    return backup.with_name("after-merge.d")


def plan_move(
    git: Git, branch: str, old: str | None, new: str, seeds: Mapping[str, Path], base: str, parted: Collection[str]
) -> Move:
    """Refuse unless the move is safe. `seeds` has the captured copy of each file that was seeded on top of `base`.

    `parted` names those of which only the workers' own lines land.
    """
    if git.tip(branch) != old:
        raise OrchestrateError(
            f"{branch} moved while the merge was being checked, so nothing landed", "run merge again"
        )
    checkouts = {path: name for path, name in worktrees.checkouts(git).items() if path.is_dir()}
    for folder, name in checkouts.items():
        _refuse_unfinished(folder, name, branch)
    checkout = next((path for path, name in checkouts.items() if name == branch), None)
    if checkout is None or old is None:
        return Move(branch, old, new)
    local = git.at(checkout)
    changed = {change.path: change for change in git.changes(old, new)}
    above = folders_of(changed)
    since = {change.path: change for change in git.changes(base, old)} if seeds else {}
    displaced, in_the_way, carried = [], [], dict[str, str]()
    for code, path in local.status("-uall", "--ignored=matching", "--ignore-submodules=all"):
        if path.endswith("/"):
            in_the_way += [
                inner for inner in changed if (inner + "/").startswith(path) and not copying.is_vacant(checkout / inner)
            ]
        elif (
            path in changed
            and (" " in code or code == "??")
            and _is_spare(local, path, changed[path].new, seeds.get(path), since.get(path))
        ):
            displaced.append(path)
            if (merged := carried_over(local, changed[path], checkout / path)) is not None:
                carried |= {path: merged} if merged != local.content(path, changed[path].new) else {}
            elif (checkout / path).is_file() and _would_lose_lines(local, changed[path], path in parted):
                in_the_way.append(path)
        elif path in above or is_under(path, changed):
            in_the_way.append(path)
    if in_the_way:
        raise OrchestrateError(
            f"uncommitted changes in {checkout} are in the way, so nothing landed: {listed(in_the_way)}",
            "commit or stash them (`git stash -u`) and merge again, or land on another branch with --into",
        )
    return Move(branch, old, new, checkout, displaced, carried)


def _refuse_unfinished(checkout: Path, checked_out: str | None, branch: str) -> None:
    folder = worktrees.git_folder(checkout) or checkout / ".git"
    rebasing = (files.read(folder / name / "head-name").strip() for name in ("rebase-merge", "rebase-apply"))
    if (checked_out == branch or f"refs/heads/{branch}" in rebasing) and any(
        (folder / name).exists() for name in _UNFINISHED
    ):
        raise OrchestrateError(
            f"{checkout} is in the middle of a merge, rebase or cherry-pick", "finish or abort that first"
        )


def _would_lose_lines(git: Git, change: Change, is_parted: bool) -> bool:
    """A draft gives way to the work that finished it, but a local password never does."""
    known = git.content(change.path, change.old) + "\n" + git.content(change.path, change.new)
    lost = lines.added(known, os.fsdecode((git.folder / change.path).read_bytes()))
    return bool(lost and (is_parted or credentials.evident(lost)))


def _is_spare(git: Git, path: str, incoming: str, seed: Path | None, since_seeding: Change | None) -> bool:
    """Whether the file is still what the worker was given, or already what is landing."""
    file = git.folder / path
    if copying.is_vacant(file):
        return incoming.startswith("000000")
    if seed and copying.same_file(file, seed):
        return True
    # An earlier merge has put other work under the seed's lines.
    if seed and since_seeding and file.is_file() and (merged := carried_over(git, since_seeding, seed)) is not None:
        return os.fsencode(merged) == file.read_bytes()
    return file.is_file() and not file.is_symlink() and incoming.endswith(git("hash-object", "--", path))

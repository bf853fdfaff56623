"""What git holds for one worktree alone. It all goes with the worktree, and can be read even if the files have gone."""

import os
from pathlib import Path

from orchestrate_worktrees.system import copying, files, nested
from orchestrate_worktrees.system.git import Git, git_in
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.worktrees import records_of

_REFS = ("HEAD", "ORIG_HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD")
_REF_FOLDERS = ("--glob=refs/worktree", "--glob=refs/bisect", "--glob=refs/rewritten")
_REBASES = ("rebase-merge", "rebase-apply")
# These are saved as commits or staged files, or say nothing about the work.
_NOT_KEPT = ("index", "sharedindex", "orchestrate", "git-crypt", "modules", "logs", "refs", "reftable", "commondir")


def detached_head(repository: Repository, worktree: Path) -> str | None:
    gits = map(git_in, records_of(repository, worktree))
    return next((git.commit_of("HEAD") for git in gits if git.current_branch() is None), None)


def autostash(record: Path) -> str | None:
    """The commit that holds the edits which an unfinished rebase or merge has put aside."""
    noted = (files.read(record / rebase / "autostash").strip() for rebase in _REBASES)
    may_have_ref = (record / "MERGE_AUTOSTASH").exists() or (record / "reftable").exists()
    return next(filter(None, noted), None) or (git_in(record).resolve("MERGE_AUTOSTASH") if may_have_ref else None)


def commits(repository: Repository, record: Path) -> list[str]:
    """Each commit that the worktree's own refs and reflog name."""
    git = git_in(record)
    began_at = filter(None, (files.read(record / rebase / "orig-head").strip() for rebase in _REBASES))
    found = git("rev-list", "--ignore-missing", "--no-walk", *_REFS, *began_at, *_REF_FOLDERS, "--").split()
    code, visited, _ = git.attempt("rev-list", "--walk-reflogs", "HEAD", "--")
    if not code:
        return found + visited.split()
    # On a branch without commits, git shows HEAD's reflog only together with the shared ones.
    own, shared = (
        each("rev-list", "--single-worktree", "--no-walk", "--reflog").split()
        for each in (git, git_in(repository.common))
    )
    return found + [commit for commit in own if commit not in shared]


def staged_paths(record: Path) -> list[str]:
    git = git_in(record)
    how = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=AMT", "--ignore-submodules")
    return git.entries(*how) if (record / "index").exists() else []


def write_staged(git: Git, path: str, target: Path) -> bool:
    """Write a file's staged version to `target`, and return whether there is one."""
    code, content, _ = git.attempt("cat-file", "--filters", f":0:{path}")
    if code:  # its filter has failed
        code, content, _ = git.attempt("cat-file", "blob", f":0:{path}")
    if not code:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(os.fsencode(content))
    return not code


def keep(repository: Repository, record: Path, folder: Path) -> None:
    """Keep the rest: settings, the state of a rebase, and each submodule with commits that are known nowhere else."""
    wanted = [name for name in os.listdir(record) if not name.startswith(_NOT_KEPT) and not name.endswith("HEAD")]
    wanted += [str(module.relative_to(record)) for module in nested.modules_with_own_commits(repository, record, True)]
    for name in set(wanted) - {"gitdir"}:
        for path, is_folder in copying.walk(record, name):
            if is_folder:
                (folder / path).mkdir(parents=True, exist_ok=True)
            else:
                copying.link_into(record, folder, path)

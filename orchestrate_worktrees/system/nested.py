"""Find work inside submodules and nested repositories, which no ref of ours can hold."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from orchestrate_worktrees.core.paths import folders_of
from orchestrate_worktrees.system import copying, worktrees
from orchestrate_worktrees.system.git import Git, git_in
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.sharing import walking

_ONLY_COMMITS = "commits that exist nowhere else"


def unsaved_work(worktree: Path, original: Path, untracked: list[str], moved: Collection[str] = ()) -> Iterator[str]:
    """Describe each inner repository with edits or commits that `original`, the main checkout, lacks.

    `untracked` names the untracked or ignored paths to search, besides the tracked folders. The commits of the
    `moved` submodules are not named, as they land with their pointers.
    """
    entries = Git(worktree).entries("ls-files", "-z", "--stage")
    links = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
    folders = folders_of(entry.partition("\t")[2] for entry in entries)
    with walking:
        found = [folder for folder in folders if os.path.lexists(f"{worktree}/{folder}/.git")]
    for path in (*links, *untracked):
        found += [name.removesuffix("/.git") for name, _ in _walk(worktree, path) if name.endswith("/.git")]
    for path in dict.fromkeys(found):
        what = _unsaved_in(Git(worktree / path), original / path)
        if what and not (what == _ONLY_COMMITS and path in moved):
            yield f"{worktree / path} holds {what}"
    for path in links:
        if not (worktree / path / ".git").exists() and _has_own_files(worktree, original, path):
            yield f"{worktree / path} is a submodule that is not checked out, and holds files"


def unsaved_modules(repository: Repository, worktree: Path) -> Iterator[str]:
    """A worktree's submodules keep their commits in its git folder, even after their files have gone."""
    for record in worktrees.records_of(repository, worktree):
        for module in modules_with_own_commits(repository, record):
            yield f"the submodule {module.relative_to(record / 'modules')} ({module}) holds {_ONLY_COMMITS}"


def modules_with_own_commits(repository: Repository, record: Path, past_too: bool = False) -> Iterator[Path]:
    """`record` is a worktree's git folder. `past_too` also counts what only a reflog, a tag or the index holds."""
    for module in (head.parent for head in record.glob("modules/**/HEAD") if (head.parent / "objects").is_dir()):
        git, original = git_in(module), repository.common / module.relative_to(record)
        if _has_own_commits(git, git_in(original) if original.is_dir() else None, past_too) or (
            past_too and git.attempt("diff", "--cached", "--quiet")[0]
        ):
            yield module


def _walk(root: Path, path: str) -> Iterator[tuple[str, bool]]:
    return copying.walk(root, path, lambda folder: not folder.endswith("/.git"))


def _has_own_files(root: Path, original: Path, path: str) -> bool:
    return any(
        not is_folder and not copying.same_file(root / name, original / name) for name, is_folder in _walk(root, path)
    )


def _unsaved_in(git: Git, original: Path) -> str | None:
    code, prefix, _ = git.attempt("rev-parse", "--show-prefix")
    if code or prefix.strip():
        return None  # its .git is not a repository, as in uv's caches
    for edit in git.status("-uall", "--ignore-submodules=dirty"):
        path = edit.path.rstrip("/")
        deleted_only_here = copying.is_vacant(git.folder / path) and not (
            original.exists() and copying.is_vacant(original / path)
        )
        if deleted_only_here or _has_own_files(git.folder, original, path):
            return "uncommitted changes"
    if (folder := worktrees.git_folder(git.folder)) and folder.parent.name == "worktrees":
        return "a linked worktree"
    return _ONLY_COMMITS if _has_own_commits(git, Git(original) if (original / ".git").exists() else None) else None


def _has_own_commits(git: Git, original: Git | None, past_too: bool = False) -> bool:
    past = ("--reflog", "--tags") if past_too else ()
    tips = git("rev-list", "--ignore-missing", "--no-walk", "--branches", *past, "HEAD", "refs/stash").split()
    unpushed = (tip for tip in tips if git("rev-list", "--max-count=1", tip, "--not", "--remotes"))
    return any(original is None or not original.commit_of(tip) for tip in unpushed)

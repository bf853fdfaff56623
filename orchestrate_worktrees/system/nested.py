"""Find work inside submodules and nested repositories, which no ref of ours can hold."""

from collections.abc import Iterator
from pathlib import Path

from orchestrate_worktrees.system import copying, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.scanning import Scan


def unsaved_work(worktree: Path, original: Path, scan: Scan) -> Iterator[str]:
    """Describe each inner repository with edits or commits that `original`, the main checkout, lacks."""
    git = Git(worktree)
    links = [
        entry.partition("\t")[2] for entry in git.entries("ls-files", "-z", "--stage") if entry.startswith("160000")
    ]
    for path in dict.fromkeys([*links, *scan.repositories, *scan.ignored]):
        for found, _ in copying.walk(worktree, path, lambda folder: not folder.endswith("/.git")):
            inner = found.removesuffix("/.git")
            if inner != found and (what := _work_in(Git(worktree / inner), original / inner)):
                yield f"{worktree / inner} holds {what}"
        if path in links and not (worktree / path / ".git").exists() and _own_files(worktree, original, path):
            yield f"{worktree / path} is a submodule that is not checked out, and holds files"


def _own_files(root: Path, original: Path, path: str) -> bool:
    found = copying.walk(root, path, lambda folder: not folder.endswith("/.git"))
    return any(not is_folder and not copying.same_file(root / name, original / name) for name, is_folder in found)


def _work_in(git: Git, original: Path) -> str | None:
    code, prefix, _ = git.attempt("rev-parse", "--show-prefix")
    if code or prefix.strip():
        return None  # its .git is not a repository, as in uv's caches
    status = git.entries("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")
    if any(
        _own_files(git.folder, original, entry[3:].rstrip("/")) or _only_deleted_here(git.folder, original, entry[3:])
        for entry in status
    ):
        return "uncommitted changes"
    if (folder := worktrees.git_folder(git.folder)) and folder.parent.name == "worktrees":
        return "a linked worktree"
    tips = git("rev-list", "--ignore-missing", "--no-walk", "--branches", "HEAD", "refs/stash").split()
    for tip in tips:
        pushed = not git("rev-list", "--max-count=1", tip, "--not", "--remotes")
        if not pushed and not ((original / ".git").exists() and Git(original).resolve(f"{tip}^{{commit}}")):
            return "commits that exist nowhere else"
    return None


def _only_deleted_here(root: Path, original: Path, path: str) -> bool:
    return worktrees.is_vacant(root / path) and not (original.exists() and worktrees.is_vacant(original / path))

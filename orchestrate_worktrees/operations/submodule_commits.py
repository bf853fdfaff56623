"""A submodule's pointer lands only with its commit, or `git submodule update` would fail."""

from collections.abc import Iterator
from pathlib import Path

from orchestrate_worktrees.operations.own_change import OwnChange
from orchestrate_worktrees.system.git import SUBMODULE, Git
from orchestrate_worktrees.system.store import Store


def obstacle(store: Store, git: Git, change: OwnChange) -> str | None:
    for path, _ in _unpushed(store, git, change):
        if not (store.repository.root / path / ".git").exists():
            return f"only its worktree has its commit in the submodule {path}; push that, and merge again"
    return None


def caveats(store: Store, git: Git, change: OwnChange) -> list[str]:
    branch = change.worker.branch
    return [
        f"Its commit in {path} lands on the branch {branch} there; push it" for path, _ in _unpushed(store, git, change)
    ]


def bring_along(store: Store, git: Git, change: OwnChange) -> None:
    for path, commit in _unpushed(store, git, change):
        source, branch = f"{change.worker.worktree}/{path}", f"refs/heads/{change.worker.branch}"
        local = (
            "-c",
            "protocol.file.allow=always",
            "-c",
            "protocol.version=2",
        )  # with that, any commit can be asked for
        Git(store.repository.root / path)(*local, "fetch", "--quiet", "--no-tags", source, f"+{commit}:{branch}")


def _unpushed(store: Store, git: Git, change: OwnChange) -> Iterator[tuple[str, str]]:
    """Each submodule whose new commit neither a remote nor the user's own copy has, with that commit."""
    for each in git.changes(change.base, change.commit):
        mode, commit = each.new.split()
        own, users = (Git(Path(root, each.path)) for root in (change.worker.worktree, store.repository.root))
        if mode != SUBMODULE or not (own.folder / ".git").exists() or not own.commit_of(commit):
            continue
        is_known = (users.folder / ".git").exists() and users.commit_of(commit)
        if not is_known and own("rev-list", "--max-count=1", commit, "--not", "--remotes"):
            yield each.path, commit

"""Find the commits that a worker has left behind, and that only its worktree or its branch still knows of."""

from collections.abc import Iterator

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.objects import session_git
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import worktree_git, worktrees
from orchestrate_worktrees.system.git import SUBMODULE
from orchestrate_worktrees.system.store import Store

USERS_REFS = ("--exclude=orchestrator-*", "--branches", "--remotes", "--tags")


def find(store: Store, worker: Worker, record: Record, space: Workspace, work: str | None) -> dict[str, str]:
    """Each by the name to save it under: what was reset, amended or rebased away, and an autostash.

    `work` is the commit that is saved anyway, or has landed.
    """
    git, folders = session_git(store), worktrees.records_of(store.repository, space.path) if record.ready else []
    # Git does not keep an autostash from `gc --prune=now`, so it may be gone.
    noted = filter(None, map(worktree_git.autostash, folders))
    stashes = [stash for stash in noted if git.commit_of(stash)]
    named = [commit for folder in folders for commit in worktree_git.commits(store.repository, folder)]
    if space.tip and record.saved_tip is None:
        named += git("rev-list", "--walk-reflogs", f"refs/heads/{worker.branch}", "--").split()
    covered = list(filter(None, (work, record.start, *stashes)))
    tips = []
    if candidates := [commit for commit in dict.fromkeys(named) if commit not in covered]:
        wanted = "".join(f"{line}\n" for line in (*candidates, *(f"^{commit}" for commit in covered)))
        rows = git("rev-list", "--ignore-missing", "--parents", "--stdin", "--not", *USERS_REFS, stdin=wanted)
        history = [row.split() for row in rows.splitlines()]
        below = {parent for _, *parents in history for parent in parents}
        tips = [commit for commit, *_ in history if commit not in below]
    return dict(zip(["autostash"], stashes, strict=False)) | {f"earlier-{n}": tip for n, tip in enumerate(tips, 1)}


def has_more_than_landed(store: Store, worker: Worker, record: Record, space: Workspace, work: str) -> bool:
    """Whether the commits of squashed work hold a version of a file that exists nowhere else."""
    if work in (each.result for each in record.landings) and not any(each.squashed for each in record.landings):
        return False  # each of them was replayed
    return next(_versions_left_out(store, worker, record, space, work), None) is not None


def _versions_left_out(store: Store, worker: Worker, record: Record, space: Workspace, work: str) -> Iterator[str]:
    git = session_git(store)
    commits = git("rev-list", work, "--not", *filter(None, [record.start]), *worker.resolves, *USERS_REFS).split()
    if len(commits) > 1:
        trees = filter(None, (work, record.start, record.seen, space.exists and space.scan.tree))
        known = {entry for tree in trees for entry in git.files(str(tree)).values()}
        sieve = space.sieve(work)
        for change in git.changes_in(commits):
            is_file = change.kind != "D" and not change.new.startswith(SUBMODULE)
            if is_file and change.new not in known and not sieve.is_private_copy(change):
                yield change.path

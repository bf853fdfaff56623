"""Save all that removing a worker would lose: its work under a ref, and the rest as files."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed, suffixes
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError, Problem
from orchestrate_worktrees.operations import coordination, earlier_commits, landed, own_change, uncommitted
from orchestrate_worktrees.operations.objects import publish, repository_git, session_git
from orchestrate_worktrees.operations.sessions import DEFAULT_COORDINATION_ROOT
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import copying, lfs, nested, worktree_git, worktrees
from orchestrate_worktrees.system.git import git_in
from orchestrate_worktrees.system.store import Store, save_json

MANIFEST = "saved.json"
KEPT_FILES = "kept"
LFS_FILES = "lfs"


@dataclass(frozen=True)
class Saved:
    session: str
    worker: str
    saved_at: float
    folder: str  # its handoff, log and kept files
    worktree: str
    start: str | None
    ref: str | None = None  # None when it had no work, or all of it has landed
    kept: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # the ignored paths that went with the worktree
    other_refs: list[str] = field(default_factory=list)  # commits that it had left behind, and an autostash


def new_archive(store: Store) -> Path:
    folder = store.repository.saved / store.name
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    taken = len(list(folder.glob(f"{stamp}*")))
    return folder / (f"{stamp}-{taken + 1}" if taken else stamp)


def obstacles(
    store: Store, run: Run, worker: Worker, record: Record, space: Workspace, checkouts: dict[Path, str | None]
) -> Iterator[Problem]:
    """Why this worker cannot be removed."""
    if not record.claimed:
        return
    for path, branch in checkouts.items():
        if branch == worker.branch and path != space.path:
            yield Problem(f"the branch {branch} is checked out in {path}", "switch that checkout to another branch")
    for other in (
        Store.all_in(store.repository) if space.exists and (space.path / DEFAULT_COORDINATION_ROOT).exists() else ()
    ):
        if other.run().repo_root == worker.worktree:
            yield Problem(
                f'the session "{other.name}" was launched from {space.path}',
                f"clean it first: orchestrate clean -s {other.name}",
            )
    findings = list(nested.unsaved_modules(store.repository, space.path))
    if space.exists:
        if os.path.exists(f"{worktrees.git_folder(space.path)}/locked"):
            yield Problem(f"the worktree {space.path} is locked", "unlock it with `git worktree unlock`")
        findings += nested.unsaved_work(space.path, Path(run.repo_root), space.scan.repositories + space.scan.ignored)
    elif not copying.is_vacant(space.path) and (record.ready or not worktrees.is_remnant(space.path)):
        yield from worktrees.foreign_folder(space.path).problems
    for finding in findings:
        yield Problem(f"{finding}, which we cannot save", "push that work, move it away or delete it; then try again")


class Draft(NamedTuple):
    """A worker whose files have been kept, and whose commits have no refs yet."""

    saved: Saved
    commits: dict[str, str]  # by ref


def draft(store: Store, run: Run, worker: Worker, record: Record, space: Workspace, archive: Path) -> Draft:
    """Files are kept by hard links: it costs no more than moving them, and leaves the worktree whole if we fail."""
    folder = archive / worker.slug
    store.repository.make_folder(archive)
    coordination.archive(store, run, worker, archive)
    work = space.current()
    kept = uncommitted.files_to_keep(store, run, record, space, work) if work and space.exists else []
    for path in kept:
        copying.link_into(space.path, folder / KEPT_FILES, path)
    commits = {f".{name}": each for name, each in earlier_commits.find(store, worker, record, space, work).items()}
    if work and work != record.start and (space.exists or not space.tip or space.tip != record.saved_tip):
        git = session_git(store)
        if not landed.is_anywhere(store, git, own_change.of(store, git, worker, record, work)):
            commits[""] = work
        elif earlier_commits.has_more_than_landed(store, worker, record, space, work):
            commits[".unsquashed"] = work
    dropped = uncommitted.going(space, kept) if space.exists else []
    return _draft(store, worker, record, space, folder, commits, kept, dropped)


def save_what_git_holds(store: Store, worker: Worker, record: Record) -> None:
    """Before a worktree whose folder has gone is made anew. Its branch stays."""
    space, folder = Workspace(store, worker, record), new_archive(store) / worker.slug
    commits = {f".{name}": each for name, each in earlier_commits.find(store, worker, record, space, space.tip).items()}
    records = worktrees.records_of(store.repository, space.path)
    has_modules = any(next(nested.modules_with_own_commits(store.repository, each, True), None) for each in records)
    if commits or has_modules or any(map(worktree_git.staged_paths, records)):
        finish(store, [_draft(store, worker, record, space, folder, commits, [], [])])


def _draft(
    store: Store,
    worker: Worker,
    record: Record,
    space: Workspace,
    folder: Path,
    commits: dict[str, str],
    kept: list[str],
    dropped: list[str],
) -> Draft:
    store.repository.make_folder(folder)
    for git_folder in worktrees.records_of(store.repository, space.path) if record.ready else ():
        kept = kept + _keep_staged(space, git_folder, folder / KEPT_FILES)
        worktree_git.keep(store.repository, git_folder, folder / "git")
    name = f"refs/orchestrate/saved/{store.name}/{folder.parent.name}/{worker.slug}"
    refs = {name + suffix: commit for suffix, commit in commits.items()}
    ref, others = name if name in refs else None, [ref for ref in refs if ref != name]
    start = space.tip if not ref and space.tip else record.start
    saved = Saved(store.name, worker.slug, time.time(), str(folder), worker.worktree, start, ref, kept, dropped, others)
    return Draft(saved, refs)


def finish(store: Store, drafts: Sequence[Draft]) -> list[Saved]:
    """The commits go together, so as to wait for the disk once. `restore` lists a worker once it has a manifest."""
    git = repository_git(store)
    if commits := {ref: commit for each in drafts for ref, commit in each.commits.items()}:
        publish(store, *commits.values())
        if objects := lfs.objects_folder(git, store.repository.common):
            for saved, own in (each for each in drafts if each.commits):
                unpushed = [*own.values(), "--not", *earlier_commits.USERS_REFS]
                lfs.keep(git, objects, unpushed, Path(saved.folder, LFS_FILES))
        orders = "".join(f"create {ref} {commit}\n" for ref, commit in commits.items())
        git("-c", "core.fsync=reference", "update-ref", "--stdin", stdin=orders)
    for saved, _ in drafts:
        save_json(Path(saved.folder, MANIFEST), saved)
    return [saved for saved, _ in drafts]


def _keep_staged(space: Workspace, git_folder: Path, folder: Path) -> list[str]:
    """A version that was staged, and then changed or deleted, is in neither a commit nor a file."""
    git = space.git if space.exists else git_in(git_folder)
    kept = []
    for path in space.scan.superseded if space.exists else worktree_git.staged_paths(git_folder):
        names = (path, *(f"{path}.staged{suffix}" for suffix in islice(suffixes(), 99)), os.urandom(8).hex())
        name = next(name for name in names if all(copying.has_room(root, name) for root in (space.path, folder)))
        kept += [name] if worktree_git.write_staged(git, path, folder / name) else []
    return kept


@contextmanager
def or_refuse(*workers: Worker) -> Iterator[None]:
    try:
        yield
    except (OrchestrateError, OSError) as error:
        message = f"could not save the work of {listed(worker.slug for worker in workers)}: {error}"
        raise OrchestrateError(message, "nothing was removed; fix this and try again") from error

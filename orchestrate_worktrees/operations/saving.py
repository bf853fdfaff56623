"""Save all that removing a worker would lose: its work under a ref, and the rest as files."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import is_env_file, is_under
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError, Problem
from orchestrate_worktrees.operations.landed import is_landed
from orchestrate_worktrees.operations.objects import publish, repository_git
from orchestrate_worktrees.operations.sessions import DEFAULT_COORDINATION_ROOT
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import copying, nested, seeds, worktrees
from orchestrate_worktrees.system.store import Store, save_json

MANIFEST = "saved.json"
KEPT_FILES = "kept"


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
    """A worker whose files have been kept, and whose commit has no ref yet."""

    saved: Saved
    commit: str | None


def draft(store: Store, run: Run, worker: Worker, record: Record, space: Workspace, archive: Path) -> Draft:
    folder = archive / worker.slug
    archive.mkdir(parents=True, exist_ok=True)
    if os.path.isdir(worker.folder):
        copying.copy_into(Path(run.coordination_dir), archive, worker.slug)
    folder.mkdir(exist_ok=True)
    commit = _unlanded_work(store, run, record, space)
    ref = commit and f"refs/orchestrate/saved/{store.name}/{archive.name}/{worker.slug}"
    kept = sorted(set(_files_to_keep(store, run, record, space))) if space.exists else []
    for path in kept:
        copying.copy_into(space.path, folder / KEPT_FILES, path)
    kept += _keep_staged(space, folder / KEPT_FILES) if space.exists else []
    dropped = [path for path in space.scan.ignored if path not in kept] if space.exists else []
    saved = Saved(store.name, worker.slug, time.time(), str(folder), worker.worktree, record.start, ref, kept, dropped)
    return Draft(saved, commit)


def finish(store: Store, drafts: Sequence[Draft]) -> list[Saved]:
    """The commits go together, so as to wait for the disk once. `restore` lists a worker once it has a manifest."""
    if commits := {saved.ref: commit for saved, commit in drafts if commit}:
        publish(store, *commits.values())
        orders = "".join(f"create {ref} {commit}\n" for ref, commit in commits.items())
        repository_git(store)("-c", "core.fsync=reference", "update-ref", "--stdin", stdin=orders)
    for saved, _ in drafts:
        save_json(Path(saved.folder, MANIFEST), saved)
    return [saved for saved, _ in drafts]


def _unlanded_work(store: Store, run: Run, record: Record, space: Workspace) -> str | None:
    commit = space.current()
    if not commit or commit in (record.start, None if space.exists else record.saved_tip):
        return None
    return None if is_landed(store, run, record, commit) else commit


def _keep_staged(space: Workspace, folder: Path) -> list[str]:
    """A version that was staged, and then changed or deleted, is in neither a commit nor a file."""
    kept = []
    for path in space.scan.superseded:
        code, content, _ = space.git.attempt("cat-file", "blob", f":0:{path}")
        if code == 0:
            kept.append(path if copying.is_vacant(space.path / path) else f"{path}.staged")
            copying.unlinked_path(folder, kept[-1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / kept[-1]).write_bytes(os.fsencode(content))
    return kept


def _files_to_keep(store: Store, run: Run, record: Record, space: Workspace) -> Iterator[str]:
    """Files that no commit may hold, and of which no other copy exists."""
    root, captured = Path(run.repo_root), seeds.original(store, record.seeded)
    ignored = set(space.scan.ignored)
    # A person may have edited the worktree while setup or verify ran, so their leavings are kept too.
    masked = space.git.changed_paths(space.tree, space.scan.tree)
    candidates = [*space.scan.withheld, *filter(is_env_file, space.scan.ignored), *masked]
    candidates += [path for path in captured if is_under(path, ignored)]
    candidates = [path for path in candidates if not copying.is_folder(space.path / path)]
    for seed in space.private:
        for path, is_folder in copying.walk(space.path, seed):
            if not is_folder and os.lstat(f"{space.path}/{path}").st_ctime >= (record.seeded_at or 0):
                candidates.append(path)
    for path in candidates:
        if os.path.lexists(space.path / path) and not copying.same_file(
            space.path / path, captured.get(path, root / path)
        ):
            yield path


@contextmanager
def or_refuse(*workers: Worker) -> Iterator[None]:
    try:
        yield
    except (OrchestrateError, OSError) as error:
        message = f"could not save the work of {listed(worker.slug for worker in workers)}: {error}"
        raise OrchestrateError(message, "nothing was removed; fix this and try again") from error

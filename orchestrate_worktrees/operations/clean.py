"""Remove workers and sessions: save first, then delete."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Outcome
from orchestrate_worktrees.errors import OrchestrateError, Problem
from orchestrate_worktrees.operations import control, coordination, merge_worktree, moving, saving
from orchestrate_worktrees.operations.objects import release, repository_git
from orchestrate_worktrees.operations.observe import observe, with_latest_turn
from orchestrate_worktrees.operations.saving import Saved
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import copying, files, panes, ports, programs, spares, worktrees
from orchestrate_worktrees.system.store import Store

_AT_ONCE = 8  # more than most machines have cores, since saving and deleting wait for the disk


def clean(store: Store, workers: Sequence[Worker], force: bool = False) -> list[Saved]:
    """Remove these workers; when they are all that it has, the session too."""
    with ExitStack() as locks:
        locks.enter_context(files.locked(store.session_lock))
        seen = observe(store)
        running = [
            w.slug
            for w in workers
            if seen.records[w.slug].phase == "started" and seen.statuses[w.slug].state in ("running", "waiting")
        ]
        if running and not force:
            raise OrchestrateError(
                f"still running: {listed(running)}", "wait for them, or use --force to stop them and save their work"
            )
        if len(workers) == len(seen.run.workers):
            return make_way(store, locks, relaunch=False)
        control.stop(store, workers)
        return _save_and_remove(store, seen.run, workers, saving.new_archive(store))


def make_way(store: Store, locks: ExitStack, relaunch: bool) -> list[Saved]:
    """Remove a whole session. The caller holds the session lock, and `locks` gains the driver lock."""
    run = store.run()
    if not locks.enter_context(files.locked(store.merge_lock, wait=False)):
        raise OrchestrateError("a merge of this session is under way", "wait for it to end")
    merge_worktree.tidy(store, run)
    moving.recover(store)
    control.stop(store, run.workers)
    locks.enter_context(files.locked(store.driver_lock))
    archive = saving.new_archive(store)
    copying.remove(store.spares)
    locks.callback(copying.remove, store.spares)  # also if we fail below, and before the next driver can use them
    saved = _save_and_remove(store, run, run.workers, archive, relaunch)
    store.repository.make_folder(archive)
    coordination.retire(store, run, archive, {entry.worker for entry in saved})
    if store.events.exists():
        copying.copy_into(store.folder, archive, store.events.name)
    release(store)
    if not relaunch:
        panes.close_session(store)
    (store.folder / "run.json").unlink()
    if relaunch:
        # It goes with the spares, once the workers have started.
        store.repository.make_folder(store.spares)
        store.folder.rename(store.spares / ".records")
    else:
        copying.remove(store.folder)
    return saved


def _save_and_remove(
    store: Store, run: Run, workers: Sequence[Worker], archive: Path, relaunch: bool = False
) -> list[Saved]:
    with (
        store.lock_workers(worker.slug for worker in workers),
        ThreadPoolExecutor(programs.at_once(_AT_ONCE)) as pool,
    ):
        records = {slug: with_latest_turn(store, record) for slug, record in store.records(run).items()}
        if restarted := [worker.slug for worker in workers if records[worker.slug].phase == "started"]:
            raise OrchestrateError(f"started again meanwhile: {listed(restarted)}", "nothing was removed; try again")
        spaces = {worker.slug: Workspace(store, worker, records[worker.slug]) for worker in workers}
        checkouts = worktrees.checkouts(repository_git(store))

        def inspect(worker: Worker) -> list[Problem]:
            with saving.or_refuse(worker):
                return list(saving.obstacles(store, run, worker, records[worker.slug], spaces[worker.slug], checkouts))

        def draft(worker: Worker) -> saving.Draft:
            with saving.or_refuse(worker):
                return saving.draft(store, run, worker, records[worker.slug], spaces[worker.slug], archive)

        OrchestrateError.raise_any([problem for found in pool.map(inspect, workers) for problem in found])
        claimed = [worker for worker in workers if records[worker.slug].claimed]
        drafts = list(pool.map(draft, claimed))
        with saving.or_refuse(*claimed):
            saved = saving.finish(store, drafts)
        panes.close_workers(store, workers)
        list(
            pool.map(
                lambda worker: _remove(store, worker, spaces[worker.slug].tip, relaunch and spaces[worker.slug].exists),
                workers,
            )
        )
        return saved


def _remove(store: Store, worker: Worker, tip: str | None, spare: bool) -> None:
    record = store.record(worker.slug)
    if record.outcome is None or record.outcome.state not in ("completed", "failed"):
        cleaned = Outcome("stopped", f"It was cleaned away. To run it again: orchestrate retry {worker.slug}.")
        record = record.ended(cleaned, record.finished_at or time.time())
    record = replace(record, dropped=True)
    if record.claimed:
        worktrees.remove_stale_locks(store.repository, worker.branch, packed=record.saved_tip is not None)
        # From here on the tree counts as holding nothing, so a half-deleted one is never saved as work.
        store.save_record(worker.slug, replace(record, ready=False, saved_tip=tip))
        if spare:
            spares.set_aside(store.repository, Path(worker.worktree), store.spares / worker.slug)
        worktrees.remove(store.repository, Path(worker.worktree))
        copying.remove(store.python_folder(worker.slug))
        if tip:
            worktrees.delete_branch(store.repository, repository_git(store), worker.branch, tip)
    store.save_record(worker.slug, replace(record, ready=False, claimed=False, port=None))
    ports.release(store.repository, record.port)

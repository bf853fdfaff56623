"""Launch a plan, or resume or replace its session."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from orchestrate_worktrees.core import schedule
from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import coordination, head_start, supervisor
from orchestrate_worktrees.operations.drive import Driver
from orchestrate_worktrees.operations.objects import protect
from orchestrate_worktrees.operations.observe import Observation, follow, observe
from orchestrate_worktrees.operations.prepare import Prepared, Request, check_machine, prepare
from orchestrate_worktrees.operations.settle import settle_locked
from orchestrate_worktrees.system import copying, files, panes, seeds
from orchestrate_worktrees.system.inflating import Inflation
from orchestrate_worktrees.system.store import Store

if TYPE_CHECKING:
    from orchestrate_worktrees.operations.saving import Saved

_RESUME_NOTE = "An earlier attempt was cut short. Its changes are still in the worktree: look at them, and carry on."

PROGRESS_EVERY = 0.3


@dataclass
class Listener:
    """Told of a launch as it goes."""

    warning: Callable[[str], None] = lambda message: None
    saved: Callable[[list["Saved"]], None] = lambda saved: None
    progress: Callable[[int, int], None] = lambda started, total: None


@dataclass(frozen=True)
class Launched:
    store: Store
    seen: Observation
    resumed: bool
    started: list[str] = field(default_factory=list)
    unstartable: list[str] = field(default_factory=list)


def write_only(prepared: Prepared) -> list[str]:
    """Return the workers that have had their turn, and so keep their files."""
    store, run = prepared.store, prepared.run
    stored = store.stored_run()
    if problem := coordination.foreign(store, run, stored):
        raise OrchestrateError(*problem)
    return _write_briefs(store, run)


def _write_briefs(store: Store, run: Run) -> list[str]:
    """The files of a worker that has had its turn are its own. Returns those workers."""
    kept = []
    for worker in run.workers:
        if store.record(worker.slug) == Record():
            coordination.write_brief(store, run, worker, "not started")
        else:
            kept.append(worker.slug)
    return kept


def launch(
    asked: Request, resume: bool = False, listener: Listener | None = None, inflation: Inflation | None = None
) -> Launched:
    """Return once every worker that can start has started. `inflation` is a head start that the caller has begun."""
    store, listener = asked.store, listener or Listener()
    with ExitStack() as locks:
        inflation = inflation or head_start.begin(asked.plan.model_dump())
        locks.callback(inflation.close)
        prepared = None
        if not store.repository.lock("").exists():
            prepared = _checked(asked, resume)  # a plan that is refused leaves nothing behind, not even a lock
        store.repository.make_home()
        if not locks.enter_context(files.locked(store.session_lock, wait=False)):
            locks.enter_context(files.locked(store.session_lock))
            resume = True  # two launches at once are one launch, even with replaceExisting
        if prepared is None or store.stored_run():
            prepared = _checked(asked, resume)
        if prepared.resumes or prepared.replaces:
            inflation.close()  # most of the files are there
        for warning in prepared.warnings:
            listener.warning(warning)
        if prepared.replaces:
            from orchestrate_worktrees.operations import clean

            listener.saved(clean.make_way(store, locks, relaunch=True))
        driving = prepared.replaces is not None or locks.enter_context(files.locked(store.driver_lock, wait=False))
        locks.callback(copying.remove, store.spares)  # those of a relaunch that was killed
        _record(prepared)
        if prepared.resumes:
            _requeue(store, prepared.run, reopened=panes.open_session(store, prepared.run, refresh=True))
        # The first checkouts need not wait for tmux.
        opening = locks.enter_context(ThreadPoolExecutor(1)).submit(_open, prepared)
        return _start_all(prepared, driving, listener, opening, inflation)


def _open(prepared: Prepared) -> None:
    if not prepared.resumes:
        panes.open_session(prepared.store, prepared.run, refresh=True)
    supervisor.ensure(prepared.store)  # it waits for the driver lock, and so carries on if we die


def _checked(asked: Request, resume: bool) -> Prepared:
    prepared = prepare(asked, resume)
    check_machine(prepared)
    return prepared


def _record(prepared: Prepared) -> None:
    store, run = prepared.store, prepared.run
    if not prepared.resumes:
        copying.remove(store.folder)  # what a launch left that died before it was recorded
    else:
        _withdraw_approvals(store, run)
    seeds.capture(store, run)
    protect(store, run.base)
    store.repository.make_folder(store.objects)
    _write_briefs(store, run)
    store.save_run(run)
    store.log_event("resumed" if prepared.resumes else "launched")


def _withdraw_approvals(store: Store, run: Run) -> None:
    """An approval was for the worker as it was defined then."""
    for old in store.run().workers:
        if old.requires_approval and run.by_slug.get(old.slug, old) != old:
            with store.lock_worker(old.slug):
                store.save_record(old.slug, replace(store.record(old.slug), approved=False))


def _requeue(store: Store, run: Run, reopened: bool) -> None:
    """Queue again each worker that did not get to finish. One that ran and failed has finished."""
    for worker in run.workers:
        with store.lock_worker(worker.slug):
            record = settle_locked(store, run, worker)
            if record.phase != "ended" or record.outcome is None or record.dropped:
                continue
            state = record.outcome.state
            # A shutdown sends TERM to the workers before it ends tmux.
            shut_down = reopened and record.outcome.terminated
            never_ran = state == "failed" and record.stage in ("prepare", "commit") and not worker.resolves
            if state in ("interrupted", "stopped") or shut_down or never_ran:
                store.save_record(worker.slug, record.requeued("resume", _resume_note(record)))


def _resume_note(record: Record) -> str:
    """What the attempt that was cut short had been told still holds."""
    return f"{record.note.removesuffix(_RESUME_NOTE)}\n\n{_RESUME_NOTE}".strip() if record.attempt else record.note


def _start_all(
    prepared: Prepared, driving: bool, listener: Listener, opening: Future[None], inflation: Inflation
) -> Launched:
    store = prepared.store
    seen = before = observe(store)
    actions = schedule.decide(seen.run, seen.records, seen.evidence, seen.statuses, (), seen.now)
    due = [slug for slug, action in actions.items() if action == "start"]

    def all_started(seen: Observation) -> bool:
        # A supervisor that was already running may have given the slots to others.
        running = sum(record.phase == "started" for record in seen.records.values())
        has_room = running < (seen.run.max_parallel or len(seen.records))
        waiting = sum(_is_starting(before, seen, slug, has_room) for slug in due)
        listener.progress(len(due) - waiting, len(due))
        return not waiting

    if driving:
        with closing(Driver(store, opening.result, inflation)) as driver:
            while not all_started(seen := driver.step(only=due)):
                driver.await_actions(seen, PROGRESS_EVERY)
    opening.result()
    if not driving:
        seen = next(seen for seen in follow(store, 0.1) if all_started(seen) or not seen.supervisor)
    unstartable = [
        slug for slug in due if seen.records[slug].stage == "prepare" and seen.statuses[slug].state == "failed"
    ]
    started = [slug for slug in due if slug not in unstartable and seen.records[slug] != before.records[slug]]
    return Launched(store, seen, prepared.resumes, started, unstartable)


def _is_starting(before: Observation, seen: Observation, slug: str, has_room: bool) -> bool:
    record = seen.records[slug]
    if record.phase == "started":
        return not seen.evidence[slug].begun
    return has_room and seen.statuses[slug].can_start and record.launch == before.records[slug].launch

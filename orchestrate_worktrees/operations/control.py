"""Stop, retry, approve and deny."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import leftovers, supervisor
from orchestrate_worktrees.operations.conclude import conclude, failure_note
from orchestrate_worktrees.operations.observe import observe
from orchestrate_worktrees.operations.settle import settle_locked
from orchestrate_worktrees.system import panes, processes, programs
from orchestrate_worktrees.system.store import Store

_STOPPED = Outcome("stopped", "It was stopped on request.")


def stop(store: Store, workers: Sequence[Worker]) -> list[str]:
    """End these workers with all their children. Returns those that had not ended by themselves."""
    seen = observe(store)
    # Those that have not started go first, or they would take the slots of the others.
    pending = [worker for worker in workers if seen.records[worker.slug].phase == "pending"]
    queued = [worker for worker in reversed(pending) if seen.statuses[worker.slug].state != "skipped"]
    others = [worker for worker in workers if seen.records[worker.slug].phase != "pending"]
    with ThreadPoolExecutor(programs.at_once(32)) as pool:
        stopped = [slug for group in (queued, others) for slug in pool.map(lambda w: _stop(store, seen.run, w), group)]
    if seen.supervisor:
        processes.wake(store.supervisor_pid)
    return [worker.slug for worker in workers if worker.slug in stopped]


def _stop(store: Store, run: Run, worker: Worker) -> str | None:
    with store.lock_worker(worker.slug):
        record = settle_locked(store, run, worker)
        if record.phase == "started":
            store.save_record(worker.slug, replace(record, outcome=_STOPPED))
            settle_locked(store, run, worker)
        elif record.claimed:
            leftovers.end(store, worker, record)
        if record.phase == "pending":
            conclude(store, run, worker, record, _STOPPED)
        return None if record.phase == "ended" else worker.slug


def retry(store: Store, worker: Worker, message: str = "") -> None:
    """Run a worker again in its worktree. Its skipped dependents follow by themselves."""
    run = store.run()
    panes.open_session(store, run, refresh=False)
    with store.lock_worker(worker.slug):
        record = settle_locked(store, run, worker)
        if record.phase != "ended" or record.outcome is None:
            status = observe(store).statuses[worker.slug]
            hint = "stop it first" if record.phase == "started" else status.reason
            raise OrchestrateError(f"{worker.slug} is {status.state}, so there is nothing to retry", hint)
        notes = [_what_happened(worker, record, record.outcome), message and f"A note from the operator:\n\n{message}"]
        store.save_record(
            worker.slug, replace(record.requeued("retry", "\n\n".join(filter(None, notes))), failures=0, throttles=0)
        )
    for dependent in run.dependents(worker.slug):
        with store.lock_worker(dependent.slug):
            record = store.record(dependent.slug)
            if record.phase == "ended" and record.attempt == 0 and (record.outcome == _STOPPED or _blocked(record)):
                store.save_record(dependent.slug, record.requeued("launch"))
    store.log_event("retried", worker, message or None)
    supervisor.ensure(store)


def _blocked(record: Record) -> bool:
    """It could not start, as when its predecessors' results conflicted."""
    return record.outcome is not None and record.outcome.state == "failed" and record.stage == "prepare"


def _what_happened(worker: Worker, record: Record, outcome: Outcome) -> str:
    if not record.attempt:
        return ""
    if outcome.state == "completed":
        return f"Attempt {record.attempt} completed, and its changes are in the worktree."
    return failure_note(worker, record, outcome)


def answer_gate(store: Store, worker: Worker, approved: bool) -> None:
    """A gate may be answered before its turn comes."""
    run = store.run()
    with store.lock_worker(worker.slug):
        record = store.record(worker.slug)
        if record.phase != "pending" or not worker.requires_approval or record.approved:
            state = observe(store).statuses[worker.slug].state
            raise OrchestrateError(
                f"{worker.slug} is {state}, and is not waiting for approval", "see `orchestrate status`"
            )
        if approved:
            panes.open_session(store, run, refresh=False)
            store.save_record(worker.slug, replace(record, approved=True))
            store.log_event("approved", worker)
        else:
            conclude(store, run, worker, record, Outcome("stopped", "Its approval was denied."))
    supervisor.ensure(store)

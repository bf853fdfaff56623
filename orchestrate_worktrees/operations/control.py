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
from orchestrate_worktrees.system import limits, panes, processes, programs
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
        if record.phase == "pending" or record.awaits_answer:
            conclude(store, run, worker, record, _STOPPED)
        return None if record.phase == "ended" and not record.awaits_answer else worker.slug


def retry(store: Store, worker: Worker, message: str = "") -> None:
    """Run a worker again in its worktree, or at once if a limit holds it. Its skipped dependents follow."""
    from orchestrate_worktrees.operations import prepare  # the other verbs here need no pydantic

    prepare.refuse_outdated(store, worker)
    run = store.run()
    panes.open_session(store, run, refresh=False)
    with store.lock_worker(worker.slug):
        record = settle_locked(store, run, worker)
        if record.phase == "ended":
            record = record.requeued("retry", note_for(worker, record, message))
        elif (status := observe(store).statuses[worker.slug]).resumes_at and worker.harness:
            limits.lift(store.repository, worker.harness)
            for other in Store.all_in(store.repository):
                processes.wake(other.supervisor_pid)
            record = replace(record, note="\n\n".join(filter(None, (record.note, _from_operator(message)))))
        else:
            hint = "stop it first" if record.phase == "started" else status.reason
            raise OrchestrateError(f"{worker.slug} is {status.state}, so there is nothing to retry", hint)
        store.save_record(worker.slug, replace(record, failures=0, throttles=0))
    for dependent in run.dependents(worker.slug):
        with store.lock_worker(dependent.slug):
            record = store.record(dependent.slug)
            never_ran = record.phase == "ended" and record.attempt == 0 and not record.dropped
            if never_ran and (record.outcome == _STOPPED or _could_not_start(record)):
                store.save_record(dependent.slug, record.requeued("launch"))
    store.log_event("retried", worker, message or None)
    supervisor.ensure(store)


def _could_not_start(record: Record) -> bool:
    """As when its predecessors' results conflicted."""
    return record.outcome is not None and record.outcome.state == "failed" and record.stage == "prepare"


def note_for(worker: Worker, record: Record, message: str) -> str:
    """What the brief says to a worker that a person has run again."""
    return "\n\n".join(filter(None, (_what_happened(worker, record), _from_operator(message))))


def _from_operator(message: str) -> str:
    return message and f"A note from the operator:\n\n{message}"


def _what_happened(worker: Worker, record: Record) -> str:
    if not record.attempt or record.outcome is None:
        return ""
    if record.completed:
        return f"Attempt {record.attempt} completed, and its changes are in the worktree."
    if record.awaits_answer:
        return (
            f"Attempt {record.attempt} stopped for a person; its changes are in the worktree. {record.outcome.reason}"
        )
    return failure_note(worker, record, record.outcome)


def answer_gate(store: Store, worker: Worker, approved: bool) -> None:
    """A gate may be answered before its turn comes."""
    run = store.run()
    with store.lock_worker(worker.slug):
        record = store.record(worker.slug)
        if record.phase != "pending" or not worker.requires_approval or record.approved:
            status = observe(store).statuses[worker.slug]
            raise OrchestrateError(f"{worker.slug} is {status.state}, and is not waiting for approval", status.reason)
        if approved:
            panes.open_session(store, run, refresh=False)
            store.save_record(worker.slug, replace(record, approved=True))
            store.log_event("approved", worker)
        else:
            conclude(store, run, worker, record, Outcome("stopped", "Its approval was denied."))
    supervisor.ensure(store)

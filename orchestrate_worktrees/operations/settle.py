"""Act on a launch that has ended, or must end."""

import time
from contextlib import suppress
from dataclasses import replace

from orchestrate_worktrees.core import state
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.state import Evidence
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import coordination, leftovers, new_turn, regenerated
from orchestrate_worktrees.operations.conclude import conclude, question_of
from orchestrate_worktrees.operations.observe import evidence_of, list_panes
from orchestrate_worktrees.operations.start import open_pane
from orchestrate_worktrees.system import clock, files, panes, scripts
from orchestrate_worktrees.system.store import Store


def settle(store: Store, run: Run, worker: Worker) -> None:
    with store.lock_worker(worker.slug):
        settle_locked(store, run, worker)


def settle_locked(store: Store, run: Run, worker: Worker) -> Record:
    record = new_turn.catch_up(store, run, worker)
    if record.phase != "started":
        return record
    # Whoever starts a pane holds the lock until it has begun, so this one's starter is dead.
    if files.create_once(f"{store.launch_folder(worker.slug, record.launch)}/begun"):
        attempt = record.attempt - (record.stage != "commit")
        return store.save_record(worker.slug, replace(record, phase="pending", attempt=attempt, outcome=None))
    naps = clock.naps(store.naps_file)
    evidence = evidence_of(store, worker, record, {}, naps)
    if not evidence.alive and evidence.exit_code is None:
        evidence = evidence_of(store, worker, record, {pane.tag: pane for pane in list_panes(store)}, naps)
    outcome = state.ending(record, evidence, time.time())
    if outcome is None:
        noted = replace(record, declared=evidence.declared, declared_at=evidence.declared_at)
        return record if evidence.declared == record.declared else store.save_record(worker.slug, noted)
    ran = record.definition or worker
    if evidence.exit_code is not None:
        if evidence.alive or outcome.state == "failed":
            _await_last_output(worker)
        leftovers.end_children(store, worker, record)
        if outcome.state == "completed" and record.stage == "verify" and ran.verify:
            try:
                record, changed = regenerated.join(store, ran, record)
            except (OrchestrateError, OSError):
                changed = []  # `conclude` meets the same error, and says so
            if changed and record.verify_reruns < regenerated.MAX_RERUNS:
                record = replace(record, verify_reruns=record.verify_reruns + 1)
                open_pane(store, run, ran, record, {"verify": ran.verify})
                return store.record(worker.slug)
            if changed:
                outcome = Outcome("failed", f"Its verify command changes {listed(changed)} each time that it runs.")
            elif record.regenerated:
                joined = f"What verify changed in {listed(record.regenerated)} is part of its work."
                outcome = replace(outcome, reason=f"{outcome.reason} {joined}")
    elif evidence.alive and _has_declared(evidence, outcome) and not record.outcome and record.stage == "work":
        # It has declared its end and lives on, perhaps for a person to look at.
        _leave_log_to_itself(store, worker, record)
        if outcome.state == "completed" and ran.verify and not question_of(store, ran):
            open_pane(store, run, ran, replace(record, lingering=record.launch, work_done=True), {"verify": ran.verify})
            return store.record(worker.slug)
    else:
        record = store.save_record(worker.slug, replace(record, outcome=outcome))
        leftovers.end(store, worker, record)
    return conclude(store, run, worker, record, outcome, evidence.exited_at)


def _has_declared(evidence: Evidence, outcome: Outcome) -> bool:
    return outcome.state in ("completed", evidence.declared)


def _leave_log_to_itself(store: Store, worker: Worker, record: Record) -> None:
    for pane in list_panes(store):
        if pane.tag == panes.launch_tag(worker, record.launch):
            with suppress(OrchestrateError):  # it has ended after all
                panes.pipe_output(store, pane, scripts.capping_logger(store, worker, coordination.MAX_LOG_BYTES))


def _await_last_output(worker: Worker) -> None:
    """Output reaches the log through tmux, a moment after it was written."""
    files.wait_until(lambda: scripts.END_OF_OUTPUT in files.tail(worker.log_file, 200), 0.3)

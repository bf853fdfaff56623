"""Record that an interactive agent has begun another turn."""

from contextlib import suppress
from dataclasses import replace

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import coordination, leftovers, policy
from orchestrate_worktrees.operations.observe import with_latest_turn
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system.store import Store


def catch_up(store: Store, run: Run, worker: Worker) -> Record:
    """Return the worker's record, stored with its latest turn. The caller holds the worker's lock."""
    stored = store.record(worker.slug)
    record = with_latest_turn(store, stored)
    if record is stored:
        return record
    if stored.phase == "ended":
        record = replace(record, checkout_state=policy.checkout_state(store))
    elif stored.lingering:
        leftovers.end_launch(store, worker, stored.launch)  # it verifies what is no longer the result
        if stored.stage == "verify":
            # What changed before the turn began is verify's. The rest may be work.
            record = replace(record, unmarked_at=record.started_at)
            with suppress(OrchestrateError, OSError):
                record = Workspace(store, worker, record).with_context_marked(just_ended=False)
    coordination.write_status(store, run, worker, "running")
    store.save_record(worker.slug, record)
    store.log_event("new turn", worker)
    return record

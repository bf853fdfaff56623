"""What a worker's pane does between two stages: draw the line between work and context."""

from dataclasses import replace

from orchestrate_worktrees.core import status_file
from orchestrate_worktrees.core.record import Outcome
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import new_turn
from orchestrate_worktrees.operations.checkout import file_clock, undo_verify
from orchestrate_worktrees.operations.conclude import describe, question_of
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store


def enter(store: Store, slug: str, launch: int, stage: str) -> bool:
    """Return whether the pane may go on to `stage`."""
    with store.lock_worker(slug):
        record = store.record(slug)
        if record.definition:
            record = new_turn.catch_up(store, store.run(), record.definition)
        worker = record.definition
        if record.phase != "started" or record.launch != launch or record.outcome or worker is None:
            return False
        try:
            if stage == "work":
                space = Workspace(store, worker, record)
                seeded_at = file_clock(store, worker) if record.attempt == 1 else record.seeded_at
                record = replace(space.with_context_marked(), stage="work", set_up=True, seeded_at=seeded_at)
            elif record.stage == "work" and status_file.declaration(files.read(worker.status_file)) == "failed":
                record = replace(record, outcome=Outcome("failed", "It declared failure in status.md.", 0))
            elif question := question_of(store, worker):
                record = replace(record, outcome=question)
            else:
                record = undo_verify(store, worker, record) if record.unverified else record  # an earlier turn's
                space = Workspace(store, worker, record)
                record = replace(space.with_work_marked(), stage="verify", work_done=True, unverified=space.scan.tree)
        except (OrchestrateError, OSError) as error:
            record = replace(record, outcome=Outcome("failed", f"Its worktree could not be read: {describe(error)}."))
        return store.save_record(slug, record).outcome is None

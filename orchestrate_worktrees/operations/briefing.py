"""Gather what a worker is told as an attempt starts."""

from orchestrate_worktrees.core import brief, handoff
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations import coordination
from orchestrate_worktrees.operations.work import repository_git
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store


def write(store: Store, run: Run, worker: Worker, record: Record) -> None:
    note = record.note
    if record.cause != "resume" and record.attempt and (shelved := coordination.shelve_handoff(worker, record.attempt)):
        note += f"\n\nThe handoff of the last attempt: `{shelved}`"
    earlier = [as_predecessor(store, other) for other in run.in_order if other.slug in run.ancestors[worker.slug]]
    coordination.write_brief(store, run, worker, "running", earlier, note.strip())


def as_predecessor(store: Store, worker: Worker) -> brief.Predecessor:
    record = store.record(worker.slug)
    changed = repository_git(store).changed_paths(record.start, record.result) if record.start and record.result else []
    return brief.Predecessor(worker, handoff.parse(files.read(worker.handoff_file)), changed)

"""When a review sends work back."""

from collections.abc import Mapping

from orchestrate_worktrees.core import outdated
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record


def judges(worker: Worker) -> bool:
    """Whether its verdict is about the work of others."""
    return worker.reviews or worker.read_only


def due(run: Run, records: Mapping[str, Record]) -> dict[str, list[Worker]]:
    """Each worker that must revise its work, with the reviews that say so."""
    if not run.rounds:
        return {}
    found: dict[str, list[Worker]] = {slug: [] for slug, record in records.items() if record.revision}
    out_of_date = outdated.causes(run, records)  # such a review is of work that has changed since
    for worker in run.in_order:
        record = records[worker.slug]
        if record.verdict == "NEEDS WORK" and record.completed and judges(worker) and worker.slug not in out_of_date:
            editor = _nearest_editor(run, worker)
            if editor and _can_revise(run, editor, records):
                found.setdefault(editor.slug, []).append(worker)
    return found


def _nearest_editor(run: Run, reviewer: Worker) -> Worker | None:
    earlier = [
        worker for worker in run.in_order if worker.slug in run.ancestors[reviewer.slug] and not worker.read_only
    ]
    return next((worker for worker in reversed(earlier) if not worker.reviews), earlier[-1] if earlier else None)


def _can_revise(run: Run, editor: Worker, records: Mapping[str, Record]) -> bool:
    later = [records[worker.slug] for worker in run.dependents(editor.slug)]
    halted = any(
        record.verdict == "BLOCKED" or (record.outcome and record.outcome.state == "stopped") for record in later
    )
    own = records[editor.slug]
    return own.completed and not own.dropped and own.rounds < run.rounds and not halted

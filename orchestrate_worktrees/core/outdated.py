"""Which workers were built on a result that no longer stands."""

from collections.abc import Mapping

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.record import Record


def causes(run: Run, records: Mapping[str, Record]) -> dict[str, list[str]]:
    """Each worker that is out of date, with the earlier workers that have moved on since it started."""
    found: dict[str, list[str]] = {}
    for worker in run.in_order:
        record = records[worker.slug]
        if not worker.depends_on or record.phase == "pending" or not record.attempt:
            continue  # it takes in the latest results as it starts
        moved_on = []
        for slug in worker.depends_on:
            stands = records[slug].completed and not {records[slug].result, records[slug].turn_result}.isdisjoint(
                record.inputs
            )
            moved_on += found.get(slug, []) if stands else [slug]
        if moved_on:
            found[worker.slug] = list(dict.fromkeys(moved_on))
    return found

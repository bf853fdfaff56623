"""Compute a session's recommendation from the facts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import Status


@dataclass(frozen=True)
class Recommendation:
    verdict: Literal["SHIP", "NEEDS WORK", "BLOCKED"]
    reasons: list[str]
    unreviewed: list[str]  # workers whose final changes no review saw
    final_reviews: list[str]


def failed_verify(record: Record, status: Status) -> bool:
    return status.state == "failed" and record.stage == "verify"


def recommend(
    run: Run,
    records: Mapping[str, Record],
    statuses: Mapping[str, Status],
    verdicts: Mapping[str, str | None],
    changed: Collection[str],
    conflicts: Sequence[str],
    edited_since: Collection[str] = (),
) -> Recommendation:
    """`changed` names the workers that changed files, and `edited_since` those with edits after their result."""
    red = [slug for slug, status in statuses.items() if failed_verify(records[slug], status)]
    finished = {slug for slug, status in statuses.items() if status.state == "completed"}.union(red)
    blocked, needs_work, final = [], [], []
    for worker in run.in_order:
        slug, status = worker.slug, statuses[worker.slug]
        if verdicts[slug] == "BLOCKED" and records[slug].phase != "pending":
            blocked.append(f"{slug} reported BLOCKED.")
        elif slug in red:
            needs_work.append(f"verify failed after {slug}.")
        elif slug not in finished and not (status.state == "skipped" and run.ancestors[slug].intersection(red)):
            blocked.append(f"{slug} did not complete ({status.state}): {status.reason}")
        if slug not in finished:
            continue
        superseded = any(later.slug in changed for later in run.dependents(slug))
        if verdicts[slug] is None and worker.reviews:
            needs_work.append(f"{slug} gave no verdict.")
        elif verdicts[slug] == "NEEDS WORK" and not superseded:
            needs_work.append(f"{slug} said NEEDS WORK of the final code.")
        if verdicts[slug] and (worker.reviews or worker.read_only) and not superseded and _is_fresh(run, records, slug):
            final.append(slug)
    needs_work += conflicts
    reviewed = set[str]().union(*(run.ancestors[slug] for slug in final)).difference(edited_since)
    unreviewed = [worker.slug for worker in run.in_order if worker.slug in changed and worker.slug not in reviewed]
    caveats = [f"No review covered the final code of {listed(unreviewed)}."] if unreviewed else []
    if not final and not unreviewed:
        caveats.append("No review covered the final code.")
    if blocked or needs_work:
        return Recommendation("BLOCKED" if blocked else "NEEDS WORK", blocked + needs_work + caveats, unreviewed, final)
    reasons = ["Every worker completed, and no results conflict."]
    reasons += [f"{listed(final)} reviewed the final code and said SHIP."] if final else []
    return Recommendation("SHIP", reasons + caveats, unreviewed, final)


def _is_fresh(run: Run, records: Mapping[str, Record], slug: str) -> bool:
    """Whether it saw the results that its predecessors have now."""
    chain = (run.by_slug[each] for each in (slug, *run.ancestors[slug]))
    return all(records[w.slug].inputs == [records[earlier].result for earlier in w.depends_on] for w in chain)

"""Decide what to do next. Launching, resuming, retrying and scheduling are all this one step."""

from collections.abc import Collection, Mapping
from typing import Literal

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import DECLARATION_GRACE, Evidence, Status, deadline, ending

Action = Literal["start", "settle", "revise"]
MAX_BACKOFF = 60


def decide(
    run: Run,
    records: Mapping[str, Record],
    evidence: Mapping[str, Evidence],
    statuses: Mapping[str, Status],
    busy: Collection[str],
    now: float,
    only: Collection[str] | None = None,
) -> dict[str, Action]:
    """`busy` holds the workers whose last action is still under way; each keeps its slot. `only` these may start."""
    started = {slug for slug, record in records.items() if record.phase == "started"}
    actions: dict[str, Action] = {
        slug: "settle"
        for slug in started.difference(busy)
        if not evidence[slug].begun
        or evidence[slug].new_turn
        or evidence[slug].declared != records[slug].declared
        or ending(records[slug], evidence[slug], now)
    }
    active = started.union(busy)
    for slug in (slug for slug, status in statuses.items() if status.sent_back):
        if active.isdisjoint([slug, *(later.slug for later in run.dependents(slug))]):
            actions[slug] = "revise"
    # An earlier worker that is being acted on may be about to lose its place as completed.
    held = {slug for slug in run.by_slug if slug in busy or not run.ancestors[slug].isdisjoint(busy)}
    ready = [slug for slug in run.by_slug if statuses[slug].can_start and slug not in held]
    ready = ready if only is None else [slug for slug in ready if slug in only]
    free = (run.max_parallel or len(run.workers)) - len(active)
    actions.update(dict.fromkeys(ready[: max(free, 0)], "start"))
    return actions


def next_deadline(
    records: Mapping[str, Record], evidence: Mapping[str, Evidence], statuses: Mapping[str, Status], now: float
) -> float | None:
    """The next moment at which time alone changes a decision."""
    moments: list[float | None] = []
    for slug, record in records.items():
        if record.phase == "pending":
            moments += [record.not_before, statuses[slug].resumes_at]
        elif record.phase == "started":
            moments += [deadline(record, evidence[slug]), evidence[slug].declared_at + DECLARATION_GRACE]
    return min((moment for moment in moments if moment and moment > now), default=None)


def backoff(failures: int) -> float:
    return float(min(2 ** (failures - 1), MAX_BACKOFF))

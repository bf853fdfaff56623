"""Compute a session's recommendation from the facts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.reviews import is_answered
from orchestrate_worktrees.core.rounds import judges
from orchestrate_worktrees.core.state import Status
from orchestrate_worktrees.core.verdicts import UNCLEAR


@dataclass(frozen=True)
class Recommendation:
    verdict: Literal["SHIP", "NEEDS WORK", "BLOCKED"]
    reasons: list[str]
    unreviewed: list[str]  # workers whose final changes no review saw
    final_reviews: list[str]


def failed_verify(record: Record, status: Status) -> bool:
    return status.state == "failed" and record.stage == "verify"


def verdict_of(record: Record, in_handoff: str | None) -> str | None:
    """The graver of the recorded verdict and the handoff's, because that file can be edited or deleted."""
    return next((each for each in ("BLOCKED", "NEEDS WORK", "SHIP") if each in (record.verdict, in_handoff)), None)


def undone_seeds(who: str, record: Record, changed: Collection[str]) -> list[str]:
    """Taking back an uncommitted change leaves nothing to commit, so it shows in no diff."""
    paths = listed(path for path in record.unseeded if path not in changed)
    return [f"{who} took back your uncommitted changes to {paths}; a merge will not do that for you."] if paths else []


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
        if verdicts[slug] == "BLOCKED":
            blocked.append(f"{slug} reported BLOCKED.")
        elif slug in red:
            needs_work.append(f"verify failed after {slug}.")
        elif slug not in finished and not (status.state == "skipped" and run.ancestors[slug].intersection(red)):
            blocked.append(f"{slug} did not complete ({status.state}): {status.reason}")
        if slug not in finished:
            continue
        later = [other for other in run.dependents(slug) if other.slug in changed]
        fresh = not status.out_of_date and run.ancestors[slug].isdisjoint(edited_since)
        if status.out_of_date:
            needs_work.append(f"{slug} is out of date, as {listed(status.out_of_date)} moved on: retry {slug}.")
        if verdicts[slug] is None and (worker.reviews or records[slug].verdict == UNCLEAR):
            needs_work.append(f"{slug} gave no verdict.")
        elif verdicts[slug] == "NEEDS WORK" and not is_answered(run, slug, changed):
            what = " of the final code" if fresh else f", and has not seen the changes since: retry {slug}"
            needs_work.append(f"{slug} said NEEDS WORK{what}.")
        if verdicts[slug] and judges(worker) and fresh and not later:
            final.append(slug)
    needs_work += conflicts
    reviewed = set[str]().union(*(run.ancestors[slug] for slug in final))
    unreviewed = [worker.slug for worker in run.in_order if worker.slug in changed and worker.slug not in reviewed]
    caveats = [f"No review covered the final code of {listed(unreviewed)}."] if unreviewed else []
    if not final and not unreviewed:
        caveats.append("No review covered the final code.")
    if strayed := [worker.slug for worker in run.in_order if worker.read_only and worker.slug in changed]:
        caveats.append(f"Though read-only, {listed(strayed)} changed files, and a merge would land them.")
    if not changed and any(not judges(worker) and worker.slug in finished for worker in run.workers):
        caveats.append("No worker changed any file.")
    if blocked or needs_work:
        return Recommendation("BLOCKED" if blocked else "NEEDS WORK", blocked + needs_work + caveats, unreviewed, final)
    reasons = ["Every worker completed, and no results conflict."]
    reasons += [f"{listed(final)} reviewed the final code and said SHIP."] if final else []
    return Recommendation("SHIP", reasons + caveats, unreviewed, final)

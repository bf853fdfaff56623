"""Three-way merges that know about seeds, and about work that landed squashed."""

from collections.abc import Iterable, Mapping

from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.system.git import Git, Merge


def seed_entries(git: Git, record: Record) -> dict[str, str]:
    """The seeds that made the worker's tree differ from its start commit."""
    pair = record.context[0] if record.seeded and record.context else None
    return {change.path: change.new for change in git.changes(*pair) if change.kind != "D"} if pair else {}


def merge(git: Git, ours: str, theirs: str, seeds: Mapping[str, str]) -> Merge:
    """Where a seeded file conflicts, try again from the seed: that is the version which both sides began with."""
    merged = git.merge(ours, theirs)
    seeded = {path: seeds[path] for path in merged.conflicts if path in seeds}
    if not seeded:
        return merged
    base = git.commit(git.tree_with(git.tree_of(git("merge-base", ours, theirs)), seeded), [], "seeds")
    again = git.merge(*(git.commit(git.tree_of(side), [base], "side") for side in (ours, theirs)))
    return again if len(again.conflicts) < len(merged.conflicts) else merged


def squashed_into(git: Git, target: str, records: Iterable[Record]) -> list[str]:
    """The results that `target` holds without having them in its history."""
    landings = (landing for record in records for landing in record.landings if landing.squashed)
    return [
        landing.result
        for landing in landings
        if git.resolve(f"{landing.commit}^{{commit}}")
        and git.is_ancestor(landing.commit, target)
        and git.resolve(f"{landing.result}^{{commit}}")
    ]


def stand_in(git: Git, target: str, squashed: list[str]) -> str:
    """`target` as it would be had nothing been squashed, so that a merge with it finds the right base."""
    return git.commit(git.tree_of(target), [target, *squashed], "stand-in") if squashed else target

"""A snapshot together with what the worktrees hold."""

from dataclasses import dataclass
from typing import Any

from orchestrate_worktrees.operations import conflicts, policy
from orchestrate_worktrees.operations.changes import Work, survey
from orchestrate_worktrees.operations.objects import looking_git
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.snapshot import of_observation
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Inspection:
    """One look at a session and its worktrees, for the views that need all of it."""

    seen: Observation
    snapshot: dict[str, Any]
    works: list[Work]


def add_to_snapshot(store: Store, snapshot: dict[str, Any]) -> list[Work]:
    """Add live diffs, the policy events that they show, and predicted conflicts."""
    snapshot["aggregates"] |= {"conflicts": [], "unreadable": []}
    if (run := store.stored_run()) is None:
        return []
    with looking_git(store) as git:
        works = {work.worker.slug: work for work in survey(store, run.in_order, git)}
        snapshot["aggregates"]["conflicts"] = [
            vars(found) for found in conflicts.predict(store, run, list(works.values()), git)
        ]
    for entry in snapshot["workers"]:
        if (work := works.get(entry["id"])) and work.error:
            snapshot["aggregates"]["unreadable"].append({"worker": entry["id"], "error": work.error})
        elif work and work.commit:
            entry["outputs"]["diff"] = work.summary
            events = entry["runtime"]["policyEvents"] + policy.outside_owns(work.worker, sorted(work.paths))
            entry["runtime"]["policyEvents"] = list(dict.fromkeys(events))
    return list(works.values())


def inspect(store: Store) -> Inspection:
    seen = observe(store)
    taken = of_observation(store, seen)
    return Inspection(seen, taken, add_to_snapshot(store, taken))

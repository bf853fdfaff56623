"""The operator's block: where each worker is, what it changed, what waits for a person, and what it costs."""

from orchestrate_worktrees.operations.inspection import Inspection
from orchestrate_worktrees.operations.snapshot import Json


def build(found: Inspection) -> Json:
    seen, taken = found.seen, found.snapshot
    session, workers, totals = taken["session"], taken["workers"], taken["aggregates"]
    return {
        "session": {key: session[key] for key in ("id", "state", "reason", "repoRoot", "targetBranch")},
        "workers": [
            {
                "worker": w["id"],
                "state": w["state"],
                **{key: w["runtime"][key] for key in ("reason", "resumesAt", "outOfDate")},
                "branch": w["branch"],
                "pane": w["runtime"]["pane"],
                "worktree": w["worktree"] if seen.records[w["id"]].ready else None,
            }
            for w in workers
        ],
        "diffs": [{"worker": w["id"], **w["outputs"]["diff"]} for w in workers if w["outputs"]["diff"]],
        "conflicts": totals["conflicts"],
        "unreadable": totals["unreadable"],
        "approvals": [
            {
                "worker": w["id"],
                "requests": w["runtime"]["approvals"] or [w["runtime"]["reason"]],
                "blocks": [later.slug for later in seen.run.dependents(w["id"])],
            }
            for w in workers
            if w["state"] == "waiting"
        ],
        "telemetry": {
            "lastActivityAt": session["lastActivityAt"],
            "idle": [w["id"] for w in workers if w["health"] == "stale"],
            "usage": totals["usage"],
            "budgetUsd": session["budgetUsd"],
            "policyEvents": [
                {"worker": w["id"], "event": event} for w in workers for event in w["runtime"]["policyEvents"]
            ],
        },
    }

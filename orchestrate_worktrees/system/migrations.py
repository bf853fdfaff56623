"""Bring what an earlier release stored up to today's format. Formats 1 and 2 differ only in fields with defaults."""

import time
from collections.abc import Callable
from typing import Any

from orchestrate_worktrees.core import failures

Json = dict[str, Any]


def record_from_2(data: Json) -> None:
    data.pop("throttled", None)
    data["checkout_state"] = {}  # it had no untracked files, which would now all look new
    data["dropped"] = data["phase"] == "ended" and not data["claimed"] and data["launch"] > 0
    if data["verdict"] == "BLOCKED" and data["claimed"] and not data["definition"].get("reviews"):
        data["outcome"] |= {"state": "waiting", "reason": "It reported BLOCKED."}


def report_from_2(data: Json, has_exited: Callable[[int], bool]) -> None:
    """A pane of that release may still be writing these. It counts no turns, and stays `done` through later ones."""
    if data["failure"] and failures.kind_of(data["failure"]) == "rate limit":
        data |= {"failure_kind": "rate limit", "resets_at": failures.reset_time(data["failure"])}
    if data["done"] and data["idle"] is None and not has_exited(data["launch"]):
        data |= {"done": False, "turn": 1, "turn_began_at": time.time()}

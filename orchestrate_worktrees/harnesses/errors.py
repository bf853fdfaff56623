"""The event for an error that a CLI has met."""

import time

from orchestrate_worktrees.core import failures
from orchestrate_worktrees.harnesses.events import Event, Failed, Notice, Throttled

_LEFT_TO_THE_CLI = 10  # seconds; a longer wait is ours, so that it shows and holds no slot


def failure(message: str, status: int | None = None, resets_at: float | None = None) -> Failed:
    kind = failures.kind_of(message, status)
    return Failed(message, kind, (resets_at or failures.reset_time(message)) if kind == "rate limit" else None)


def retrying(error: Failed) -> Event:
    """What to make of an error after which the CLI will try again."""
    if error.kind == "other":
        return Notice(error.message)
    if error.kind == "authentication" or (error.resets_at or 0) > time.time() + _LEFT_TO_THE_CLI:
        return error
    return Throttled()

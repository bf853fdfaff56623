"""The events that every harness's output becomes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from orchestrate_worktrees.core.agents import FailureKind, Usage
from orchestrate_worktrees.core.text import clipped


@dataclass(frozen=True)
class Conversation:
    id: str


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class ToolCall:
    summary: str


@dataclass(frozen=True)
class Notice:
    """The CLI's own remark, which is no sign of progress."""

    text: str


@dataclass(frozen=True)
class Denied:
    what: str


@dataclass(frozen=True)
class Used:
    usage: Usage
    so_far_in: Literal["run", "conversation"]


@dataclass(frozen=True)
class Throttled:
    """The CLI met a rate limit or overload, and is retrying by itself."""


@dataclass(frozen=True)
class Failed:
    """After an authentication failure the CLI is ended at once."""

    message: str
    kind: FailureKind = "other"


@dataclass(frozen=True)
class Answered:
    """A turn has ended. A headless run succeeds only if it ends with this."""

    text: str


@dataclass(frozen=True)
class Working:
    """An interactive agent is at work, with no dialog open."""


@dataclass(frozen=True)
class Idle:
    """An interactive agent is at its prompt, with no dialog open. Unless its turn has ended, it was interrupted."""


@dataclass(frozen=True)
class Asking:
    """A dialog is open. Without keys, only a person at the pane can answer it."""

    what: str
    yes: Sequence[str] = ()
    no: Sequence[str] = ()


Event = (
    Conversation | Said | ToolCall | Notice | Denied | Used | Throttled | Failed | Answered | Working | Idle | Asking
)


def failure(message: str, status: int | None = None) -> Failed:
    """Classify an error by its HTTP status or, where the CLI gives none, by its words."""
    if status is None and (found := re.search(r"\b(?:status|code|error)\W{1,4}(401|429|5\d\d)\b", message, re.I)):
        status = int(found[1])
    if status == 401 or re.search(
        r"not logged in|invalid api key|api key not valid|unauthorized|auth method", message, re.I
    ):
        return Failed(message, "authentication")
    if status == 429 or (status or 0) >= 500 or re.search(r"rate.?limit|overloaded|high demand", message, re.I):
        return Failed(message, "rate limit")
    return Failed(message)


def retrying(error: Failed) -> Event:
    """What to make of an error after which the CLI will try again."""
    if error.kind == "other":
        return Notice(error.message)
    return error if error.kind == "authentication" else Throttled()


def describe_call(tool: str, arguments: Any) -> str:
    keys = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")
    given = arguments if isinstance(arguments, dict) else {}
    # A person may approve it on these words, so nothing is dropped without a mark.
    call = f"{tool} {next((given[key] for key in keys if given.get(key)), '')}".strip()
    return clipped(" ⏎ ".join(call.splitlines()), 20_000)

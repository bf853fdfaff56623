"""The events that every harness's output becomes."""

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
class Resets:
    """When a limit is over, from a CLI that says so apart from its error."""

    at: float


@dataclass(frozen=True)
class Failed:
    """After a limit the CLI is ended, and so is a headless one that is not logged in."""

    message: str
    kind: FailureKind = "other"
    resets_at: float | None = None


@dataclass(frozen=True)
class Answered:
    """A turn has ended. A headless run succeeds only if it ends with this."""

    text: str


@dataclass(frozen=True)
class Aside:
    """A turn has ended that did no work, such as one that compacts the conversation. The last one's end stands."""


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
    Conversation
    | Said
    | ToolCall
    | Notice
    | Denied
    | Used
    | Throttled
    | Resets
    | Failed
    | Answered
    | Aside
    | Working
    | Idle
    | Asking
)


def describe_call(tool: str, arguments: Any) -> str:
    keys = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")
    given = arguments if isinstance(arguments, dict) else {}
    # A person may approve it on these words, so nothing is dropped without a mark.
    call = f"{tool} {next((given[key] for key in keys if given.get(key)), '')}".strip()
    return clipped(" ⏎ ".join(call.splitlines()), 20_000)

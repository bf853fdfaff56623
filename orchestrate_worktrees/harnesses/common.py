"""What every harness is asked, and the events that every harness's output becomes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from orchestrate_worktrees.core.agents import FailureKind, Permissions, Usage
from orchestrate_worktrees.core.wording import clipped

Json = dict[str, Any]

HOOK_LOG = "ORCHESTRATE_HOOK_LOG"
# Appends a hook's JSON to the file that `Terminal.hooks` reads, in one write.
LOG_HOOK = f'printf "%s\\n" "$(tr -d "\\n")" >> "${HOOK_LOG}"'


@dataclass(frozen=True)
class Request:
    prompt: str
    worktree: str
    repo_root: str
    readable: str  # the coordination folder, which holds the diffs and handoffs that a brief points to
    folder: str  # private to this launch: the place for settings files
    env: Mapping[str, str]
    permissions: Permissions = "edit"
    model: str | None = None
    arguments: Sequence[str] = ()
    commands: Sequence[str] = ()  # may be run, with further arguments or without
    system_prompt: str | None = None
    tools: Sequence[str] | None = None  # a role's limit, in Claude Code's names
    resume: str | None = None
    budget: float | None = None  # what is left of the session's
    ask_command: str = ""  # a hook that holds a headless request until a person answers it


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # to write first, by path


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


class Reader:
    """Turns one headless run's output into events."""

    def event(self, data: Json) -> Iterator[Event]:
        yield from ()

    def text(self, line: str) -> Iterator[Event]:
        """A line that is not JSON, as on standard error."""
        yield from ()

    def poll(self) -> Iterator[Event]:
        """Called a few times a second, for what the CLI records but does not print."""
        yield from ()


class Terminal(Protocol):
    def hooks(self) -> list[Json]:
        """The hook payloads that have arrived since the last call."""

    def title(self) -> str: ...

    def screen(self) -> str: ...


class Watcher(Protocol):
    def poll(self, terminal: Terminal) -> Iterator[Event]:
        """Called a few times a second while an interactive CLI runs."""


class Tail:
    """Reads what another process appends to a file."""

    def __init__(self, path: str | Path, from_end: bool = False) -> None:
        self._file = open(path, "rb")  # noqa: SIM115 (it stays open, in case the file is removed)
        self._file.seek(0, 2 if from_end else 0)
        self._partial = b""

    def lines(self, last_call: bool = False) -> Iterator[str]:
        while True:
            self._partial += self._file.readline()
            if not (self._partial.endswith(b"\n") or (last_call and self._partial)):
                return
            line, self._partial = self._partial, b""
            yield line.decode(errors="replace").rstrip()

    def rows(self) -> Iterator[Json]:
        return filter(None, map(parse_line, self.lines()))


def parse_line(line: str) -> Json | None:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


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


def words_on(screen: str) -> str:
    """A screen in lower case, whatever the width at which its lines were broken."""
    return " ".join(screen.lower().split())


def describe_call(tool: str, arguments: Any) -> str:
    keys = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")
    given = arguments if isinstance(arguments, dict) else {}
    # A person may approve it on these words, so nothing is dropped without a mark.
    call = f"{tool} {next((given[key] for key in keys if given.get(key)), '')}".strip()
    return clipped(" ⏎ ".join(call.splitlines()), 20_000)


def hooks_for(events: Sequence[str], command: str = LOG_HOOK, **options: Any) -> Json:
    """Hook settings in Claude Code's layout."""
    return {event: [{"hooks": [{"type": "command", "command": command, **options}]}] for event in events}


def option(name: str, value: object) -> list[str]:
    return [] if value is None else [name, str(value)]


def simple_commands(command: str) -> list[str]:
    """Harnesses judge each part of `a && b` alone, so a command is allowed part by part."""
    words = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|\n'"\\])+"""
    return [part.strip() for part in re.findall(words, command, re.DOTALL) if part.strip()]

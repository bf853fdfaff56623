"""What every harness is asked, and what it gives back: a command line, and a way to follow the run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from orchestrate_worktrees.core.agents import Permissions
from orchestrate_worktrees.harnesses.events import Event
from orchestrate_worktrees.harnesses.json_lines import Json

HOOK_LOG = "ORCHESTRATE_HOOK_LOG"  # names the file that `Terminal.hooks` reads


@dataclass(frozen=True)
class Request:
    prompt: str
    worktree: str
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
    def hooks(self) -> Iterable[Json]:
        """The hook payloads that have arrived since the last call."""

    def title(self) -> str: ...

    def screen(self) -> str: ...

    def submit(self, prompt: str) -> None:
        """Paste it into the CLI's input box, and press Enter."""


class Watcher(Protocol):
    def poll(self, terminal: Terminal) -> Iterator[Event]:
        """Called a few times a second while an interactive CLI runs."""


def words_on(screen: str) -> str:
    """A screen in lower case, whatever the width at which its lines were broken."""
    return " ".join(screen.lower().split())


def option(name: str, value: object) -> list[str]:
    return [] if value is None else [name, str(value)]

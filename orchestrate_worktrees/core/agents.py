"""What the rest of the product knows about agent CLIs, and what an agent worker reports of itself."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Permissions = Literal["read-only", "edit", "ask", "full"]
Mode = Literal["headless", "interactive"]
FailureKind = Literal["authentication", "rate limit", "budget", "closed", "other"]


class Agent(NamedTuple):
    title: str
    package: str
    login: str
    reports_cost: bool
    asks_headless: bool = False

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


# By command name, in the order in which a plan that names none picks one.
AGENTS = {
    "claude": Agent(
        "Claude Code", "@anthropic-ai/claude-code", "run `claude auth login` or set ANTHROPIC_API_KEY", True, True
    ),
    "codex": Agent("Codex", "@openai/codex", "run `codex login`", False),
    "gemini": Agent("Gemini CLI", "@google/gemini-cli", "run `gemini` and sign in, or set GEMINI_API_KEY", False),
    "opencode": Agent("opencode", "opencode-ai", "run `opencode auth login`", True),
}

# An agent sets these for its children. A worker that inherited them would pass for part of that agent.
PARENT_VARIABLES = (
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "GEMINI_CLI",
    "OPENCODE",
    "OPENCODE_PID",
)


class Usage(NamedTuple):
    """None is unknown, which is not zero."""

    input: int | None = None  # all input, cached or not
    cached: int | None = None
    output: int | None = None
    cost: float | None = None

    def as_json(self) -> dict[str, float | None]:
        cost = None if self.cost is None else round(self.cost, 8)
        return {"inputTokens": self.input, "cachedTokens": self.cached, "outputTokens": self.output, "costUsd": cost}


def total(usages: Iterable[Usage]) -> Usage:
    known = ([value for value in column if value is not None] for column in zip(*usages, strict=True))
    return Usage._make([sum(values) if values else None for values in known] or Usage())


@dataclass
class Report:
    """Written by the process that runs an agent worker's CLI, and by no other."""

    # Kept across attempts.
    harness: str = ""
    conversation: str | None = None
    usages: dict[str, Usage] = field(default_factory=dict)  # by conversation
    denials: list[str] = field(default_factory=list)

    # Of this launch only.
    launch: int = 0
    listening: bool = False  # it is past the dialogs that it may start with
    asking: str | None = None  # an open dialog or permission request
    yes_keys: list[str] = field(default_factory=list)
    no_keys: list[str] = field(default_factory=list)
    idle: str | None = None  # why an interactive agent is doing nothing
    throttled: bool = False  # the CLI is itself waiting out a rate limit
    progressed: bool = False  # the model has said or done something
    turn: int = 0  # how many interactive turns have followed the first
    turn_began_at: float = 0
    throttled_for: float = 0  # the seconds of this turn that the CLI has waited out
    done: bool = False  # the latest interactive turn has ended with the handoff
    failure: str | None = None
    failure_kind: FailureKind = "other"
    resets_at: float | None = None  # of the limit that it met, if the CLI says

    @property
    def usage(self) -> Usage:
        return total(self.usages.values())

"""What Claude Code keeps in its home folder."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.harnesses import events
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.harnesses.events import Denied, Event, Resets, Used
from orchestrate_worktrees.harnesses.json_lines import Json, Tail, parse_line

_STARTED = time.time()  # a resumed conversation also holds the limits that earlier runs met


def home_folder(request: Request) -> Path:
    return Path(request.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_object(path: Path) -> Json:
    with suppress(OSError):
        return parse_line(path.read_text("utf-8", "replace")) or {}
    return {}


def resets(limit: Json) -> Iterator[Event]:
    if limit.get("status") == "rejected" and limit.get("resetsAt"):
        yield Resets(float(limit["resetsAt"]))


class Transcript:
    """Only this has final token counts before the run ends, and what a person refused in a dialog."""

    def __init__(self, home: Path, conversation: str) -> None:
        self.conversation, self._home = conversation, home
        self._main: Path | None = None
        self._tails: dict[Path, Tail] = {}
        self._messages: dict[str, Usage] = {}  # each block of a message repeats its usage
        self._calls: dict[str, str] = {}

    def poll(self) -> Iterator[Event]:
        self._main = self._main or next(self._home.glob(f"projects/*/{self.conversation}.jsonl"), None)
        if self._main is None:
            return
        changed = False
        for path in (self._main, *self._main.with_suffix("").glob("subagents/*.jsonl")):
            if path not in self._tails:
                self._tails[path] = Tail(path)
            for row in self._tails[path].rows():
                if row.get("type") == "assistant":
                    self._messages[row["message"]["id"]], changed = _usage(row["message"]["usage"]), True
                    if "quotaLimits" in row and datetime.fromisoformat(row["timestamp"]).timestamp() > _STARTED:
                        yield from resets(row["quotaLimits"])
                    calls = (block for block in row["message"]["content"] if block["type"] == "tool_use")
                    self._calls |= {call["id"]: events.describe_call(call["name"], call["input"]) for call in calls}
                elif row.get("toolDenialKind"):
                    yield Denied(self._calls[row["message"]["content"][0]["tool_use_id"]])
        if changed:
            yield Used(total(self._messages.values()), "conversation")


def _usage(counts: Json) -> Usage:
    cached = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(counts["input_tokens"] + written + cached, cached, counts["output_tokens"])

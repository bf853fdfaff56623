"""What Gemini CLI keeps in its home folder."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.harnesses import events
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.harnesses.events import Conversation, Denied, Event, Used
from orchestrate_worktrees.harnesses.json_lines import Json, Tail

REFUSAL = re.compile(r"denied by policy|not in workspace|^Tool \S+ not found|^Unauthorized tool call|User denied")


def home_folder(request: Request) -> Path:
    return Path(request.env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


class Transcript:
    """The CLI's own record of the conversation and its subagents, which it appends to as it goes."""

    def __init__(self, request: Request) -> None:
        self.id = request.resume or str(uuid.uuid4())
        self.messages: dict[str, Json] = {}  # of this run, subagents aside
        self._folder = home_folder(request) / "tmp"
        self._chats: Path | None = None
        self._tails: dict[Path, Tail] = {}
        self._usages: dict[str, Usage] = {}
        self._other_files: set[Path] = set()
        self._began = time.time()
        self._earlier = {message["id"] for _, message in self._read()}
        self.is_resumed = False  # whether this run has loaded the earlier conversation

    def follow_clear(self, is_at_rest: bool) -> None:
        """/clear begins a conversation with another id. One that begins during a turn is that of a tool's own CLI."""
        for path in sorted(self._chats.glob("session-*.jsonl")) if self._chats else ():
            if path not in self._other_files and (first := next(Tail(path).rows(), None)):
                self._other_files.add(path)
                if is_at_rest and first["sessionId"] != self.id and path.stat().st_mtime > self._began:
                    self.id, self.messages, self._usages = first["sessionId"], {}, {}

    def _read(self) -> Iterator[tuple[bool, Json]]:
        """Each message that is new or has changed, and whether it is the main agent's."""
        name = f"session-*-{self.id[:8]}.jsonl"
        self._chats = self._chats or next((path.parent for path in self._folder.glob(f"*/chats/{name}")), None)
        for path in [*self._chats.glob(name), *self._chats.glob(f"{self.id}/*.jsonl")] if self._chats else ():
            with suppress(OSError):
                self._tails[path] = self._tails.get(path) or Tail(path)
                for row in self._tails[path].rows():
                    if "id" in row:
                        yield path.parent == self._chats, row
                    elif "sessionId" in row.get("$set", ()):
                        self.is_resumed = True

    def events(self) -> Iterator[Event]:
        for is_own, message in self._read():
            if message["id"] in self._earlier:
                continue
            if is_own:
                self.messages[message["id"]] = message
            if count := message.get("tokens"):
                made = count["output"] + count["thoughts"]
                self._usages[message["id"]] = Usage(count["input"], count["cached"], made)
                yield Conversation(self.id)
                yield Used(total(self._usages.values()), "run")
            for call in message.get("toolCalls", ()):
                results = [part.get("functionResponse", {}).get("response", {}) for part in call.get("result") or ()]
                if any(REFUSAL.search(str(result.get("error"))) for result in results):
                    yield Denied(events.describe_call(call["name"], call["args"]))

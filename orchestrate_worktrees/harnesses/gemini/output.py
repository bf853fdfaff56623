"""Read a headless run of Gemini CLI."""

import re
import time
from collections.abc import Iterator

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.harnesses import errors, events
from orchestrate_worktrees.harnesses.common import Reader
from orchestrate_worktrees.harnesses.events import (
    Answered,
    Conversation,
    Denied,
    Event,
    Failed,
    Resets,
    Said,
    ToolCall,
    Used,
)
from orchestrate_worktrees.harnesses.gemini.records import REFUSAL, Transcript
from orchestrate_worktrees.harnesses.json_lines import Json

_NO_LOGIN = re.compile(r"^Please set an Auth method|^When using .*, you must specify|Manual authorization is required")


class OutputReader(Reader):
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._text = self._problem = ""
        self._status: int | None = None
        self._calls: dict[str, str] = {}

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"):
            case "init":
                yield Conversation(data["session_id"])
            case "message" if data["role"] == "assistant":
                self._text += data["content"]
            case "tool_use":
                yield Said(self._text)
                self._text, self._problem, self._status = "", "", None
                self._calls[data["tool_id"]] = events.describe_call(data["tool_name"], data.get("parameters"))
                yield ToolCall(self._calls[data["tool_id"]])
            case "tool_result" if REFUSAL.search(data.get("error", {}).get("message", "")):
                yield Denied(self._calls[data["tool_id"]])
            case "error" if data["severity"] == "error" or data["message"].startswith("Loop detected"):
                self._problem = data["message"]
            case "result":
                yield from self._result(data)

    def poll(self) -> Iterator[Event]:
        # Its output has no usage until the end, which a run that is killed never reaches.
        yield from self._transcript.events()

    def _result(self, data: Json) -> Iterator[Event]:
        yield Said(self._text)
        # It says "success" after a loop, or when a hook has stopped it.
        if problem := data.get("error", {}).get("message") or self._problem:
            yield errors.failure(problem, self._status)
        elif data["status"] == "success" and self._text.strip():
            yield Answered(self._text)
        if (stats := data["stats"])["total_tokens"]:
            # Only the total includes thinking.
            made = max(stats["output_tokens"], stats["total_tokens"] - stats["input_tokens"])
            yield Used(Usage(stats["input_tokens"], stats["cached"], made), "run")

    def text(self, line: str) -> Iterator[Event]:
        if re.match(r"Attempt \d+ failed", line):
            yield errors.retrying(errors.failure(line, 429))
        elif found := re.fullmatch(r"  status: (\d+),?", line):  # under a stack trace; the result does not have it
            self._status = int(found[1])
        elif found := re.fullmatch(r"  retryDelayMs: (\d+(\.\d+)?),?", line):
            yield Resets(time.time() + float(found[1]) / 1000)
        elif _NO_LOGIN.search(line):
            yield Failed(line, "authentication")

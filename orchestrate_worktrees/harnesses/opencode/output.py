"""Read opencode's JSON lines, which a headless run prints and our plugin adds to."""

import re
import time
from collections.abc import Iterator

from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.harnesses import errors, events
from orchestrate_worktrees.harnesses.common import Reader
from orchestrate_worktrees.harnesses.events import (
    Answered,
    Conversation,
    Denied,
    Event,
    Failed,
    Said,
    ToolCall,
    Used,
)
from orchestrate_worktrees.harnesses.json_lines import Json

_DENIAL = re.compile(r"The user (rejected permission|has specified a rule)|This worker may not")


class OutputReader(Reader):
    def __init__(self) -> None:
        self._text = self._cause = ""
        self._usage = Usage()

    def event(self, data: Json) -> Iterator[Event]:
        part, is_own = data.get("part", {}), not data.get("subagent")
        if is_own and data.get("sessionID"):
            yield Conversation(data["sessionID"])
        match data.get("type"):
            case "text" if is_own:
                self._text = f"{self._text}\n\n{part['text']}".strip()
                yield Said(part["text"])
            case "tool_use":
                yield from self._call(part["tool"], part["state"])
            case "step_finish":
                yield self._count(part)
                if is_own:
                    yield from self._end_step(part["reason"])
            case "retry":
                # Its own pauses double from two seconds. A longer one is what the server asked for.
                next_try = (data.get("next") or 0) / 1000
                is_told = next_try > time.time() + 1.5 * 2 ** data.get("attempt", 1)
                yield errors.retrying(
                    errors.failure(data.get("message") or "a limit", 429, next_try if is_told else None)
                )
            case "error" if is_own:
                yield self._failure(data["error"]["name"], data["error"].get("data", {}))

    def text(self, line: str) -> Iterator[Event]:
        if found := re.search(r' ref=err_\w+ error="(?:\w+Error: )?(.*?)" ', line):
            self._cause = found[1]
        yield from ()

    def _failure(self, name: str, details: Json) -> Failed:
        message = ("ref" in details and self._cause) or details.get("message") or name
        if name == "ProviderAuthError" or message.startswith("No providers"):
            return Failed(message, "authentication")
        if message.startswith("Model not found"):
            return Failed(f"{message} It says this too of a provider that you are not logged in to")
        return errors.failure(message, details.get("statusCode"))

    def _call(self, tool: str, state: Json) -> Iterator[Event]:
        given = state.get("input", {})
        # A tool that a rule denies outright is not offered, and a call of it becomes one of `invalid`.
        is_hidden = tool == "invalid" and "unavailable tool" in given["error"]
        call = given["tool"] if tool == "invalid" else events.describe_call(tool, given)
        yield ToolCall(call)
        if is_hidden or _DENIAL.match(state.get("error", "")):
            yield Denied(call)

    def _count(self, step: Json) -> Used:
        tokens, cache = step["tokens"], step["tokens"]["cache"]
        given, made = tokens["input"] + cache["read"] + cache["write"], tokens["output"] + tokens["reasoning"]
        # It reports 0 for a model whose price it does not know.
        self._usage = total([self._usage, Usage(given, cache["read"], made, step.get("cost") or None)])
        return Used(self._usage, "run")

    def _end_step(self, reason: str) -> Iterator[Event]:
        text, self._text = self._text, ""
        if reason == "stop" and text:
            yield Answered(text)
        elif reason in ("length", "content-filter"):
            yield Failed(f"its answer was cut short ({reason})")

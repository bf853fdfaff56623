"""Read a headless run of Codex."""

import re
from collections.abc import Iterator

from orchestrate_worktrees.harnesses import errors
from orchestrate_worktrees.harnesses.codex.records import Transcript, used
from orchestrate_worktrees.harnesses.common import Reader, Request
from orchestrate_worktrees.harnesses.events import Answered, Conversation, Event, Said, ToolCall
from orchestrate_worktrees.harnesses.json_lines import Json


class OutputReader(Reader):
    def __init__(self, request: Request) -> None:
        self._transcript = Transcript(request, "exec")
        self._last = ""

    def event(self, data: Json) -> Iterator[Event]:
        item = data.get("item", {})
        if item.get("type") in ("command_execution", "file_change") and data["type"] == "item.started":
            self._last = ""  # what it said before was a remark, and not its answer
        match data.get("type"), item.get("type"):
            case "thread.started", _:
                yield Conversation(data["thread_id"])
            case "item.completed", "agent_message":
                self._last = item["text"]
                yield Said(self._last)
            case "item.started", "command_execution":
                yield ToolCall(item["command"])
            case "item.started", "mcp_tool_call":
                yield ToolCall(f"{item['server']} {item['tool']}")
            case "item.completed", "web_search":
                yield ToolCall(f"search {item['query']}")
            case "item.completed", "file_change":
                yield ToolCall("edit " + ", ".join(change["path"] for change in item["changes"]))
            case "turn.completed", _:
                yield Answered(self._last)
                yield used(data["usage"])
            case "turn.failed", _:
                yield errors.failure(data["error"]["message"])
            case "error", _:
                yield errors.retrying(
                    errors.failure(re.sub(r"^Reconnecting\.\.\. \d+/\d+ \((.*)\)$", r"\1", data["message"]))
                )

    def poll(self) -> Iterator[Event]:
        for row in self._transcript.rows():
            yield from self._transcript.events(row)

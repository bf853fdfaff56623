"""Read a headless run of Claude Code."""

import time
from collections.abc import Iterator

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.harnesses import errors, events
from orchestrate_worktrees.harnesses.claude.records import Transcript, home_folder, resets
from orchestrate_worktrees.harnesses.common import Reader, Request
from orchestrate_worktrees.harnesses.events import Answered, Conversation, Denied, Event, Failed, Said, ToolCall, Used
from orchestrate_worktrees.harnesses.json_lines import Json

_LONGEST_OWN_PAUSE = 60  # a longer one is what the server asked for


class OutputReader(Reader):
    def __init__(self, request: Request) -> None:
        self._home = home_folder(request)
        self._transcript: Transcript | None = None
        self._calls: dict[str, str] = {}

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"), data.get("subtype"):
            case "system", "init":
                self._transcript = Transcript(self._home, data["session_id"])
                yield Conversation(data["session_id"])
            case "system", "permission_denied":
                yield Denied(self._calls.get(data.get("tool_use_id", "")) or data["tool_name"])
            case "system", "api_retry":
                pause = data.get("retry_delay_ms", 0) / 1000
                resets_at = time.time() + pause if pause > _LONGEST_OWN_PAUSE else None
                error = errors.failure(f"API error: {data.get('error')}", data.get("error_status"), resets_at)
                # Its first retry may come with a renewed login.
                if error.kind != "authentication" or data["attempt"] > 1:
                    yield errors.retrying(error)
            case "rate_limit_event", _:
                yield from resets(data["rate_limit_info"])
            case "assistant" | "user", _ if not data.get("error"):
                for block in data["message"]["content"]:
                    yield from self._block(data["type"], block)
            case "result", _:
                yield from _result(data)

    def _block(self, role: str, block: Json) -> Iterator[Event]:
        match block["type"]:
            case "text" if role == "assistant":
                yield Said(block["text"])
            case "tool_use":
                self._calls[block["id"]] = events.describe_call(block["name"], block["input"])
                yield ToolCall(self._calls[block["id"]])
            case "tool_result" if block.get("is_error") and "No such tool available" in str(block["content"])[:80]:
                yield Denied(self._calls[block["tool_use_id"]])

    def poll(self) -> Iterator[Event]:
        yield from self._transcript.poll() if self._transcript else ()


def _result(data: Json) -> Iterator[Event]:
    for denial in data.get("permission_denials") or ():
        yield Denied(events.describe_call(denial["tool_name"], denial.get("tool_input")))
    if models := (data.get("modelUsage") or {}).values():
        fresh, cached, written, output = (
            sum(model.get(key, 0) for model in models)
            for key in ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        )
        yield Used(Usage(fresh + cached + written, cached, output, data.get("total_cost_usd")), "conversation")
    message = data.get("result") or "; ".join(data.get("errors") or ()) or data["subtype"]
    if data["subtype"] == "error_max_budget_usd":
        yield Failed(message, "budget")
    elif data.get("is_error"):  # an API error still has the subtype "success"
        yield errors.failure(message, data.get("api_error_status"))
    else:
        yield Answered(data.get("result") or "")

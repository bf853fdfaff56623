"""Claude Code."""

import json
from collections.abc import Iterator

from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import (
    Answered,
    Asking,
    Conversation,
    Denied,
    Event,
    Failed,
    Invocation,
    Json,
    Reader,
    Request,
    Said,
    Terminal,
    Throttled,
    ToolCall,
    Used,
    Watcher,
    Working,
)

_MODES = {"read-only": "dontAsk", "edit": "acceptEdits", "ask": "acceptEdits", "full": "bypassPermissions"}
_READING_TOOLS = ("Read", "Grep", "Glob")
_HOOKS = ("UserPromptSubmit", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop", "StopFailure")
_A_WEEK = 7 * 24 * 3600


def headless(request: Request) -> tuple[Invocation, Reader]:
    asks = common.hooks_for(["PermissionRequest"], request.ask_command, timeout=_A_WEEK)
    own = ["-p", "--output-format", "stream-json", "--verbose", *common.option("--max-budget-usd", request.budget)]
    return _invocation(request, asks if request.permissions == "ask" else {}, own, []), _Reader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    return _invocation(request, common.hooks_for(_HOOKS), [], ["--", request.prompt]), _Watcher()


def decision(allowed: bool) -> Json:
    """What the hook behind `Request.ask_command` prints."""
    verdict = {"behavior": "allow"} if allowed else {"behavior": "deny", "message": "The operator denied this."}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": verdict}}


def _invocation(request: Request, hooks: Json, first: list[str], last: list[str]) -> Invocation:
    tools, commands = request.tools, request.commands
    if request.permissions == "read-only":
        tools, commands = [tool for tool in _READING_TOOLS if tools is None or tool in tools], ()
    allowed = [
        f"Read(/{request.readable}/**)",
        *(f"Bash({command}{rest})" for command in commands for rest in ("", " *")),
    ]
    settings = f"{request.folder}/claude-settings.json"
    argv = [
        "claude",
        *first,
        *common.option("--tools", None if tools is None else ",".join(tools)),
        *(["--strict-mcp-config"] if request.permissions == "read-only" else []),
        *("--settings", settings, "--permission-mode", _MODES[request.permissions]),
        *common.option("--model", request.model),
        *common.option("--append-system-prompt", request.system_prompt),
        *common.option("--resume", request.resume),
        *request.arguments,
        *last,
    ]
    return Invocation(argv, files={settings: json.dumps({"permissions": {"allow": allowed}, "hooks": hooks})})


class _Reader(Reader):
    def __init__(self) -> None:
        self._messages: dict[str, Usage] = {}
        self._calls: dict[str, str] = {}

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"), data.get("subtype"):
            case "system", "init":
                yield Conversation(data["session_id"])
            case "system", "permission_denied":
                yield Denied(self._calls.get(data.get("tool_use_id", "")) or data["tool_name"])
            case "system", "api_retry":
                error = common.failure(str(data.get("error")), data.get("error_status"))
                yield error if error.kind == "authentication" else Throttled()
            case "assistant", _:
                yield from self._message(data["message"])
            case "result", _:
                yield from _result(data)

    def _message(self, message: Json) -> Iterator[Event]:
        for block in message["content"]:
            if block["type"] == "text":
                yield Said(block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = common.describe_call(block["name"], block["input"])
                yield ToolCall(self._calls[block["id"]])
        # Each block of a message repeats its usage.
        self._messages[message["id"]] = _usage(message["usage"])
        yield Used(total(self._messages.values()), "run")


def _usage(counts: Json) -> Usage:
    cached = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(counts["input_tokens"] + written + cached, cached, counts["output_tokens"])


def _result(data: Json) -> Iterator[Event]:
    for denial in data.get("permission_denials") or ():
        yield Denied(common.describe_call(denial["tool_name"], denial.get("tool_input")))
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
        yield common.failure(message, data.get("api_error_status"))
    else:
        yield Answered(data.get("result") or "")


class _Watcher:
    def __init__(self) -> None:
        self._started = False

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for hook in terminal.hooks():
            self._started = True
            yield Conversation(hook["session_id"])
            match hook["hook_event_name"]:
                case "PermissionRequest":
                    yield Asking(common.describe_call(hook["tool_name"], hook["tool_input"]), ["1"], ["Escape"])
                case "Stop":
                    yield Answered(hook.get("last_assistant_message") or "")
                case "StopFailure":
                    yield common.failure(hook.get("last_assistant_message") or str(hook.get("error")))
                case _:
                    yield Working()
        if not self._started:
            screen = terminal.screen().lower()
            if "trust" in screen and "no, exit" in screen:
                yield Asking("whether to trust the repository", ["Down", "Enter"], ["Escape"])
            elif "login method" in screen or "text style" in screen or "use this api key" in screen:
                yield Asking("you to finish its set-up and log in")
            else:
                yield Working()

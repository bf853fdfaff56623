"""Gemini CLI."""

import json
from collections.abc import Iterator

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import (
    Answered,
    Asking,
    Conversation,
    Denied,
    Event,
    Invocation,
    Json,
    Reader,
    Request,
    Said,
    Terminal,
    ToolCall,
    Used,
    Watcher,
    Working,
)

_MODES = {"read-only": "default", "edit": "auto_edit", "ask": "auto_edit", "full": "yolo"}


def headless(request: Request) -> tuple[Invocation, Reader]:
    return _invocation(request, ["-o", "stream-json"]), _Reader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    invocation, defaults = _invocation(request, ["-i", request.prompt]), f"{request.folder}/gemini-defaults.json"
    invocation.env["GEMINI_CLI_SYSTEM_DEFAULTS_PATH"] = defaults
    invocation.files[defaults] = json.dumps(
        {"hooks": common.hooks_for(["BeforeAgent", "AfterAgent", "AfterTool", "Notification"])}
    )
    return invocation, _Watcher()


def _invocation(request: Request, own: list[str]) -> Invocation:
    policy = f"{request.folder}/gemini-policy.toml"
    argv = ["gemini", "--skip-trust", "--approval-mode", _MODES[request.permissions], "--policy", policy]
    argv += [*common.option("-m", request.model), *common.option("--resume", request.resume), *request.arguments, *own]
    return Invocation(argv, files={policy: _policy(request)})


def _policy(request: Request) -> str:
    # Leaving plan mode would switch a headless run to yolo.
    rules: list[Json] = [{"toolName": ["enter_plan_mode", "exit_plan_mode"], "decision": "deny", "priority": 900}]
    if request.permissions == "read-only":
        rules.append({"toolName": ["write_file", "replace", "run_shell_command"], "decision": "deny", "priority": 900})
    elif request.commands:
        rules.append(
            {
                "toolName": "run_shell_command",
                "commandPrefix": list(request.commands),
                "decision": "allow",
                "priority": 100,
            }
        )
    return "".join(
        "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
        for rule in rules
    )


class _Reader(Reader):
    def __init__(self) -> None:
        self._text = ""
        self._calls: dict[str, str] = {}

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"):
            case "init":
                yield Conversation(data["session_id"])
            case "message" if data["role"] == "assistant":
                self._text += data["content"]
            case "tool_use":
                yield Said(self._text)
                self._text = ""
                self._calls[data["tool_id"]] = common.describe_call(data["tool_name"], data.get("parameters"))
                yield ToolCall(self._calls[data["tool_id"]])
            case "tool_result" if data.get("error", {}).get("type") in ("policy_violation", "tool_not_registered"):
                yield Denied(self._calls[data["tool_id"]])
            case "result":
                stats = data["stats"]
                yield Said(self._text)
                yield Used(Usage(stats["input_tokens"], stats["cached"], stats["output_tokens"]), "run")
                yield Answered(self._text) if data["status"] == "success" else common.failure(data["error"]["message"])


class _Watcher:
    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for hook in terminal.hooks():
            yield Conversation(hook["session_id"])
            match hook["hook_event_name"]:
                case "Notification":
                    yield Asking(common.describe_call("to use", hook.get("details")), ["1"], ["Escape"])
                case "AfterAgent":
                    yield Answered(hook.get("prompt_response") or "")
                case _:
                    yield Working()

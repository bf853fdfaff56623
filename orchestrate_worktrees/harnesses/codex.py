"""Codex."""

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
    Throttled,
    ToolCall,
    Used,
    Watcher,
)

_SANDBOXES = {
    "read-only": "read-only",
    "edit": "workspace-write",
    "ask": "workspace-write",
    "full": "danger-full-access",
}


def headless(request: Request) -> tuple[Invocation, Reader]:
    resume = common.option("resume", request.resume)
    return Invocation(
        ["codex", "exec", "--json", "-c", "approval_policy=never", *_options(request), *resume, "-"]
    ), _Reader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    approvals = "on-request" if request.permissions in ("edit", "ask") else "never"
    notify = json.dumps(["sh", "-c", f'printf "%s\\n" "$1" >> "${common.HOOK_LOG}"', "sh"])
    resume = ["resume", request.resume] if request.resume else []
    argv = ["codex", *resume, "--no-daemon", "-a", approvals, "-c", f"notify={notify}", *_options(request)]
    return Invocation([*argv, "--", request.prompt]), _Watcher()


def _options(request: Request) -> list[str]:
    prompt = request.system_prompt and f"developer_instructions={json.dumps(request.system_prompt, ensure_ascii=False)}"
    return [
        "-s",
        _SANDBOXES[request.permissions],
        *common.option("-m", request.model),
        *common.option("-c", prompt),
        *request.arguments,
    ]


class _Reader(Reader):
    def __init__(self) -> None:
        self._last = ""

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"), data.get("item", {}).get("type"):
            case "thread.started", _:
                yield Conversation(data["thread_id"])
            case "item.completed", "agent_message":
                self._last = data["item"]["text"]
                yield Said(self._last)
            case "item.started", "command_execution":
                yield ToolCall(data["item"]["command"])
            case "item.completed", "file_change":
                yield ToolCall("edit " + ", ".join(change["path"] for change in data["item"]["changes"]))
            case "turn.completed", _:
                counts = data["usage"]
                yield Used(
                    Usage(counts["input_tokens"], counts["cached_input_tokens"], counts["output_tokens"]),
                    "conversation",
                )
                yield Answered(self._last)
            case "turn.failed", _:
                yield common.failure(data["error"]["message"])
            case "error", _:  # a notice of a retry
                error = common.failure(data["message"])
                yield error if error.kind == "authentication" else Throttled()

    def text(self, line: str) -> Iterator[Event]:
        if "rejected" in line:
            yield Denied(line[line.index("rejected") :])


class _Watcher:
    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for hook in terminal.hooks():
            yield Conversation(hook["thread-id"])
            yield Answered(hook.get("last-assistant-message") or "")
        if "Action Required" in terminal.title():
            yield Asking("for a permission", ["y"], ["Escape"])

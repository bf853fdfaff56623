"""opencode."""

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

_PLUGIN = f"""\
import {{ appendFileSync }} from "node:fs"
const wanted = /^(permission\\.|session\\.(idle|error|status)|message\\.part\\.updated)/
export const Orchestrate = async () => ({{
  event: async ({{ event }}) => {{
    if (wanted.test(event.type)) appendFileSync(process.env.{common.HOOK_LOG}, JSON.stringify(event) + "\\n")
  }},
}})
"""


def headless(request: Request) -> tuple[Invocation, Reader]:
    # Without --dir it believes $PWD.
    argv = [
        "opencode",
        "run",
        "--format",
        "json",
        "--dir",
        request.worktree,
        "--title",
        "orchestrate",
        *_options(request),
    ]
    return Invocation(argv, {"OPENCODE_PERMISSION": json.dumps(_permissions(request, "deny"))}), _Reader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    plugin, config = (
        f"{request.folder}/opencode-plugin.js",
        json.loads(request.env.get("OPENCODE_CONFIG_CONTENT") or "{}"),
    )
    config["plugin"] = [*config.get("plugin", []), f"file://{plugin}"]
    env = {
        "OPENCODE_PERMISSION": json.dumps(_permissions(request, "ask")),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
    }
    argv = ["opencode", request.worktree, *_options(request), "--prompt", request.prompt]
    return Invocation(argv, env, {plugin: _PLUGIN}), _Watcher()


def _options(request: Request) -> list[str]:
    return [*common.option("-m", request.model), *common.option("-s", request.resume), *request.arguments]


def _permissions(request: Request, otherwise: str) -> Json:
    outside = {"*": otherwise, f"{request.readable}/*": "allow"}
    if request.permissions == "full":
        return {"*": "allow", "external_directory": "allow"}
    if request.permissions == "read-only":
        return {"edit": "deny", "bash": "deny", "task": "deny", "webfetch": "deny", "external_directory": outside}
    commands = {command + rest: "allow" for command in request.commands for rest in ("", " *")}
    return {"bash": {"*": otherwise, **commands}, "external_directory": outside, "webfetch": otherwise}


class _Reader(Reader):
    def __init__(self) -> None:
        self._text = ""
        self._steps: list[Usage] = []

    def event(self, data: Json) -> Iterator[Event]:
        yield Conversation(data["sessionID"])
        part = data.get("part", {})
        match data.get("type"):
            case "text":
                self._text = part["text"]
                yield Said(self._text)
            case "tool_use":
                call = common.describe_call(part["tool"], part["state"].get("input"))
                yield ToolCall(call)
                if "rule" in part["state"].get("error", "") or part["tool"] == "invalid":
                    yield Denied(call)
            case "step_finish":
                tokens, cache = part["tokens"], part["tokens"]["cache"]
                given, made = tokens["input"] + cache["read"] + cache["write"], tokens["output"] + tokens["reasoning"]
                # It reports 0 for a model whose price it does not know.
                self._steps.append(Usage(given, cache["read"], made, part.get("cost") or None))
                yield Used(total(self._steps), "run")
                if part["reason"] == "stop":
                    yield Answered(self._text)
            case "error":
                details = data["error"].get("data", {})
                yield common.failure(details.get("message") or data["error"]["name"], details.get("statusCode"))


class _Watcher:
    def __init__(self) -> None:
        self._text = ""

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for hook in terminal.hooks():
            details = hook["properties"]
            match hook["type"]:
                case "permission.asked":
                    yield Asking(
                        common.describe_call(details["permission"], details.get("metadata")), ["Enter"], ["Escape"]
                    )
                case "permission.replied":
                    yield Working()
                case "message.part.updated" if details["part"]["type"] == "text":
                    self._text = details["part"]["text"]
                case "session.idle":
                    yield Conversation(details["sessionID"])
                    yield Answered(self._text)

"""opencode."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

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

_WRITING = ["edit", "write", "apply_patch"]
# By Claude Code's names. The first of each is also the name of the permission.
_TOOLS = {
    "Read": ["read"],
    "Grep": ["grep"],
    "Glob": ["glob"],
    "WebFetch": ["webfetch"],
    "WebSearch": ["websearch"],
    "Task": ["task"],
    "Write": _WRITING,
    "Edit": _WRITING,
    "MultiEdit": _WRITING,
    "Bash": ["bash"],
}
_HARMLESS = ("todowrite", "skill", "question", "invalid")
_DENIAL = re.compile(r"The user (rejected permission|has specified a rule)|This worker may not")
_SETTINGS_FILES = ("opencode.json", "opencode.jsonc")
_PLUGIN_NAME = "orchestrate-plugin.js"

# Settings alone cannot put our rules both before and after the user's, and an agent's own rules would beat them.
_PLUGIN = r"""
import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { relative, resolve } from "node:path"

const table = (rules) => (typeof rules === "string" ? { "*": rules } : { ...rules })

// The last rule that matches wins. The user's blanket "ask" is the question that the worker's level answers.
function ordered(first, rules) {
  const theirs = table(rules)
  delete theirs["**"]
  for (const name of ["*", "bash", "edit"]) {
    if (!(name in theirs) || ours.full) continue
    theirs[name] = table(theirs[name])
    if (theirs[name]["*"] === "ask") delete theirs[name]["*"]
  }
  return { ...first, ...theirs, ...ours.last }
}

// opencode would let any allowed command, or none at all, redirect into any file.
function redirects(command) {
  for (const allowed of ours.redirecting) command = `${command} `.replaceAll(`${allowed} `, " ")
  command = command.replace(/>&[12](?=[\s;&|]|$)|> ?\/dev\/null(?=[\s;&|]|$)/g, "")
  return command.includes(">") && !/^([^<>#$`'"\\]|'[^']*'|"[^"$`\\]*")*$/.test(command)
}

const subagents = new Set()

// In the shape of `opencode run --format json`, which prints only a part of this.
function report(type, sessionID, fields) {
  const subagent = subagents.has(sessionID)
  const line = JSON.stringify({ type, sessionID, subagent, ...fields }) + "\n"
  if (!ours.headless) appendFileSync(process.env.ORCHESTRATE_HOOK_LOG, line)
  else if (type === "retry" || (subagent && ["tool_use", "step_finish"].includes(type))) process.stdout.write(line)
}

function reportPart({ sessionID, type, ...part }) {
  if (type === "text" && part.time?.end) report("text", sessionID, { part })
  if (type === "step-finish") report("step_finish", sessionID, { part })
  if (type === "tool" && part.state.status === (part.tool === "invalid" ? "completed" : "error")) {
    const { input, error } = part.state
    report("tool_use", sessionID, { part: { tool: part.tool, state: { input, error } } })
  }
}

export const Orchestrate = async () => ({
  config: async (config) => {
    // By now it has added this line to the project's settings, which would count as the worker's change.
    for (const path of ours.withoutSchema)
      writeFileSync(path, readFileSync(path, "utf8").replace(/^\{\n  "\$schema": "[^"]*",/, "{"))
    const servers = ours.full ? [] : Object.keys(config.mcp ?? {})
    const mcp = Object.fromEntries(servers.map((name) => [`${name.replace(/[^\w-]/g, "_")}_* *`, "ask"]))
    config.permission = ordered({ ...mcp, ...ours.first }, config.permission)
    for (const agent of Object.values(config.agent ?? {})) agent.permission = ordered({}, agent.permission)
    config.instructions = [...(config.instructions ?? []), ...ours.instructions]
    // Or a refusal would end the run, with exit code 0 and no answer.
    if (ours.headless) config.experimental = { ...config.experimental, continue_loop_on_deny: true }
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    if (ours.tools && !ours.tools.includes(tool)) throw new Error(`This worker may not use ${tool}.`)
    if (ours.full) return
    // No rule allows the command `:`, so this makes opencode ask.
    if (tool === "bash" && redirects(args.command)) args.command = `: redirects; ${args.command}`
    for (const [, path] of (args.patchText ?? "").matchAll(/\*\*\* Move to:(.*)/g)) {
      if (relative(ours.worktree, resolve(ours.worktree, path.trim())).startsWith("../"))
        throw new Error("This worker may not move a file out of its worktree.")
    }
  },
  event: async ({ event: { type, properties: given } }) => {
    if (/^session\.(created|updated)$/.test(type) && given.info.parentID) subagents.add(given.info.id)
    if (type === "message.part.updated") reportPart(given.part)
    if (type === "session.status") report(given.status.type, given.sessionID)
    if (type === "session.error") {
      const { message, statusCode } = given.error.data ?? {}
      report("error", given.sessionID, { error: { name: given.error.name, data: { message, statusCode } } })
    }
    if (type === "question.asked") report("question", given.sessionID, { id: given.id, ...given.questions[0] })
    if (type === "permission.asked" && !ours.full) {
      const what = `${given.permission} ${given.metadata?.command ?? given.patterns.join(", ")}`
      report("permission", given.sessionID, { id: given.id, what })
    }
    if (/^(permission|question)\.(replied|rejected)$/.test(type))
      report("reply", given.sessionID, { id: given.requestID })
  },
})
"""

# With -s it ignores --prompt. The interface has to send it, or it could miss the first dialog.
_RESUME_PLUGIN = """
export default {
  id: "orchestrate-resume",
  tui: async ({ client }) => {
    // The workers that this one launches inherit its environment.
    if (!process.env.ORCHESTRATE_HOOK_LOG?.startsWith(`${folder}/`)) return
    const session = await client.session.get({ sessionID: message.sessionID })
    await client.session.promptAsync({ ...message, agent: session.data.agent })
  },
}
"""


def headless(request: Request) -> tuple[Invocation, Reader]:
    # Without --dir it believes $PWD, and without --title it asks the model for one.
    own = ["run", "--format", "json", "--dir", request.worktree, "--title", os.path.basename(request.worktree)]
    own += ["--print-logs", "--log-level", "ERROR"]  # or it may say no more than "Unexpected server error"
    return _invocation(request, own, is_headless=True), _Reader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    if not request.resume:
        return _invocation(request, [request.worktree, f"--prompt={request.prompt}"], is_headless=False), _Watcher()
    invocation = _invocation(request, [request.worktree], is_headless=False)
    message: Json = {"sessionID": request.resume, "parts": [{"type": "text", "text": request.prompt}]}
    if request.model:
        message["model"] = dict(zip(("providerID", "modelID"), request.model.split("/", 1), strict=False))
    plugin, config = f"{request.folder}/opencode-resume.js", f"{request.folder}/opencode-tui.json"
    invocation.files[plugin] = f"const [folder, message] = {json.dumps([request.folder, message])}\n{_RESUME_PLUGIN}"
    invocation.files[config] = json.dumps({"plugin": [plugin]})
    invocation.env["OPENCODE_TUI_CONFIG"] = config
    return invocation, _Watcher()


def _invocation(request: Request, own: list[str], is_headless: bool) -> Invocation:
    plugin, role = Path(request.folder, _PLUGIN_NAME), f"{request.folder}/role.md"
    project = [Path(request.worktree, folder, name) for folder in ("", ".opencode") for name in _SETTINGS_FILES]
    ours = {
        **_rules(request),
        "full": request.permissions == "full",
        "headless": is_headless,
        "instructions": [role] if request.system_prompt else [],
        "redirecting": [command for command in request.commands if ">" in command],
        "withoutSchema": [str(path) for path in project if path.is_file() and b'"$schema"' not in path.read_bytes()],
        "worktree": request.worktree,
    }
    files = {str(plugin): f"const ours = {json.dumps(ours)}\n{_PLUGIN}"}
    if request.system_prompt:
        files[role] = request.system_prompt

    # This may hold keys, so it stays in the environment. A parent worker's plugin is not ours to load.
    config = _settings_in(request, "OPENCODE_CONFIG_CONTENT")
    config["plugin"] = [*(entry for entry in config.get("plugin", []) if _PLUGIN_NAME not in str(entry)), str(plugin)]
    # The plugin lifts this rule, so if it does not load, no tool can be used.
    locked = _settings_in(request, "OPENCODE_PERMISSION") | {"**": "deny"}
    argv = [
        "opencode",
        *own,
        *(["--auto"] if request.permissions == "full" else []),
        *common.option("-m", request.model),
        *common.option("-s", request.resume),
        *request.arguments,
    ]
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_PERMISSION": json.dumps(locked)}
    return Invocation(argv, env, files)


def _settings_in(request: Request, variable: str) -> Json:
    text = request.env.get(variable) or "{}"
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):  # comments, trailing commas
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text, flags=re.DOTALL)
    if (settings := common.parse_line(text)) is None:
        raise OSError(f"{variable} is not a JSON object")
    return settings


def _rules(request: Request) -> Json:
    """The rules to put first and last, and the only tools to allow.

    "bash *" and "bash**" both match `bash`. Keys that the user's rules do not have keep their place in the order.
    """
    first: Json = {}
    last: Json = {}
    if request.permissions != "full":
        # It judges the end of `a && b > file` without its redirection.
        bare = {re.sub(r"\s+[\d&]?[<>].*", "", command): "allow" for command in request.commands}
        first = {
            "bash *": {"*": "ask", **bare, **{f"{command} *": "allow" for command in request.commands}},
            "edit *": dict.fromkeys((".git", ".opencode/*", *_SETTINGS_FILES), "ask"),
            "webfetch *": "ask",
            "websearch *": "ask",
        }
        last = {
            "external_directory**": {f"{request.readable}/*": "allow"},
            "edit**": {f"{os.path.relpath(request.readable, request.worktree)}/*": "deny"},
        }
    names = set(_TOOLS if request.tools is None else request.tools) & set(_TOOLS)
    if request.permissions == "read-only":
        names -= {"Write", "Edit", "MultiEdit", "Bash"}
    elif request.tools is None:
        return {"first": first, "last": last}
    tools = [tool for name in sorted(names) for tool in _TOOLS[name]]
    last |= {f"{group[0]}**": "deny" for group in _TOOLS.values() if group[0] not in tools}
    return {"first": first, "last": last, "tools": [*tools, *_HARMLESS]}


class _Reader(Reader):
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
                yield Throttled()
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
        return common.failure(message, details.get("statusCode"))

    def _call(self, tool: str, state: Json) -> Iterator[Event]:
        given = state.get("input", {})
        # A tool that a rule denies outright is not offered, and a call of it becomes one of `invalid`.
        is_hidden = tool == "invalid" and "unavailable tool" in given["error"]
        call = given["tool"] if tool == "invalid" else common.describe_call(tool, given)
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


class _Watcher:
    def __init__(self) -> None:
        self._reader = _Reader()
        self._dialogs: dict[str, Asking] = {}
        self._ending: Event = Answered("")
        self._has_started = self._is_busy = False

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for data in terminal.hooks():
            self._has_started = True
            yield from self._follow(data)
        if not self._has_started and "Connect a provider" in terminal.screen():
            yield Asking("to log in to a provider")

    def _follow(self, data: Json) -> Iterator[Event]:
        for event in self._reader.event(data):
            if not isinstance(event, Answered | Failed):
                yield event
            elif data.get("error", {}).get("name") != "MessageAbortedError":  # Esc
                self._ending = event
                if not self._is_busy:
                    yield event
        match data["type"]:
            case "permission":
                self._dialogs[data["id"]] = Asking(data["what"], ["Enter"], ["Escape"])
            case "question":
                self._dialogs[data["id"]] = Asking(data["question"], no=["Escape"])
            case "reply":
                self._dialogs.pop(data["id"], None)
            case "busy" if not data["subagent"]:
                if not self._is_busy:
                    self._is_busy, self._ending = True, Answered("")
            case "idle" if self._is_busy and not data["subagent"]:
                self._is_busy, self._dialogs = False, {}
                yield self._ending
        if self._is_busy and data["type"] in ("permission", "question", "reply", "busy"):
            yield next(iter(self._dialogs.values()), Working())

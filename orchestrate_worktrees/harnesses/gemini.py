"""Gemini CLI."""

import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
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
    Tail,
    Terminal,
    Throttled,
    ToolCall,
    Used,
    Watcher,
    Working,
)

_MODES = {"read-only": "default", "edit": "auto_edit", "ask": "auto_edit", "full": "yolo"}
_SHELL = "run_shell_command"
_WRITING = ["write_file", "replace"]
# By Claude Code's names.
_TOOLS = {
    "Read": ["read_file", "read_many_files"],
    "Grep": ["grep_search"],
    "Glob": ["glob", "list_directory"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["google_web_search"],
    "Task": ["invoke_agent"],
    "Write": _WRITING,
    "Edit": _WRITING,
    "MultiEdit": _WRITING,
    "Bash": [_SHELL],
}
_SYSTEM_FOLDER = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_REFUSAL = re.compile(r"denied by policy|not in workspace|^Tool \S+ not found|^Unauthorized tool call|User denied")
_NO_LOGIN = re.compile(r"^Please set an Auth method|^When using .*, you must specify|Manual authorization is required")
_LOGIN_DIALOG = re.compile(r"│.*(How would you like to authenticate|Enter Gemini API Key|Waiting for authentication)")


def headless(request: Request) -> tuple[Invocation, Reader]:
    transcript = _Transcript(request)
    return _invocation(request, transcript.id, ["-o", "stream-json"]), _Reader(transcript)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    # Hooks would need a settings file of the user's, of the project's, or owned by root.
    transcript = _Transcript(request)
    invocation = _invocation(request, transcript.id, [f"--prompt-interactive={request.prompt}"])
    # --skip-trust does not cover the coordination folder.
    trusted = invocation.env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] = f"{request.folder}/gemini-trusted.json"
    invocation.files[trusted] = json.dumps({request.readable: "TRUST_FOLDER"})
    return invocation, _Watcher(transcript)


def _invocation(request: Request, conversation: str, own: list[str]) -> Invocation:
    policy = f"{request.folder}/gemini-policy.toml"
    # It splits these options at commas, and would then run without our rules.
    if "," in policy + request.readable:
        raise OSError("it cannot take a path that holds a comma, as the repository's does")
    argv = [
        "gemini",
        *("--skip-trust", "--approval-mode", _MODES[request.permissions]),
        *(f"--policy={path}" for path in (policy, *_user_policies(request))),
        f"--include-directories={request.readable}",
        *("--resume" if request.resume else "--session-id", conversation),
        *common.option("-m", request.model),
        *request.arguments,
        *own,
    ]
    toml = "".join(
        "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
        for rule in _rules(request)
    )
    # --skip-trust comes too late for the project's settings. A read-only worker goes without: their hooks can write.
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "" if request.permissions == "read-only" else "true"}
    return Invocation(argv, env, {policy: toml})


def _home(request: Request) -> Path:
    return Path(request.env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _settings(request: Request) -> Iterator[Json]:
    system = request.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json"
    defaults = request.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or Path(system).with_name("system-defaults.json")
    project = [] if request.permissions == "read-only" else [f"{request.worktree}/.gemini/settings.json"]
    for file in (defaults, _home(request) / "settings.json", *project, system):
        with suppress(OSError):
            text = Path(file).read_text("utf-8", "replace")
            yield common.parse_line(_COMMENT.sub(r"\1", text)) or {}


def _user_policies(request: Request) -> list[str]:
    """What it would have loaded, had there been no --policy."""
    lists = [settings.get("policyPaths") for settings in _settings(request)]
    paths = [os.path.expandvars(str(path)) for given in lists if isinstance(given, list) for path in given]
    return paths or [str(_home(request) / "policies")]


def _rule(tools: str | list[str], decision: str, priority: int, **more: object) -> Json:
    return {"toolName": tools, "decision": decision, "priority": priority, **more}


def _rules(request: Request) -> Iterator[Json]:
    """Ours share a tier with the user's: a limit has the top priority, and a grant gives way to theirs."""
    names = set(_TOOLS if request.tools is None else request.tools) & set(_TOOLS)
    if request.permissions == "read-only":
        names -= {"Write", "Edit", "MultiEdit", "Bash"}
    kept = {tool for name in names for tool in _TOOLS[name]}
    # Leaving plan mode would switch a headless run to yolo.
    denied = ["enter_plan_mode", "exit_plan_mode", *sorted({t for tools in _TOOLS.values() for t in tools} - kept)]
    if request.permissions == "read-only" or request.tools is not None:
        denied += ["mcp_*", "discovered_tool_*"]
    yield _rule(denied, "deny", 999)
    if request.permissions in ("edit", "ask"):
        yield _rule("web_fetch", "ask_user", 0)
        yield from _command_rules(request)
        yield from _writing_rules(request)


def _command_rules(request: Request) -> Iterator[Json]:
    # One command in the setting tools.allowed denies all others, at priority 290.
    is_narrowed = any(re.search(r"'allowed': \[[^]]*(?i:shell)\w*\(", str(s.get("tools"))) for s in _settings(request))
    priority = 291 if is_narrowed else 1
    if request.commands:
        yield _rule(_SHELL, "allow", priority, commandPrefix=list(request.commands))
    # Only the plan's own redirections pass. It judges the whole line, and then each command without them.
    if bare := {re.sub(r"\s+[\d&]?[<>].*", "", command) for command in request.commands} - {*request.commands}:
        one = "|".join(map(_literal, [*request.commands, *sorted(bare)]))
        line = rf'({one})(( && | \|\| | \| |; )({one}))*"'
        yield _rule(_SHELL, "allow", priority + 1, commandRegex=line, allowRedirection=True)


def _writing_rules(request: Request) -> Iterator[Json]:
    """The coordination folder is in its workspace, to be read, and so could be written too."""
    # Its patterns cannot say "not in the worktree", and `replace` looks for a relative name all over the workspace.
    path = r'\x00"file_path":"'
    yield _rule(_WRITING, "ask_user", 0, argsPattern=f"{path}/")
    yield _rule("replace", "ask_user", 0, argsPattern=rf'{path}[^\x00]*((task|handoff|status)\.md|\.diff)"')
    yield _rule(_WRITING, "allow", 1, argsPattern=f"{path}{_literal(request.worktree)}/")
    yield _rule(_WRITING, "ask_user", 2, argsPattern=rf"{path}[^\x00]*(\.\./|%2[eEfF]|\\u0000)")


def _literal(text: str) -> str:
    """A pattern for this text inside a JSON string."""
    # In hex, because it takes even an escaped `*` in a group for a nested repetition, and drops the rule.
    encoded = json.dumps(text, ensure_ascii=False)[1:-1]
    return re.sub(r"[\\.+*?()|\[\]{}^$]", lambda found: rf"\x{ord(found[0]):02x}", encoded)


class _Transcript:
    """The CLI's own record of the conversation and its subagents, which it appends to as it goes."""

    def __init__(self, request: Request) -> None:
        self.id = request.resume or str(uuid.uuid4())
        self.messages: dict[str, Json] = {}  # of this run, subagents aside
        self._folder = _home(request) / "tmp"
        self._chats: Path | None = None
        self._tails: dict[Path, Tail] = {}
        self._usages: dict[str, Usage] = {}
        self._earlier = {message["id"] for _, message in self._read()}

    def _read(self) -> Iterator[tuple[bool, Json]]:
        """Each message that is new or has changed, and whether it is the main agent's."""
        name = f"session-*-{self.id[:8]}.jsonl"
        self._chats = self._chats or next((path.parent for path in self._folder.glob(f"*/chats/{name}")), None)
        for path in [*self._chats.glob(name), *self._chats.glob(f"{self.id}/*.jsonl")] if self._chats else ():
            with suppress(OSError):
                self._tails[path] = self._tails.get(path) or Tail(path)
                yield from ((path.parent == self._chats, row) for row in self._tails[path].rows() if "id" in row)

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
                if any(_REFUSAL.search(str(result.get("error"))) for result in results):
                    yield Denied(common.describe_call(call["name"], call["args"]))


class _Reader(Reader):
    def __init__(self, transcript: _Transcript) -> None:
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
                self._calls[data["tool_id"]] = common.describe_call(data["tool_name"], data.get("parameters"))
                yield ToolCall(self._calls[data["tool_id"]])
            case "tool_result" if _REFUSAL.search(data.get("error", {}).get("message", "")):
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
            yield common.failure(problem, self._status)
        elif data["status"] == "success" and self._text.strip():
            yield Answered(self._text)
        if (stats := data["stats"])["total_tokens"]:
            # Only the total includes thinking.
            made = max(stats["output_tokens"], stats["total_tokens"] - stats["input_tokens"])
            yield Used(Usage(stats["input_tokens"], stats["cached"], made), "run")

    def text(self, line: str) -> Iterator[Event]:
        if re.match(r"Attempt \d+ failed", line):
            yield Throttled()
        elif found := re.fullmatch(r"  status: (\d+),?", line):  # under a stack trace; the result does not have it
            self._status = int(found[1])
        elif _NO_LOGIN.search(line):
            yield Failed(line, "authentication")


class _Watcher:
    def __init__(self, transcript: _Transcript) -> None:
        self._transcript = transcript
        self._state: tuple[str, Event] | None = None
        self._title = ""

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        # In this order, as the transcript is written before the pane shows that a turn has ended.
        title, screen = terminal.title(), terminal.screen()
        yield from self._transcript.events()
        prompt, replies = self._turn()
        event = self._dialog(title, screen, replies) or _progress(title, screen, replies)
        self._title = title
        if (prompt, event) != self._state:
            self._state = prompt, event
            if not isinstance(event, Asking):
                yield Working()
            yield event

    def _turn(self) -> tuple[str, list[Json]]:
        """The id of the last prompt or tool result, and what has followed it."""
        messages = list(self._transcript.messages.values())
        for index in reversed(range(len(messages))):
            if messages[index]["type"] == "user" and "<session_context>" not in str(messages[index]["content"])[:40]:
                return messages[index]["id"], messages[index + 1 :]
        return "", []

    def _dialog(self, title: str, screen: str, replies: list[Json]) -> Asking | None:
        """The title shows only some dialogs, and a user can turn it off."""
        if re.search(r"^\W*│ [● ] +1\. Allow once", screen, re.M):
            calls = [call for reply in replies for call in reply.get("toolCalls", ()) if "result" not in call]
            if len(calls) == 1 and calls[0]["name"] != "invoke_agent":
                return Asking(common.describe_call(calls[0]["name"], calls[0]["args"]), ["1"], ["Escape"])
            return Asking((re.findall(r"│ \? +(.*?) *│", screen) or ["to use a tool"])[-1], ["1"], ["Escape"])
        if not replies and _LOGIN_DIALOG.search(screen):
            return Asking("to log in")
        # The title changes a moment before the dialog is drawn.
        if re.search(r"^\W*│ +● +\d+\. ", screen, re.M) or ("Action Required" in title and title == self._title):
            return Asking("a question in its pane")
        return None


def _progress(title: str, screen: str, replies: list[Json]) -> Event:
    if title.startswith(("✦", "⏲", "✋")) or re.search(r"\(esc to cancel, \d", screen) or not replies:
        return Throttled() if re.search(r"\(Attempt \d+/\d+\) \(esc", screen) else Working()
    if errors := [reply["content"] for reply in replies if reply["type"] == "error"]:
        return common.failure(errors[-1])
    answers = [reply for reply in replies if reply["type"] == "gemini" and isinstance(reply["content"], str)]
    return Answered(answers[-1]["content"] if answers and not answers[-1].get("toolCalls") else "")

"""Claude Code."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import (
    Answered,
    Asking,
    Conversation,
    Denied,
    Event,
    Failed,
    Idle,
    Invocation,
    Json,
    Reader,
    Request,
    Said,
    Tail,
    Terminal,
    ToolCall,
    Used,
    Watcher,
    Working,
)

_MODES = {"read-only": "dontAsk", "edit": "acceptEdits", "ask": "acceptEdits", "full": "bypassPermissions"}
_READING_TOOLS = ("Read", "Grep", "Glob")
_HOOKS = ("UserPromptSubmit", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop", "StopFailure")
_CHOICES = ("AskUserQuestion", "ExitPlanMode")  # dialogs whose first option is not a plain yes
_SET_UP = ("login method", "text style", "use this api key", "enter to continue")
_HOOK_PATIENCE = 2  # seconds for a hook to say what an open dialog asks
_A_WEEK = 7 * 24 * 3600


def headless(request: Request) -> tuple[Invocation, Reader]:
    asks = common.hooks_for(["PermissionRequest"], request.ask_command, timeout=_A_WEEK)
    own = ["-p", "--output-format", "stream-json", "--verbose", *common.option("--max-budget-usd", request.budget)]
    return _invocation(request, {"hooks": asks} if request.permissions == "ask" else {}, own, []), _Reader(request)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    # Only a status line is told the cost. The user's own, which ours displaces, still draws it.
    theirs = _load(_home(request) / "settings.json").get("statusLine") or {}
    draw = theirs.get("command") or ":"
    command = f'_in=$(cat); printf %s "$_in" | {common.LOG_HOOK}; printf %s "$_in" | (\n{draw}\n)'
    settings = {"hooks": common.hooks_for(_HOOKS), "statusLine": {**theirs, "type": "command", "command": command}}
    return _invocation(request, settings, [], ["--", request.prompt]), _Watcher(request)


def decision(allowed: bool) -> Json:
    """What the hook behind `Request.ask_command` prints."""
    verdict = {"behavior": "allow"} if allowed else {"behavior": "deny", "message": "The operator denied this."}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": verdict}}


def _invocation(request: Request, settings: Json, first: list[str], last: list[str]) -> Invocation:
    tools, commands = request.tools, request.commands
    if request.permissions == "read-only":
        tools, commands = [tool for tool in _READING_TOOLS if tools is None or tool in tools], ()
    allowed = [
        f"Read(/{as_pattern(request.readable)}/**)",
        *(f"Bash({command}{rest})" for command in commands for rest in ("", " *")),
    ]
    # EnterWorktree would move its work into the user's checkout, unasked and out of our sight.
    settings = {"permissions": {"allow": allowed, "deny": ["EnterWorktree"]}, **settings}
    arguments, theirs = _split_settings(request.arguments)
    path = f"{request.folder}/claude-settings.json"
    argv = [
        "claude",
        *first,
        *common.option("--tools", None if tools is None else ",".join(tools)),
        *(["--strict-mcp-config"] if request.permissions == "read-only" else []),
        *("--settings", path, "--permission-mode", _MODES[request.permissions]),
        *common.option("--model", request.model),
        *common.option("--append-system-prompt", request.system_prompt),
        *common.option("--resume", request.resume),
        *arguments,
        *last,
    ]
    return Invocation(argv, files={path: json.dumps(_merged(theirs, settings))})


def _split_settings(arguments: Sequence[str]) -> tuple[list[str], Json]:
    """Take the plan's own --settings out, because only the last one counts."""
    rest: list[str] = []
    settings: Json = {}
    for argument in (words := iter(arguments)):
        name, equals, value = argument.partition("=")
        if name == "--settings":
            value = value if equals else next(words, "")
            parsed = common.parse_line(value if value.lstrip().startswith("{") else Path(value).read_text("utf-8"))
            if parsed is None:
                raise OSError(f"the --settings in harnessArgs are not a JSON object: {value}")
            settings = parsed
        else:
            rest.append(argument)
    return rest, settings


def _merged(theirs: Any, ours: Any) -> Any:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return theirs + ours if isinstance(theirs, list) and isinstance(ours, list) else ours


def _home(request: Request) -> Path:
    return Path(request.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _load(path: Path) -> Json:
    with suppress(OSError):
        return common.parse_line(path.read_text("utf-8", "replace")) or {}
    return {}


class _Transcript:
    """Only this has final token counts before the run ends, and what a person refused in a dialog."""

    def __init__(self, home: Path, conversation: str) -> None:
        self.conversation, self._home = conversation, home
        self._main: Path | None = None
        self._tails: dict[Path, Tail] = {}
        self._messages: dict[str, Usage] = {}  # each block of a message repeats its usage
        self._calls: dict[str, str] = {}

    def poll(self) -> Iterator[Event]:
        self._main = self._main or next(self._home.glob(f"projects/*/{self.conversation}.jsonl"), None)
        if self._main is None:
            return
        changed = False
        for path in (self._main, *self._main.with_suffix("").glob("subagents/*.jsonl")):
            if path not in self._tails:
                self._tails[path] = Tail(path)
            for row in self._tails[path].rows():
                if row.get("type") == "assistant":
                    self._messages[row["message"]["id"]], changed = _usage(row["message"]["usage"]), True
                    calls = (block for block in row["message"]["content"] if block["type"] == "tool_use")
                    self._calls |= {call["id"]: common.describe_call(call["name"], call["input"]) for call in calls}
                elif row.get("toolDenialKind"):
                    yield Denied(self._calls[row["message"]["content"][0]["tool_use_id"]])
        if changed:
            yield Used(total(self._messages.values()), "conversation")


def _usage(counts: Json) -> Usage:
    cached = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(counts["input_tokens"] + written + cached, cached, counts["output_tokens"])


class _Reader(Reader):
    def __init__(self, request: Request) -> None:
        self._home = _home(request)
        self._transcript: _Transcript | None = None
        self._calls: dict[str, str] = {}

    def event(self, data: Json) -> Iterator[Event]:
        match data.get("type"), data.get("subtype"):
            case "system", "init":
                self._transcript = _Transcript(self._home, data["session_id"])
                yield Conversation(data["session_id"])
            case "system", "permission_denied":
                yield Denied(self._calls.get(data.get("tool_use_id", "")) or data["tool_name"])
            case "system", "api_retry":
                error = common.failure(f"API error: {data.get('error')}", data.get("error_status"))
                # Its first retry may come with a renewed login.
                if error.kind != "authentication" or data["attempt"] > 1:
                    yield common.retrying(error)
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
                self._calls[block["id"]] = common.describe_call(block["name"], block["input"])
                yield ToolCall(self._calls[block["id"]])
            case "tool_result" if block.get("is_error") and "No such tool available" in str(block["content"])[:80]:
                yield Denied(self._calls[block["tool_use_id"]])

    def poll(self) -> Iterator[Event]:
        yield from self._transcript.poll() if self._transcript else ()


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
    """No hook fires when a dialog closes or Esc is pressed, so this also reads the CLI's record of its own state."""

    def __init__(self, request: Request) -> None:
        self._home, self._began = _home(request), time.time()
        self._transcript: _Transcript | None = None  # from the first prompt on
        self._state_file: Path | None = None
        self._setting_up = False
        self._in_turn = False
        self._requests: list[Json] = []  # for permission, oldest first
        self._shown: tuple[Json, object] | None = None  # the one in the open dialog, and since when

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        # The state goes first, because the hooks that are read after it may be newer.
        if "status" in (state := self._state()):
            yield from self._follow(state)
        for hook in terminal.hooks():
            if "hook_event_name" in hook:
                yield from self._hook(hook)
            elif self._transcript and hook["session_id"] == self._transcript.conversation:
                yield Used(Usage(cost=hook["cost"]["total_cost_usd"] or None), "conversation")
        yield from self._transcript.poll() if self._transcript else [self._at_start(terminal.screen())]

    def _state(self) -> Json:
        if self._transcript and not self._state_file:
            for path in self._home.glob("sessions/*.json"):
                state = _load(path)
                # A killed run of the same conversation leaves its file behind.
                if state.get("sessionId") == self._transcript.conversation and state["startedAt"] >= self._began * 1000:
                    self._state_file = path
        return _load(self._state_file) if self._state_file else {}

    def _follow(self, state: Json) -> Iterator[Event]:
        status, since = state["status"], state["statusUpdatedAt"]
        if self._shown and self._shown[1] != since:
            answered, self._shown = self._shown[0], None
            self._requests = [request for request in self._requests if request is not answered]
        if status == "busy":
            yield from [Working()] if self._in_turn else ()
        elif status != "waiting":
            self._requests.clear()
            yield Idle()
        elif self._requests:
            self._shown = self._requests[0], since
            yield _asking(self._requests[0])
        elif not self._in_turn or time.time() > since / 1000 + _HOOK_PATIENCE:
            yield Asking("for input in its pane", no=["Escape"])

    def _hook(self, hook: Json) -> Iterator[Event]:
        name, conversation = hook["hook_event_name"], hook["session_id"]
        if not self._transcript or self._transcript.conversation != conversation:
            self._transcript = _Transcript(self._home, conversation)
            yield Conversation(conversation)
        self._in_turn = name not in ("Stop", "StopFailure")
        match name:
            case "UserPromptSubmit":
                self._requests.clear()
                yield Working()
            case "PermissionRequest":
                self._requests.append(hook)
                # The hook can come before the dialog does.
                if self._state().get("status", "waiting") == "waiting":
                    yield _asking(self._requests[0])
            case "Stop":
                yield Answered(hook.get("last_assistant_message") or "")
            case "StopFailure":
                yield common.failure(hook.get("last_assistant_message") or str(hook.get("error")))
            case _:
                self._requests = [request for request in self._requests if request["tool_input"] != hook["tool_input"]]
                yield from () if self._requests else [Working()]

    def _at_start(self, screen: str) -> Event:
        words = common.words_on(screen)
        if "trust this" in words and "no, exit" in words:
            self._setting_up = False
            return Asking("whether to trust the repository", ["Down", "Enter"], ["Escape"])
        # Logging in takes several screens.
        self._setting_up = self._setting_up or any(phrase in words for phrase in _SET_UP)
        if self._setting_up:
            return Asking("you to finish its set-up and log in")
        return Asking("a question before it starts") if "enter to confirm" in words else Working()


def _asking(request: Json) -> Asking:
    tool, given = request["tool_name"], request["tool_input"]
    questions = " ".join(entry["question"] for entry in given["questions"]) if tool == "AskUserQuestion" else ""
    return Asking(questions or common.describe_call(tool, given), [] if tool in _CHOICES else ["1"], ["Escape"])

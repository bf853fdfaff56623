"""Codex."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import (
    Answered,
    Asking,
    Conversation,
    Denied,
    Event,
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

_SANDBOXES = {
    "read-only": "read-only",
    "edit": "workspace-write",
    "ask": "workspace-write",
    "full": "danger-full-access",
}
_APPROVABLE = ("exec", "exec_command", "apply_patch")  # tools whose dialog is a yes or a no
_REJECTED = re.compile(r"^(patch rejected|approval policy is \w+; reject|aborted by user)", re.MULTILINE)
_BLOCKED = re.compile(r'(exited with code |"exit_code":)[1-9].*(Read-only file system|Operation not permitted)', re.S)


def headless(request: Request) -> tuple[Invocation, Reader]:
    argv = ["codex", "exec", "--json", "-c", "approval_policy=never", *_options(request)]
    return Invocation([*argv, *common.option("resume", request.resume), "-"]), _Reader(request)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    approvals = "on-request" if request.permissions in ("edit", "ask") else "never"
    # The title is the only sign of a dialog, and the user may have turned it off.
    own = ["--no-daemon", "-a", approvals, "-c", 'tui.terminal_title=["activity","project"]']
    argv = ["codex", *common.option("resume", request.resume), *own, *_options(request), "--", request.prompt]
    return Invocation(argv), _Watcher(request)


def _options(request: Request) -> list[str]:
    prompt = request.system_prompt and f"developer_instructions={json.dumps(request.system_prompt, ensure_ascii=False)}"
    return [
        *("-s", _SANDBOXES[request.permissions]),
        *common.option("-m", request.model),
        *common.option("-c", prompt or None),
        *request.arguments,
    ]


def _usage(counts: Json) -> Used:
    return Used(Usage(counts["input_tokens"], counts["cached_input_tokens"], counts["output_tokens"]), "conversation")


class _Transcript:
    """The record that Codex keeps in the worktree's name. Only this has live usage, and what its sandbox blocked."""

    def __init__(self, request: Request, source: str) -> None:
        self._folder = Path(request.env.get("CODEX_HOME") or Path.home() / ".codex") / "sessions"
        self._mark = os.path.realpath(request.worktree), source
        self._known = self._recent()
        self._tail: Tail | None = None
        self.calls: dict[str, Json] = {}  # those that have no output yet
        if request.resume and (path := next(self._folder.glob(f"*/*/*/*{request.resume}.jsonl"), None)):
            self._tail = Tail(path, from_end=True)

    def _recent(self) -> set[Path]:
        days = (date.today() + timedelta(offset) for offset in (-1, 0, 1))
        return {path for day in days for path in self._folder.glob(f"{day:%Y/%m/%d}/*.jsonl")}

    def rows(self) -> Iterator[Json]:
        for row in self._tail.rows() if self._tail else ():
            yield row.get("payload") or {}
        for path in sorted(self._recent() - self._known):
            tail = Tail(path)
            if first := next(tail.rows(), None):
                self._known.add(path)
                meta = first["payload"]
                if (os.path.realpath(meta["cwd"]), meta["source"]) == self._mark:
                    self._tail = tail
                    yield {"type": "opened", "id": meta["id"]}
                    yield from self.rows()
                    return

    def events(self, row: Json) -> Iterator[Event]:
        match row.get("type"):
            case "opened":
                yield Conversation(row["id"])
            case "token_count" if row["info"]:
                yield _usage(row["info"]["total_token_usage"])
            case "function_call" | "custom_tool_call":
                self.calls[row["call_id"]] = row
            case "function_call_output" | "custom_tool_call_output":
                call, output = self.calls.pop(row["call_id"], None), row["output"]
                text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
                if call and (_REJECTED.search(text[:200]) or _BLOCKED.search(text)):
                    yield Denied(_describe(call))


def _describe(call: Json) -> str:
    given = call.get("input") or call.get("arguments") or ""
    # A call may be a script that runs several commands and patches.
    commands = [json.loads(text, strict=False) for text in re.findall(r'\bcmd"?: ?("(?:\\["\\nt]|[^"\\])*")', given)]
    paths = re.findall(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\n|\\n)", given)
    return "; ".join([*commands, *(f"edit {path}" for path in paths)])[:500] or f"{call['name']} {given}"[:500]


class _Reader(Reader):
    def __init__(self, request: Request) -> None:
        self._transcript = _Transcript(request, "exec")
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
                yield _usage(data["usage"])
            case "turn.failed", _:
                yield common.failure(data["error"]["message"])
            case "error", _:
                yield common.retrying(
                    common.failure(re.sub(r"^Reconnecting\.\.\. \d+/\d+ \((.*)\)$", r"\1", data["message"]))
                )

    def poll(self) -> Iterator[Event]:
        for row in self._transcript.rows():
            yield from self._transcript.events(row)


class _Watcher:
    """Hooks would have the user review them, which changes their settings. The transcript tells as much."""

    def __init__(self, request: Request) -> None:
        self._transcript = _Transcript(request, "cli")
        self._started = self._in_turn = self._logging_in = False

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        asks = self._in_turn and re.match(r"\[ . \] Action Required", terminal.title())
        for row in self._transcript.rows():
            yield from self._transcript.events(row)
            match row.get("type"):
                case "task_started":
                    self._started = self._in_turn = True
                    self._transcript.calls.clear()
                    yield Working()
                case "task_complete":
                    self._in_turn = False
                    error = row.get("error")
                    yield common.failure(error["message"]) if error else Answered(row["last_agent_message"] or "")
                case "turn_aborted":
                    self._in_turn = False
                    yield Idle()
        if self._in_turn:
            yield self._asking() if asks else Working()
        elif not self._started:
            yield self._at_start(terminal.screen())

    def _asking(self) -> Asking:
        calls = self._transcript.calls.values()
        yes = ["y"] if all(call["name"] in _APPROVABLE for call in calls) else []
        return Asking("; ".join(map(_describe, calls)) or "for a permission", yes, ["Escape"])

    def _at_start(self, screen: str) -> Event:
        words = common.words_on(screen)
        if "trust and continue" in words:
            self._logging_in = False
            return Asking("whether to trust the repository", ["Enter"], ["C-c"])
        # Logging in takes several screens.
        self._logging_in = self._logging_in or "sign in with chatgpt" in words
        if self._logging_in:
            return Asking("you to log in")
        return Asking("a question before it starts") if re.search(r"enter (to )?con\w+.{0,40}$", words) else Working()

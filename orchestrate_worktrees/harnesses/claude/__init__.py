"""Claude Code: its command line and settings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.claude.output import OutputReader
from orchestrate_worktrees.harnesses.claude.pane import PaneWatcher
from orchestrate_worktrees.harnesses.claude.records import home_folder, read_object
from orchestrate_worktrees.harnesses.common import Invocation, Reader, Request, Watcher
from orchestrate_worktrees.harnesses.json_lines import Json, parse_line

_MODES = {"read-only": "dontAsk", "edit": "acceptEdits", "ask": "acceptEdits", "full": "bypassPermissions"}
_READING_TOOLS = ("Read", "Grep", "Glob")
_HOOKS = ("UserPromptSubmit", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop", "StopFailure")
_A_WEEK = 7 * 24 * 3600
# Appends a hook's JSON to the file that `Terminal.hooks` reads, in one write.
_LOG_HOOK = f'printf "%s\\n" "$(tr -d "\\n")" >> "${common.HOOK_LOG}"'


def headless(request: Request) -> tuple[Invocation, Reader]:
    asks = _hooks_for(["PermissionRequest"], request.ask_command, timeout=_A_WEEK)
    own = ["-p", "--output-format", "stream-json", "--verbose", *common.option("--max-budget-usd", request.budget)]
    return _invocation(request, {"hooks": asks} if request.permissions == "ask" else {}, own, []), OutputReader(request)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    # Only a status line is told the cost. The user's own, which ours displaces, still draws it.
    theirs = read_object(home_folder(request) / "settings.json").get("statusLine") or {}
    draw = theirs.get("command") or ":"
    command = f'_in=$(cat); printf %s "$_in" | {_LOG_HOOK}; printf %s "$_in" | (\n{draw}\n)'
    settings = {"hooks": _hooks_for(_HOOKS), "statusLine": {**theirs, "type": "command", "command": command}}
    return _invocation(request, settings, [], ["--", request.prompt]), PaneWatcher(request)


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
            parsed = parse_line(value if value.lstrip().startswith("{") else Path(value).read_text("utf-8"))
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


def _hooks_for(names: Sequence[str], command: str = _LOG_HOOK, **options: Any) -> Json:
    return {name: [{"hooks": [{"type": "command", "command": command, **options}]}] for name in names}

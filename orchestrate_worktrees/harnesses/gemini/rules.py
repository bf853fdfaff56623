"""Gemini CLI's permission rules: ours, and those that the user's settings add."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core import jsonc
from orchestrate_worktrees.harnesses import permissions
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.harnesses.gemini.records import home_folder
from orchestrate_worktrees.harnesses.json_lines import Json, parse_line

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


def as_toml(request: Request) -> str:
    return "".join(
        "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
        for rule in _rules(request)
    )


def user_policies(request: Request) -> list[str]:
    """What it would have loaded, had there been no --policy."""
    lists = [settings.get("policyPaths") for settings in _settings(request)]
    paths = [os.path.expandvars(str(path)) for given in lists if isinstance(given, list) for path in given]
    return paths or [str(home_folder(request) / "policies")]


def _settings(request: Request) -> Iterator[Json]:
    system = request.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json"
    defaults = request.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or Path(system).with_name("system-defaults.json")
    project = [] if request.permissions == "read-only" else [f"{request.worktree}/.gemini/settings.json"]
    for file in (defaults, home_folder(request) / "settings.json", *project, system):
        with suppress(OSError):
            text = Path(file).read_text("utf-8", "replace")
            yield parse_line(jsonc.without_comments(text)) or {}


def _rule(tools: str | list[str], decision: str, priority: int, **more: object) -> Json:
    return {"toolName": tools, "decision": decision, "priority": priority, **more}


def _rules(request: Request) -> Iterator[Json]:
    """Ours share a tier with the user's: a limit has the top priority, and a grant gives way to theirs."""
    kept = set(permissions.allowed_tools(request, _TOOLS))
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
    if bare := set(map(permissions.without_redirection, request.commands)) - {*request.commands}:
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

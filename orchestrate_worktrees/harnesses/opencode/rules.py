"""opencode's permission rules, which our plugin puts around the user's."""

import os

from orchestrate_worktrees.harnesses import permissions
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.harnesses.json_lines import Json

SETTINGS_FILES = ("opencode.json", "opencode.jsonc")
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


def rules_for(request: Request) -> Json:
    """The rules to put first and last, and the only tools to allow.

    "bash *" and "bash**" both match `bash`. Keys that the user's rules do not have keep their place in the order.
    """
    first: Json = {}
    last: Json = {}
    if request.permissions != "full":
        # It judges the end of `a && b > file` without its redirection.
        bare = {permissions.without_redirection(command): "allow" for command in request.commands}
        first = {
            "bash *": {"*": "ask", **bare, **{f"{command} *": "allow" for command in request.commands}},
            "edit *": dict.fromkeys((".git", ".opencode/*", *SETTINGS_FILES), "ask"),
            "webfetch *": "ask",
            "websearch *": "ask",
        }
        last = {
            "external_directory**": {f"{request.readable}/*": "allow"},
            "edit**": {f"{os.path.relpath(request.readable, request.worktree)}/*": "deny"},
        }
    if request.permissions != "read-only" and request.tools is None:
        return {"first": first, "last": last}
    tools = permissions.allowed_tools(request, _TOOLS)
    last |= {f"{group[0]}**": "deny" for group in _TOOLS.values() if group[0] not in tools}
    return {"first": first, "last": last, "tools": [*tools, *_HARMLESS]}

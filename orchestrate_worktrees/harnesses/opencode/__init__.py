"""opencode: its command line, settings and plugins."""

import json
import os
from pathlib import Path

from orchestrate_worktrees.core import jsonc
from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import Invocation, Reader, Request, Watcher
from orchestrate_worktrees.harnesses.json_lines import Json, parse_line
from orchestrate_worktrees.harnesses.opencode.output import OutputReader
from orchestrate_worktrees.harnesses.opencode.pane import PaneWatcher
from orchestrate_worktrees.harnesses.opencode.rules import SETTINGS_FILES, rules_for

_PLUGIN_NAME = "orchestrate-plugin.js"


def headless(request: Request) -> tuple[Invocation, Reader]:
    # Without --dir it believes $PWD, and without --title it asks the model for one.
    own = ["run", "--format", "json", "--dir", request.worktree, "--title", os.path.basename(request.worktree)]
    own += ["--print-logs", "--log-level", "ERROR"]  # or it may say no more than "Unexpected server error"
    return _invocation(request, own, is_headless=True), OutputReader()


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    if not request.resume:
        return _invocation(request, [request.worktree, f"--prompt={request.prompt}"], is_headless=False), PaneWatcher()
    invocation = _invocation(request, [request.worktree], is_headless=False)
    message: Json = {"sessionID": request.resume, "parts": [{"type": "text", "text": request.prompt}]}
    if request.model:
        message["model"] = dict(zip(("providerID", "modelID"), request.model.split("/", 1), strict=False))
    plugin, config = f"{request.folder}/opencode-resume.js", f"{request.folder}/opencode-tui.json"
    invocation.files[plugin] = _script("resume.js", "[folder, message]", [request.folder, message])
    invocation.files[config] = json.dumps({"plugin": [plugin]})
    invocation.env["OPENCODE_TUI_CONFIG"] = config
    return invocation, PaneWatcher()


def _invocation(request: Request, own: list[str], is_headless: bool) -> Invocation:
    plugin, role = Path(request.folder, _PLUGIN_NAME), f"{request.folder}/role.md"
    project = [Path(request.worktree, folder, name) for folder in ("", ".opencode") for name in SETTINGS_FILES]
    ours = {
        **rules_for(request),
        "full": request.permissions == "full",
        "headless": is_headless,
        "instructions": [role] if request.system_prompt else [],
        "redirecting": [command for command in request.commands if ">" in command],
        "withoutSchema": [str(path) for path in project if path.is_file() and b'"$schema"' not in path.read_bytes()],
        "worktree": request.worktree,
    }
    files = {str(plugin): _script("plugin.js", "ours", ours)}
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
    if (settings := parse_line(jsonc.to_json(request.env.get(variable) or "{}"))) is None:
        raise OSError(f"{variable} is not a JSON object")
    return settings


def _script(name: str, binding: str, value: object) -> str:
    return f"const {binding} = {json.dumps(value)}\n{Path(__file__).with_name(name).read_text('utf-8')}"

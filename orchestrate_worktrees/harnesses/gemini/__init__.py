"""Gemini CLI: its command line."""

import json

from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.common import Invocation, Reader, Request, Watcher
from orchestrate_worktrees.harnesses.gemini import rules
from orchestrate_worktrees.harnesses.gemini.output import OutputReader
from orchestrate_worktrees.harnesses.gemini.pane import PaneWatcher
from orchestrate_worktrees.harnesses.gemini.records import Transcript

_MODES = {"read-only": "default", "edit": "auto_edit", "ask": "auto_edit", "full": "yolo"}


def headless(request: Request) -> tuple[Invocation, Reader]:
    transcript = Transcript(request)
    return _invocation(request, transcript.id, ["-o", "stream-json"]), OutputReader(transcript)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    # Hooks would need a settings file of the user's, of the project's, or owned by root.
    transcript = Transcript(request)
    # It would send a first prompt before it has loaded the conversation that it resumes, so then we type that.
    first = [] if request.resume else [f"--prompt-interactive={request.prompt}"]
    invocation = _invocation(request, transcript.id, first)
    # --skip-trust does not cover the coordination folder.
    trusted = invocation.env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] = f"{request.folder}/gemini-trusted.json"
    invocation.files[trusted] = json.dumps({request.readable: "TRUST_FOLDER"})
    return invocation, PaneWatcher(transcript, request.prompt if request.resume else None)


def _invocation(request: Request, conversation: str, own: list[str]) -> Invocation:
    policy = f"{request.folder}/gemini-policy.toml"
    # It splits these options at commas, and would then run without our rules.
    if "," in policy + request.readable:
        raise OSError("it cannot take a path that holds a comma, as the repository's does")
    argv = [
        "gemini",
        *("--skip-trust", "--approval-mode", _MODES[request.permissions]),
        *(f"--policy={path}" for path in (policy, *rules.user_policies(request))),
        f"--include-directories={request.readable}",
        *("--resume" if request.resume else "--session-id", conversation),
        *common.option("-m", request.model),
        *request.arguments,
        *own,
    ]
    # --skip-trust comes too late for the project's settings. A read-only worker goes without: their hooks can write.
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "" if request.permissions == "read-only" else "true"}
    return Invocation(argv, env, {policy: rules.as_toml(request)})

"""Codex: its command line."""

import json

from orchestrate_worktrees.harnesses import common
from orchestrate_worktrees.harnesses.codex.output import OutputReader
from orchestrate_worktrees.harnesses.codex.pane import PaneWatcher
from orchestrate_worktrees.harnesses.common import Invocation, Reader, Request, Watcher

_SANDBOXES = {
    "read-only": "read-only",
    "edit": "workspace-write",
    "ask": "workspace-write",
    "full": "danger-full-access",
}


def headless(request: Request) -> tuple[Invocation, Reader]:
    argv = ["codex", "exec", "--json", "-c", "approval_policy=never", *_options(request)]
    return Invocation([*argv, *common.option("resume", request.resume), "-"]), OutputReader(request)


def interactive(request: Request) -> tuple[Invocation, Watcher]:
    approvals = "on-request" if request.permissions in ("edit", "ask") else "never"
    # The title is the only sign of a dialog, and the user may have turned it off.
    own = ["--no-daemon", "-a", approvals, "-c", 'tui.terminal_title=["activity","project"]']
    argv = ["codex", *common.option("resume", request.resume), *own, *_options(request), "--", request.prompt]
    return Invocation(argv), PaneWatcher(request)


def _options(request: Request) -> list[str]:
    prompt = request.system_prompt and f"developer_instructions={json.dumps(request.system_prompt, ensure_ascii=False)}"
    return [
        *("-s", _SANDBOXES[request.permissions]),
        *common.option("-m", request.model),
        *common.option("-c", prompt or None),
        *request.arguments,
    ]

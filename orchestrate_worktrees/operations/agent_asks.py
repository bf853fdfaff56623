"""Hold a headless agent's permission request until a person answers it."""

import json
import os
from pathlib import Path

from orchestrate_worktrees.core.text import one_line
from orchestrate_worktrees.harnesses import claude
from orchestrate_worktrees.harnesses.events import describe_call
from orchestrate_worktrees.system import files, processes
from orchestrate_worktrees.system.store import Store


def ask(store: Store, slug: str, payload: str) -> str:
    """The body of Claude Code's permission hook: its payload in, its decision out."""
    request = json.loads(payload)
    question = Path(store.launch_folder(slug, store.record(slug).launch), f"{os.getpid()}.ask")
    answer = question.with_suffix(".answer")
    files.write(
        question, f"Claude Code asks: {one_line(describe_call(request['tool_name'], request.get('tool_input')))}"
    )
    try:
        processes.wake(store.supervisor_pid)
        files.wait_until(answer.exists, float("inf"))
        return json.dumps(claude.decision(files.read(answer) == "yes"))
    finally:
        question.unlink()
        answer.unlink(missing_ok=True)
        processes.wake(store.supervisor_pid)

"""What an interactive agent's hooks report."""

import json
from contextlib import suppress

from orchestrate_worktrees.harnesses.events import Asking
from orchestrate_worktrees.harnesses.opencode.pane import PaneWatcher
from orchestrate_worktrees.operations.agent_terminal import PaneTerminal


def test_a_hook_of_an_unknown_shape_does_not_take_the_next_ones_with_it(tmp_path):
    log = tmp_path / "hooks.jsonl"
    terminal, watcher = PaneTerminal(str(log)), PaneWatcher()
    hooks = [
        {"type": "busy", "subagent": False},
        {"type": "step_finish", "part": {"tokens": {}}},
        {"type": "permission", "id": "1", "what": "bash make"},
    ]
    log.write_text("".join(json.dumps(hook) + "\n" for hook in hooks))

    events = []
    for _ in range(2):
        with suppress(LookupError):  # as the tracker does
            events.extend(watcher.poll(terminal))
    assert events[-1] == Asking("bash make", ["Enter"], ["Escape"])

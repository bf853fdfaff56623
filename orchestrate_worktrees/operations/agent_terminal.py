"""What can be seen of an interactive agent from inside its pane."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.harnesses.json_lines import Json, Tail
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.tmux import PASTE_PAUSE, Tmux


class PaneTerminal:
    def __init__(self, hook_log: str) -> None:
        self.hook_log = hook_log
        files.write(hook_log, "")
        self._hooks = Tail(hook_log)

    def hooks(self) -> Iterator[Json]:
        # One at a time, so that those after one that cannot be understood are left for the next call.
        return self._hooks.rows()

    def title(self) -> str:
        with suppress(OrchestrateError):
            return Tmux().value_of(os.environ["TMUX_PANE"], "pane_title")
        return ""

    def submit(self, prompt: str) -> None:
        with suppress(OrchestrateError):
            Tmux().paste(pane := os.environ["TMUX_PANE"], printable(prompt))
            time.sleep(PASTE_PAUSE)
            Tmux().press(pane, "Enter")

    def screen(self) -> str:
        with suppress(OrchestrateError):
            return Tmux().capture(os.environ["TMUX_PANE"]) or ""
        return ""

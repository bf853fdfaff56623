"""Watch an interactive run of Codex."""

import re
from collections.abc import Iterator

from orchestrate_worktrees.harnesses import common, errors
from orchestrate_worktrees.harnesses.codex.records import Transcript, describe
from orchestrate_worktrees.harnesses.common import Request, Terminal
from orchestrate_worktrees.harnesses.events import Answered, Aside, Asking, Event, Idle, Working

_APPROVABLE = ("exec", "exec_command", "apply_patch")  # tools whose dialog is a yes or a no


class PaneWatcher:
    """Hooks would have the user review them, which changes their settings. The transcript tells as much."""

    def __init__(self, request: Request) -> None:
        self._transcript = Transcript(request, "cli")
        self._started = self._in_turn = self._logging_in = self._has_called = False

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        asks = self._in_turn and re.match(r"\[ . \] Action Required", terminal.title())
        for row in self._transcript.rows():
            yield from self._transcript.events(row)
            match row.get("type"):
                case "task_started":
                    self._started = self._in_turn = True
                    self._has_called = False
                    self._transcript.calls.clear()
                    yield Working()
                case "task_complete":
                    self._in_turn = False
                    if error := row.get("error"):
                        yield errors.failure(error["message"])
                    else:
                        answer = row["last_agent_message"]
                        yield Answered(answer or "") if answer or self._has_called else Aside()
                case "function_call" | "custom_tool_call":
                    self._has_called = True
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
        return Asking("; ".join(map(describe, calls)) or "for a permission", yes, ["Escape"])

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

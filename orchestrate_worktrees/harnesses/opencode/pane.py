"""Watch an interactive run of opencode, through what our plugin reports."""

from collections.abc import Iterator

from orchestrate_worktrees.harnesses.common import Terminal
from orchestrate_worktrees.harnesses.events import Answered, Aside, Asking, Event, Failed, Working
from orchestrate_worktrees.harnesses.json_lines import Json
from orchestrate_worktrees.harnesses.opencode.output import OutputReader


class PaneWatcher:
    def __init__(self) -> None:
        self._reader = OutputReader()
        self._dialogs: dict[str, Asking] = {}
        self._ending: Event = Answered("")
        self._has_started = self._is_busy = self._has_worked = False

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        for data in terminal.hooks():
            self._has_started = True
            yield from self._follow(data)
        if not self._has_started and "Connect a provider" in terminal.screen():
            yield Asking("to log in to a provider")

    def _follow(self, data: Json) -> Iterator[Event]:
        for event in self._reader.event(data):
            if not isinstance(event, Answered | Failed) or data["type"] == "retry":
                yield event
            elif data.get("error", {}).get("name") != "MessageAbortedError":  # Esc
                self._ending = event
                if not self._is_busy:
                    yield event
        match data["type"]:
            case "permission":
                self._dialogs[data["id"]] = Asking(data["what"], ["Enter"], ["Escape"])
            case "question":
                self._dialogs[data["id"]] = Asking(data["question"], no=["Escape"])
            case "reply":
                self._dialogs.pop(data["id"], None)
            case "busy" if not data["subagent"]:
                if not self._is_busy:
                    self._is_busy, self._ending, self._has_worked = True, Answered(""), False
            case "step_finish" if data["part"]["reason"] != "compacted":
                self._has_worked = True
            case "step_finish" if not self._has_worked:
                self._ending = Aside()
            case "idle" if self._is_busy and not data["subagent"]:
                self._is_busy, self._dialogs = False, {}
                yield self._ending
        if self._is_busy and data["type"] in ("permission", "question", "reply", "busy"):
            yield next(iter(self._dialogs.values()), Working())

"""Watch an interactive run of Claude Code."""

import time
from collections.abc import Iterator
from pathlib import Path

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.core.handoff import has_sections
from orchestrate_worktrees.harnesses import common, errors, events
from orchestrate_worktrees.harnesses.claude.records import Transcript, home_folder, read_object
from orchestrate_worktrees.harnesses.common import Request, Terminal
from orchestrate_worktrees.harnesses.events import Answered, Aside, Asking, Conversation, Event, Idle, Used, Working
from orchestrate_worktrees.harnesses.json_lines import Json

_CHOICES = ("AskUserQuestion", "ExitPlanMode")  # dialogs whose first option is not a plain yes
_SET_UP = ("login method", "text style", "use this api key", "enter to continue")
_STATUS_OF = {"authentication_failed": 401, "rate_limit": 429, "server_error": 500, "overloaded": 529}
_HOOK_PATIENCE = 2  # seconds for a hook to say what the state means


class PaneWatcher:
    """No hook fires when a dialog closes or Esc is pressed, so this also reads the CLI's record of its own state."""

    def __init__(self, request: Request) -> None:
        self._home, self._began = home_folder(request), time.time()
        self._transcript: Transcript | None = None  # from the first prompt on
        self._state_file: Path | None = None
        self._setting_up = False
        self._in_turn = False
        self._hooked_at = 0.0
        self._has_queued = False
        self._is_aside = False  # the end of a background job has begun this turn, and no tool was used in it
        self._held: Answered | None = None
        self._requests: list[Json] = []  # for permission, oldest first
        self._shown: tuple[Json, object] | None = None  # the one in the open dialog, and since when

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        # The state goes first, because the hooks that are read after it may be newer.
        if "status" in (state := self._state()):
            yield from self._follow(state)
        for hook in terminal.hooks():
            if "hook_event_name" in hook:
                yield from self._hook(hook)
            elif self._transcript and hook["session_id"] == self._transcript.conversation:
                yield Used(Usage(cost=hook["cost"]["total_cost_usd"] or None), "conversation")
        yield from self._transcript.poll() if self._transcript else [self._at_start(terminal.screen())]

    def _state(self) -> Json:
        if self._transcript and not self._state_file:
            for path in self._home.glob("sessions/*.json"):
                state = read_object(path)
                # A killed run of the same conversation leaves its file behind.
                if state.get("sessionId") == self._transcript.conversation and state["startedAt"] >= self._began * 1000:
                    self._state_file = path
        return read_object(self._state_file) if self._state_file else {}

    def _follow(self, state: Json) -> Iterator[Event]:
        status, since = state["status"], state["statusUpdatedAt"]
        if self._shown and self._shown[1] != since:
            answered, self._shown = self._shown[0], None
            self._requests = [request for request in self._requests if request is not answered]
        if status == "busy":
            yield from [Working()] if self._in_turn else ()
        elif status != "waiting":
            # The state can lag behind the hook of a prompt, and run ahead of the hook that says why a turn ended.
            if not self._in_turn or time.time() > max(since / 1000, self._hooked_at) + _HOOK_PATIENCE:
                self._requests.clear()
                self._in_turn, self._has_queued = self._in_turn and not self._held, False
                yield self._held or Idle()
                self._held = None
        elif self._requests:
            self._shown = self._requests[0], since
            yield _asking(self._requests[0])
        elif not self._in_turn or time.time() > since / 1000 + _HOOK_PATIENCE:
            yield Asking("for input in its pane", no=["Escape"])

    def _hook(self, hook: Json) -> Iterator[Event]:
        name, conversation = hook["hook_event_name"], hook["session_id"]
        if not self._transcript or self._transcript.conversation != conversation:
            self._transcript = Transcript(self._home, conversation)
            yield Conversation(conversation)
        was_in_turn, self._held = self._in_turn, None
        self._in_turn, self._hooked_at = name not in ("Stop", "StopFailure"), time.time()
        self._is_aside = self._is_aside and name == "Stop"
        match name:
            case "UserPromptSubmit":
                self._has_queued = was_in_turn
                self._is_aside = not was_in_turn and hook.get("prompt", "").lstrip().startswith("<task-notification>")
                self._requests.clear()
                yield Working()
            case "PermissionRequest":
                self._requests.append(hook)
                # The hook can come before the dialog does.
                if self._state().get("status", "waiting") == "waiting":
                    yield _asking(self._requests[0])
            case "Stop":
                answer = Answered(text := hook.get("last_assistant_message") or "")
                # A prompt that was queued has had its hook already, so only the state says whether a turn follows.
                if self._has_queued and self._state_file:
                    self._in_turn, self._held = True, answer
                else:
                    yield Aside() if self._is_aside and not has_sections(text) else answer
            case "StopFailure":
                error = str(hook.get("error"))
                yield errors.failure(hook.get("last_assistant_message") or error, _STATUS_OF.get(error))
            case _:
                self._requests = [request for request in self._requests if request["tool_input"] != hook["tool_input"]]
                yield from () if self._requests else [Working()]

    def _at_start(self, screen: str) -> Event:
        words = common.words_on(screen)
        if "trust this" in words and "no, exit" in words:
            self._setting_up = False
            return Asking("whether to trust the repository", ["Down", "Enter"], ["Escape"])
        # Logging in takes several screens.
        self._setting_up = self._setting_up or any(phrase in words for phrase in _SET_UP)
        if self._setting_up:
            return Asking("you to finish its set-up and log in")
        return Asking("a question before it starts") if "enter to confirm" in words else Working()


def _asking(request: Json) -> Asking:
    tool, given = request["tool_name"], request["tool_input"]
    questions = " ".join(entry["question"] for entry in given["questions"]) if tool == "AskUserQuestion" else ""
    return Asking(questions or events.describe_call(tool, given), [] if tool in _CHOICES else ["1"], ["Escape"])

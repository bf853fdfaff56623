"""Watch an interactive run of Gemini CLI."""

import re
from collections.abc import Iterator

from orchestrate_worktrees.harnesses import errors, events
from orchestrate_worktrees.harnesses.common import Terminal
from orchestrate_worktrees.harnesses.events import Answered, Asking, Conversation, Event, Failed, Throttled, Working
from orchestrate_worktrees.harnesses.gemini.records import Transcript
from orchestrate_worktrees.harnesses.json_lines import Json

_LOGIN_DIALOG = re.compile(r"│.*(How would you like to authenticate|Enter Gemini API Key|Waiting for authentication)")


class PaneWatcher:
    def __init__(self, transcript: Transcript, to_type: str | None = None) -> None:
        self._transcript, self._to_type = transcript, to_type
        self._state: tuple[str, Event] | None = None
        self._title = ""

    def poll(self, terminal: Terminal) -> Iterator[Event]:
        # In this order, as the transcript is written before the pane shows that a turn has ended.
        title, screen = terminal.title(), terminal.screen()
        is_at_rest = self._state is not None and isinstance(self._state[1], Answered | Failed)
        self._transcript.follow_clear(is_at_rest)
        yield from self._transcript.events()
        prompt, replies = self._turn()
        if prompt:
            yield Conversation(self._transcript.id)
        elif is_at_rest:
            return  # nothing has been asked since /clear
        event = _limit(screen) or self._dialog(title, screen, replies) or _progress(title, screen, replies)
        self._title = title
        is_ready = self._transcript.is_resumed and "Type your message" in screen and "Resuming session" not in screen
        if self._to_type and is_ready and not isinstance(event, Asking):
            text, self._to_type = self._to_type, None
            terminal.submit(text)
        if (prompt, event) != self._state:
            self._state = prompt, event
            if not isinstance(event, Asking):
                yield Working()
            yield event

    def _turn(self) -> tuple[str, list[Json]]:
        """The id of the last prompt or tool result, and what has followed it."""
        messages = list(self._transcript.messages.values())
        for index in reversed(range(len(messages))):
            if messages[index]["type"] == "user" and "<session_context>" not in str(messages[index]["content"])[:40]:
                return messages[index]["id"], messages[index + 1 :]
        return "", []

    def _dialog(self, title: str, screen: str, replies: list[Json]) -> Asking | None:
        """The title shows only some dialogs, and a user can turn it off."""
        if re.search(r"^\W*│ [● ] +1\. Allow once", screen, re.M):
            calls = [call for reply in replies for call in reply.get("toolCalls", ()) if "result" not in call]
            if len(calls) == 1 and calls[0]["name"] != "invoke_agent":
                return Asking(events.describe_call(calls[0]["name"], calls[0]["args"]), ["1"], ["Escape"])
            return Asking((re.findall(r"│ \? +(.*?) *│", screen) or ["to use a tool"])[-1], ["1"], ["Escape"])
        if not replies and _LOGIN_DIALOG.search(screen):
            return Asking("to log in")
        # The title changes a moment before the dialog is drawn.
        if re.search(r"^\W*│ +● +\d+\. ", screen, re.M) or ("Action Required" in title and title == self._title):
            return Asking("a question in its pane")
        return None


def _limit(screen: str) -> Event | None:
    """It shows a limit as a dialog, which offers to keep trying or to stop."""
    dialog = " ".join(" ".join(re.findall(r"^\W*│(.*)│", screen, re.M)).split())
    found = re.search(r"(Usage limit reached for|We are currently experiencing high demand).*?(?= ?● +\d\. )", dialog)
    return errors.failure(found[0].partition(" /")[0], 429) if found else None


def _progress(title: str, screen: str, replies: list[Json]) -> Event:
    if title.startswith(("✦", "⏲", "✋")) or re.search(r"\(esc to cancel, \d", screen) or not replies:
        return Throttled() if re.search(r"\(Attempt \d+/\d+\) \(esc", screen) else Working()
    if problems := [reply["content"] for reply in replies if reply["type"] == "error"]:
        return errors.failure(problems[-1])
    answers = [reply for reply in replies if reply["type"] == "gemini" and isinstance(reply["content"], str)]
    return Answered(answers[-1]["content"] if answers and not answers[-1].get("toolCalls") else "")

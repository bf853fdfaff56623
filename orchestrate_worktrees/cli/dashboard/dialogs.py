"""The dashboard's questions: yes or no, or a line of text."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from orchestrate_worktrees.core.text import printable


def key_hints(*hints: tuple[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold cyan"), f" {does}") for key, does in hints)


class _Field(Input):
    def on_paste(self, event: events.Paste) -> None:
        """Textual would silently keep only the first line."""
        event.prevent_default().stop()
        self.replace(printable(" ".join(event.text.splitlines())), *self.selection)


class Dialog(ModalScreen[str | None]):
    """Gives the text that was typed, "" for yes, or None if cancelled. With no `verb`, it only informs."""

    BINDINGS: ClassVar[list[BindingType]] = [
        # Not Enter, which a person who is typing ahead would press without having read.
        Binding("y", "confirm"),
        Binding("escape,n,q,question_mark,ctrl+c", "dismiss(None)"),
    ]

    def __init__(self, title: str, body: str | Text, verb: str = "", takes_text: bool = False) -> None:
        super().__init__()
        self._heading, self._verb, self._takes_text = title, verb, takes_text
        self._body = Text(printable(body)) if isinstance(body, str) else body

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as frame:
            frame.border_title = Text(printable(self._heading), "bold")
            with VerticalScroll(can_focus=not self._takes_text):
                yield Static(self._body)
            if self._takes_text:
                yield _Field()
            confirm = [("enter" if self._takes_text else "y", self._verb)] if self._verb else []
            yield Static(key_hints(*confirm, ("esc", "cancel" if self._verb else "close")), id="choices")

    def action_confirm(self) -> None:
        if not self._takes_text:
            self.dismiss("")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)

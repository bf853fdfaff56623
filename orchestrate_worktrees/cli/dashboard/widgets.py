"""The list of workers and the page beside it. Both draw only the lines in sight, however many there are."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from orchestrate_worktrees.cli.dashboard import rows
from orchestrate_worktrees.cli.dashboard.pages import Line, Page
from orchestrate_worktrees.cli.dashboard.rows import Row

_REASON_ROOM = 25
_NARROWEST, _WIDEST = 72, 90  # the list beside the page, which gets the rest


class Caption(Static):
    _shown = Text()

    def show(self, text: Text) -> None:
        """Laying out the screen is the dear part, so it happens only when the height may change."""
        before, self._shown = self._shown, text
        if text != before:
            shapes = [[len(line) for line in each.plain.split("\n")] for each in (before, text)]
            wraps = any(length > self.size.width for shape in shapes for length in shape)
            self.update(text, layout=wraps or not (before and text) or len(shapes[0]) != len(shapes[1]))


class _Lines(ScrollView, can_focus=False):
    def strip(self, text: Text) -> Strip:
        text.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.app.console)).apply_style(self.rich_style)


class WorkerList(_Lines):
    """The first line holds the headings, and does not scroll."""

    class Clicked(Message):
        def __init__(self, position: int) -> None:
            super().__init__()
            self.position = position

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.selected: str | None = None
        self._row_height = 1  # with 2, the reason has a line of its own
        self._widths: dict[str, int] = {}

    @property
    def position(self) -> int | None:
        return next((index for index, row in enumerate(self.rows) if row.slug == self.selected), None)

    @property
    def overflows(self) -> bool:
        return self.virtual_size.height > self.size.height

    def show(self, shown: list[Row], tall: bool) -> None:
        """The selection stays with its worker, wherever that moves to."""
        before, height = self.position, 2 if tall else 1
        if (shown, height) == (self.rows, self._row_height):
            return
        self.rows, self._row_height = shown, height
        self._measure()
        if self.position is None:
            self.select(before or 0)
        elif self.position != before:
            self._reveal()

    def select(self, position: int) -> None:
        self.selected = self.rows[max(0, min(position, len(self.rows) - 1))].slug if self.rows else None
        self._reveal()
        self.refresh()

    def on_resize(self) -> None:
        self._measure()
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            position = (self.scroll_offset.y + offset.y - 1) // self._row_height
            if position < len(self.rows):
                self.post_message(self.Clicked(position))

    def _measure(self) -> None:
        if self._row_height == 1:
            self._widths = rows.fit(self.rows, self.size.width - 2 - _REASON_ROOM)
            self.styles.width = "100%"
        else:
            self._widths = rows.fit(self.rows, _WIDEST)
            self.styles.width = max(_NARROWEST, 2 + sum(width + 2 for width in self._widths.values()))
        self.virtual_size = Size(0, len(self.rows) * self._row_height + 1)
        self.refresh()

    def _reveal(self) -> None:
        region = Region(0, (self.position or 0) * self._row_height, 1, self._row_height + 1)
        self.scroll_to_region(region, animate=False, force=True, immediate=True)

    def render_line(self, y: int) -> Strip:
        if y == 0:
            return self.strip(Text("  ") + rows.headings(self._widths, self._row_height == 1))
        position, second = divmod(self.scroll_offset.y + y - 1, self._row_height)
        if position >= len(self.rows):
            return self.strip(Text())
        row = self.rows[position]
        text = Text.assemble(("▌" if row.slug == self.selected else " ", "cyan"), " ")
        if second:
            return self.strip(text.append(" " * min(self._widths["WORKER"] + 4, 20)).append(*row.reason))
        text.append_text(rows.line(row.cells, self._widths))
        if row.slug == self.selected:
            [(_, style)] = row.cells["WORKER"]
            text.stylize(f"{style} bold reverse", 1, self._widths["WORKER"] + 3)
        return self.strip(text.append(*row.reason) if self._row_height == 1 else text)


class PageView(_Lines):
    def __init__(self) -> None:
        super().__init__()
        self.page = Page([])
        self._lines: list[Line] = []
        self._at_end = True

    def show(self, page: Page) -> None:
        if page != self.page:
            self.page = page
            self._flow()

    def clear(self) -> None:
        self.show(Page([]))
        self.scroll_to(y=0, animate=False, force=True, immediate=True)
        self._at_end = True

    def turn(self, pages: float) -> None:
        lines = pages * max(self.size.height - 1, 1)
        self.scroll_to(y=self.scroll_y + round(lines), animate=False, force=True, immediate=True)

    def on_resize(self) -> None:
        self._flow()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_end = new_value >= self.max_scroll_y

    def _flow(self) -> None:
        width, at_end = max(self.size.width, 10), self._at_end
        self._lines = [
            Line(part, line.style) for line in self.page.lines for part in _wrap(line.text, width, self.page.prose)
        ]
        self.virtual_size = Size(0, len(self._lines))
        # One who has scrolled back is reading, and is left there.
        if self.page.follows and at_end:
            self.scroll_to(y=len(self._lines), animate=False, force=True, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        position = self.scroll_offset.y + y
        return self.strip(Text.assemble(self._lines[position]) if position < len(self._lines) else Text())


def _wrap(text: str, width: int, prose: bool) -> Iterator[str]:
    if cell_len(text) <= width:
        yield text
        return
    indent = "  " if text.startswith(("- ", "* ")) else ""
    for part in textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False) if prose else [text]:
        yield from chop_cells(part, width)

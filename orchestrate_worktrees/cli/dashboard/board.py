"""The dashboard's one screen: it shows what the feeds bring, and turns keys into jobs."""

import os
import subprocess
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen

from orchestrate_worktrees.cli.dashboard import actions, keys, pages, rows
from orchestrate_worktrees.cli.dashboard.dialogs import Dialog
from orchestrate_worktrees.cli.dashboard.feeds import Feeds
from orchestrate_worktrees.cli.dashboard.jobs import Job, complaint
from orchestrate_worktrees.cli.dashboard.pages import TABS, Page, Subject, Tab
from orchestrate_worktrees.cli.dashboard.widgets import Caption, PageView, WorkerList
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.text import clipped
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import terminal
from orchestrate_worktrees.operations.surveying import Survey
from orchestrate_worktrees.operations.watching import Look
from orchestrate_worktrees.system.store import Store

_SIDE_BY_SIDE_FROM = 150  # columns
_ACTIONS = {
    "send": actions.send,
    "approve": actions.approve,
    "deny": actions.deny,
    "retry": actions.retry,
    "stop": actions.stop,
    "merge": actions.merge,
    "merge_all": actions.merge_all,
}


class Board(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.jobs: list[Job] = []
        self._store, self._feeds = store, Feeds(store, self, self.call_later)
        self._look: Look | None = None
        self._survey = Survey()
        self._subject: Subject | None = None
        self._tab: Tab = "pane"
        self._filter = ""
        self._trouble = ""  # why the session cannot be read
        self._said: Text | None = None
        self._headline, self._facts = Caption(id="headline"), Caption(id="facts")
        self._message, self._hints = Caption(id="message"), Caption(id="hints")
        self._list, self._page = WorkerList(), PageView()
        self._detail = Vertical(self._facts, self._page, id="detail")

    def compose(self) -> ComposeResult:
        yield from (self._headline, Container(self._list, self._detail, id="body"), self._message, self._hints)

    def on_mount(self) -> None:
        self._feeds.start()
        self.set_interval(1, self._draw)  # for the clocks

    def on_unmount(self) -> None:
        self._feeds.stop()

    def on_resize(self) -> None:
        self.set_class(self.size.width >= _SIDE_BY_SIDE_FROM, "wide")
        self._draw()

    # What the feeds bring

    def take_look(self, look: Look | None, trouble: str) -> None:
        if look is None or self._look is None or look.seen.run.trace_id != self._look.seen.run.trace_id:
            self._survey = Survey()
        self._look = look
        gone = f'The session "{self._store.name}" is gone. It shows here again if it is launched again.'
        self._trouble = trouble or (look.snapshot["session"]["reason"] or "" if look else gone)
        self._draw()

    def take_survey(self, trace: str, survey: Survey) -> None:
        if self._look and trace == self._look.seen.run.trace_id:
            self._survey = survey
            self._draw()

    def take_page(self, subject: Subject, page: Page) -> None:
        if subject == self._subject and page != self._page.page:
            self._page.show(page)
            self._detail.border_subtitle = Text(page.caption, "dim") if page.caption else None

    def crash(self, error: Exception) -> None:
        raise error

    # Drawing

    def _draw(self) -> None:
        look = self._look
        entries = rows.in_order(look.entries.values()) if look else []
        shown = [rows.row(e, self._survey) for e in entries if self._filter in f"{e['id']} {e['state']}"]
        self._list.show(shown, tall=self.has_class("wide"))
        self._headline.show(rows.headline(look.snapshot, self.size.width) if look else Text(f" {self._store.name}"))
        self._draw_selection()
        self._draw_message()

    def _draw_selection(self) -> None:
        look, slug = self._look, self._list.selected
        subject = Subject(look.seen.run.trace_id, slug, self._tab) if look and slug else None
        if subject != self._subject:
            self._subject = subject
            self._feeds.follow(subject)
            self._page.clear()
            self._page.show(pages.remark("Reading…" if subject and subject.tab == "diff" else ""))
            self._detail.border_title = _tabs(subject) if subject else None
            self._detail.border_subtitle = None
        self._facts.show(rows.facts(look.entries[slug], self._survey) if look and slug else Text())
        self._facts.display = slug is not None
        hints = keys.hints(look, slug)
        if slug and self._list.overflows:
            place = f"{(self._list.position or 0) + 1}/{len(self._list.rows)}"
            hints.append(f" {place}".rjust(self.size.width - hints.cell_len - 2), "dim")
        self._hints.show(hints)

    def _draw_message(self) -> None:
        lines = [Text(rows.plain(self._trouble), "yellow")] if self._trouble else []
        if self._filter:
            lines.append(Text(f'Showing only "{rows.plain(self._filter)}"; esc shows all.', "dim"))
        lines += [Text(f"{job.doing}…", "cyan") for job in self.jobs]
        self._message.show(Text("\n").join([*lines, self._said] if self._said else lines))
        self._message.display = bool(lines or self._said)

    def _say(self, text: Text | None, lasting: bool = True) -> None:
        self._said = text
        self._draw_message()
        if not lasting:
            self.set_timer(4, lambda: self._say(None) if self._said is text else None)

    # Looking around

    def action_move(self, by: int) -> None:
        self._select((self._list.position or 0) + by)

    def action_next_urgent(self) -> None:
        entries, here = self._look.entries if self._look else {}, self._list.position or 0
        urgent = [at for at, row in enumerate(self._list.rows) if entries[row.slug]["state"] in rows.URGENCY]
        self._select(next((at for at in urgent if at > here), urgent[0] if urgent else here))

    def on_worker_list_clicked(self, event: WorkerList.Clicked) -> None:
        self._select(event.position)

    def _select(self, position: int) -> None:
        self._list.select(position)
        self._draw_selection()

    def action_tab(self, tab: Tab) -> None:
        self._tab = tab
        self._draw_selection()

    def action_next_tab(self, by: int) -> None:
        self.action_tab(TABS[(TABS.index(self._tab) + by) % len(TABS)])

    def action_turn(self, by: int) -> None:
        self._page.turn(by)

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")

    def action_filter(self) -> None:
        body = "Show only the workers whose name or state holds this."
        self.app.push_screen(Dialog("Filter", body, "filter", takes_text=True), self._set_filter)

    def _set_filter(self, typed: str | None) -> None:
        if typed is not None:
            self._filter = typed.strip().lower()
            self._draw()

    def action_back(self) -> None:
        if self._said:
            self._say(None)
        elif self.has_class("zoomed"):
            self.action_zoom()
        else:
            self._set_filter("")

    def action_help(self) -> None:
        self.app.push_screen(Dialog("Keys", keys.help_text()))

    # Acting

    def action_act(self, name: str) -> None:
        if self._look is None or self._list.selected is None:
            return
        # Fixed now, so that the answer goes to the worker that the question named.
        worker = self._look.seen.run.by_slug[self._list.selected]
        try:
            action = _ACTIONS[name](self._store, self._look.seen, worker)
        except OrchestrateError as error:
            self._say(complaint(error))
            return

        def answered(typed: str | None) -> None:
            if typed is not None:
                self._start(action.doing, worker, lambda: action.perform(typed), action.lasting)

        self.app.push_screen(Dialog(action.title, action.body, action.verb, action.takes_text), answered)

    def action_jump(self) -> None:
        if self._look is None or self._list.selected is None:
            return
        worker = self._look.seen.run.by_slug[self._list.selected]
        app = self.app

        def jump() -> str:
            argv, env, takes_terminal = terminal.attachment(self._store, worker)
            if takes_terminal:
                done = app.call_from_thread(self._lend_terminal, argv, env)
            else:
                done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
            if done.returncode:
                raise OrchestrateError(f"tmux could not show the pane: {os.fsdecode(done.stderr).strip()}")
            return ""

        self._start(f"Going to {worker.slug}", worker, jump)

    def _lend_terminal(self, argv: list[str], env: dict[str, str]) -> "subprocess.CompletedProcess[bytes]":
        with self.app.suspend():
            return subprocess.run(argv, env=env, stderr=subprocess.PIPE)

    def _start(self, doing: str, worker: Worker, work: Callable[[], str], lasting: bool = False) -> None:
        def checked() -> str:
            current = self._store.run().by_slug.get(worker.slug)
            if current is None or current.trace_id != worker.trace_id:
                raise OrchestrateError(f"{worker.slug} was replaced meanwhile, so nothing was done", "look again")
            return work()

        def finished(job: Job) -> None:
            self.jobs.remove(job)
            self._say(job.outcome, lasting or job.failed)

        self.jobs.append(Job(doing, checked, lambda job: self.call_later(finished, job)))
        self.jobs[-1].start()
        self._say(None)


def _tabs(subject: Subject) -> Text:
    tabs = ((f" {tab} ", "bold reverse" if tab == subject.tab else "") for tab in TABS)
    return Text.assemble((clipped(subject.slug, 30), "bold"), "  ", *tabs)

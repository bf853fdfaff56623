"""The threads that do all of the dashboard's reading, so that the screen never waits for a file, git or tmux."""

import resource
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Protocol

from orchestrate_worktrees.cli.dashboard import pages
from orchestrate_worktrees.cli.dashboard.pages import Page, Subject
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.surveying import Survey, Surveyor
from orchestrate_worktrees.operations.watching import Look, Watcher
from orchestrate_worktrees.system.store import Store


class Listener(Protocol):
    def take_look(self, look: Look | None, trouble: str) -> None: ...
    def take_survey(self, trace: str, survey: Survey) -> None: ...
    def take_page(self, subject: Subject, page: Page) -> None: ...
    def crash(self, error: Exception) -> None: ...


class Feeds:
    """Each feed is a step that returns how long to rest before the next."""

    def __init__(self, store: Store, listener: Listener, post: Callable[..., object]) -> None:
        """`post(function, *arguments)` has the screen's own thread make that call."""
        self._store, self._listener, self._post = store, listener, post
        self._watcher = Watcher(store)
        self._look: Look | None = None
        self._trouble: str | None = None
        self._subject: Subject | None = None
        self._surveyor: Surveyor | None = None
        self._surveyed = ""  # the trace id of the launch that the surveyor is for
        self._survey = Survey()
        self._survey_told_at = self._survey_rests_until = 0.0
        self._stopped = False
        # Diffs have a thread of their own, or a slow one would hold up the other tabs.
        steps = (self._session, self._changes, self._text_page, self._diff_page)
        self._alarms = {step: Event() for step in steps}
        self._threads = [Thread(target=self._repeat, args=[step], daemon=True) for step in steps]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped = True
        for alarm in self._alarms.values():
            alarm.set()
        for thread in self._threads:
            thread.join(0.5)
        if self._surveyor and not any(thread.is_alive() for thread in self._threads):
            self._surveyor.close()

    def follow(self, subject: Subject | None) -> None:
        self._subject = subject
        self._alarms[self._text_page].set()
        self._alarms[self._diff_page].set()

    def _repeat(self, step: Callable[[], float]) -> None:
        alarm = self._alarms[step]
        try:
            while not self._stopped:
                rest = 1.0
                with suppress(OrchestrateError, OSError):  # as when the session is cleaned in mid-step
                    rest = step()
                alarm.wait(rest)
                alarm.clear()
        except Exception as error:
            self._post(self._listener.crash, error)

    def _session(self) -> float:
        began, before = _cpu_time(), self._look
        try:
            self._look, trouble = self._watcher.look(), ""
        except (OrchestrateError, OSError) as error:
            trouble = str(error)
        if self._look is not before or trouble != self._trouble:
            self._trouble = trouble
            self._post(self._listener.take_look, self._look, trouble)
        return max(0.25, min(4 * (_cpu_time() - began), 0.4))

    def _changes(self) -> float:
        if (look := self._look) is None:
            return 0.2
        began, used, trace = time.monotonic(), _cpu_time(), look.seen.run.trace_id
        if self._surveyor is None or trace != self._surveyed:
            if self._surveyor:
                self._surveyor.close()
            self._surveyor, self._surveyed = Surveyor(self._store), trace
        if began < self._survey_rests_until and not self._surveyor.is_behind(look.seen):
            return 0.25
        self._surveyor.step(look.seen, self._subject.slug if self._subject else None)
        behind = self._surveyor.is_behind(look.seen)
        if not behind or began - self._survey_told_at > 0.5:
            self._survey_told_at = began
            if (survey := self._surveyor.survey()) != self._survey:
                self._survey = survey
                self._post(self._listener.take_survey, trace, survey)
        # A third of a core to catch up, and a twentieth to stay there.
        spent = _cpu_time() - used
        self._survey_rests_until = began + min(20 * spent, 30)
        return 2 * spent if behind else 0.25

    def _text_page(self) -> float:
        self._page(diff=False)
        return 0.4

    def _diff_page(self) -> float:
        began = _cpu_time()
        self._page(diff=True)
        return max(0.7, 9 * (_cpu_time() - began))

    def _page(self, diff: bool) -> None:
        look, subject = self._look, self._subject
        if look and subject and (subject.tab == "diff") == diff and subject.slug in look.entries:
            try:
                page = pages.read(self._store, look.seen, subject)
            except (OrchestrateError, OSError) as error:
                page = pages.remark(f"It could not be read: {error}")
            self._post(self._listener.take_page, subject, page)


def _cpu_time() -> float:
    """Ours and git's. Resting by the clock would starve the feeds on a machine that the workers keep busy."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime

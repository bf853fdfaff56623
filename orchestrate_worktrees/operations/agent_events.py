"""Turn an agent's events into its report, its handoff and the progress in its pane."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy

from orchestrate_worktrees.core import brief, handoff
from orchestrate_worktrees.core.agents import AGENTS, FailureKind, Report, Usage, total
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.text import clipped, from_terminal, one_line
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.harnesses import errors, events
from orchestrate_worktrees.harnesses.common import Reader
from orchestrate_worktrees.harnesses.events import Event
from orchestrate_worktrees.harnesses.json_lines import parse_line
from orchestrate_worktrees.operations import coordination, supervisor
from orchestrate_worktrees.system import files, processes
from orchestrate_worktrees.system.store import Store

MAX_DENIALS = 100
_STACK_FRAME = re.compile(r"\s+at .*:\d+:\d+\)?( \{)?$")  # Gemini CLI prints ten with each API error
_HEARD_WITHIN = 1  # seconds after a turn begins; to doubt in this direction takes no work for verify's leavings
_GO_ON = "attach, or use `orchestrate send`"


class Tracker:
    """Follows one run of a CLI."""

    def __init__(
        self, store: Store, worker: Worker, launch: int, show: Callable[[str], None], afresh: bool = False
    ) -> None:
        assert worker.harness
        self.worker, self.harness, self._store, self._show = worker, worker.harness, store, show
        if worker.mode == "interactive":
            self._show = lambda _: None  # the CLI has the screen
        earlier = deepcopy(store.report(worker.slug))
        conversation = earlier.conversation if earlier.harness == self.harness and not afresh else None
        self.report = Report(self.harness, conversation, earlier.usages, earlier.denials, launch)
        self._usages_before = dict(earlier.usages)
        self._handoff_before = files.modified_at(worker.handoff_file)
        self._answered = False
        self._last_turn = self.report  # as it was when this one began
        self._throttled_at: float | None = None
        self._attempt = store.record(worker.slug).attempt
        self._last_line = ""
        self._saved: Report | None = None
        self._save()

    @property
    def must_end(self) -> bool:
        """A limit is ours to wait out. Without a login, some headless CLIs would retry for minutes."""
        kind = self.report.failure_kind
        return kind == "rate limit" or (kind == "authentication" and self.worker.mode == "headless")

    def read(self, reader: Reader, line: str) -> None:
        if (data := parse_line(line)) is not None:
            self.take(reader.event(data))
        elif (line := from_terminal(line).rstrip()) and not _STACK_FRAME.match(line):
            self._last_line = line
            self._show(line[:2000])
            self.take(reader.text(line))

    def take(self, news: Iterable[Event]) -> None:
        # An event of a shape that we do not know, as a newer CLI may send, is passed over.
        with suppress(LookupError, TypeError, AttributeError, ValueError, ArithmeticError):
            for event in news:
                self._apply(event)
        self._time_throttling()
        self._save()

    def _time_throttling(self) -> None:
        if self.report.throttled:
            self._throttled_at = self._throttled_at or time.monotonic()
        elif self._throttled_at:
            self.report.throttled_for += time.monotonic() - self._throttled_at
            self._throttled_at = None

    def _apply(self, event: Event) -> None:
        report, title = self.report, AGENTS[self.harness].title
        if isinstance(event, events.Conversation | events.Answered | events.Idle | events.Failed):
            report.listening = True
        if self.must_end and not isinstance(event, events.Conversation | events.Used | events.Resets | events.Denied):
            return  # what it says as it is being ended changes nothing
        # A dialog that has no yes may be a menu that a person has opened.
        is_at_work = isinstance(event, events.Working) or (isinstance(event, events.Asking) and event.yes)
        if report.idle and (is_at_work or (report.done and isinstance(event, events.Answered | events.Failed))):
            self._begin_turn()
        match event:
            case events.Conversation(str(conversation)):
                report.conversation = conversation
            case events.Said(text) | events.ToolCall(text) if text.strip():
                report.progressed, report.throttled, report.resets_at = True, False, None
                self._show(text.strip() if isinstance(event, events.Said) else f"> {clipped(text, 500)}")
            case events.Notice(text):
                self._show(one_line(text))
            case events.Denied(what):
                if (denial := f"Denied: {clipped(what, 500)}") not in report.denials[-MAX_DENIALS:]:
                    report.denials = [*report.denials, denial][-MAX_DENIALS:]
                    self._show(f"! {denial}")
            case events.Used(usage, scope):
                self._count(usage, scope)
            case events.Throttled():
                if not report.throttled:
                    self._show(f"{title} met a rate limit or overload, and will try again.")
                report.throttled = True
            case events.Resets(at):
                report.resets_at = at
            case events.Failed(message, kind, resets_at):
                report.resets_at = report.resets_at or resets_at
                self._fail(f"{title} failed: {one_line(message)[:500].rstrip('.')}.", kind)
            case events.Answered(text):
                self._answer(text.strip())
            case events.Aside() if not report.idle:
                report.done, report.failure = self._last_turn.done, self._last_turn.failure
                report.asking, report.idle = (
                    None,
                    self._last_turn.idle or f"Its turn ended without a handoff; {_GO_ON}.",
                )
            case events.Working():
                report.asking = report.failure = None
                report.throttled, report.failure_kind = False, "other"
            case events.Idle():
                report.asking, report.idle = None, report.idle or f"Its turn was interrupted; {_GO_ON}."
            case events.Asking(what, yes, no):
                report.asking, report.progressed = f"{title} asks: {one_line(what)}", True
                report.yes_keys, report.no_keys = list(yes), list(no)

    def _begin_turn(self) -> None:
        report, worker, self._last_turn = self.report, self.worker, deepcopy(self.report)
        report.turn, report.turn_began_at = report.turn + 1, time.time() - _HEARD_WITHIN
        report.idle, report.done, report.throttled_for, report.resets_at = None, False, 0, None
        self._answered = False
        self._handoff_before = files.modified_at(worker.handoff_file)
        with suppress(OSError):
            coordination.copy_handoff_aside(worker, self._attempt, report.turn)

    def _count(self, usage: Usage, scope: str) -> None:
        usage = Usage._make(
            v if isinstance(v, int | float) and not isinstance(v, bool) and 0 <= v < 1e18 else None for v in usage
        )
        key = self.report.conversation or f"launch {self.report.launch}"
        if scope == "run":
            usage = total([self._usages_before.get(key, Usage()), usage])
        # A CLI that was killed may resume with a total that lacks its last steps.
        before = self.report.usages.get(key, Usage())
        self.report.progressed |= (usage.output or 0) > (before.output or 0)
        pairs = zip(usage, before, strict=True)
        self.report.usages[key] = Usage._make(max((v for v in pair if v is not None), default=None) for pair in pairs)

    def _fail(self, reason: str, kind: FailureKind) -> None:
        report = self.report
        if kind == "authentication":
            reason += f" To log in, {AGENTS[self.harness].login}."
        report.failure, report.failure_kind, report.throttled, self._answered = reason, kind, False, False
        if self.must_end:
            report.asking, report.idle, report.throttled = None, None, kind == "rate limit"
        elif self.worker.mode == "interactive":
            report.asking, report.idle = None, reason
        self._show(reason)

    def _answer(self, text: str) -> None:
        report, worker = self.report, self.worker
        report.asking, report.throttled, report.progressed = None, False, True
        # The agent may have written the file itself, and then said no more than "done".
        wrote_it = files.modified_at(worker.handoff_file) != self._handoff_before and handoff.has_sections(
            files.read(worker.handoff_file)
        )
        if handoff.has_sections(text) or (text and worker.mode == "headless" and not wrote_it):
            run = self._store.run()
            coordination.make_folder(self._store, run, worker)
            files.write(worker.handoff_file, brief.addressed(run, worker, text))
            wrote_it = True
        self._answered = wrote_it
        if self._answered:
            report.failure, report.failure_kind = None, "other"
        if worker.mode == "interactive":
            report.done = wrote_it
            report.idle = report.failure or f"Its turn ended without a handoff; {_GO_ON}."

    def finish(self, code: int) -> int:
        report = self.report
        report.asking, report.idle, report.throttled = None, None, False
        if report.done or (code == 0 and self._answered):
            report.failure, code = None, 0
        elif code == 0 and report.turn and not report.failure:
            report.failure, report.failure_kind = "It was closed.", "closed"  # the work may be half done, or whole
        elif report.failure is None:
            ended = f"it exited with code {code}" if code else "it ended without giving a final answer"
            self._apply(errors.failure(f"{ended}: {self._last_line}" if self._last_line else f"{ended}; see its log"))
        self._save()
        return code or (1 if report.failure else 0)

    def _save(self) -> None:
        before = self._saved
        if self.report != before:
            self._store.save_report(self.worker.slug, self.report)
            self._saved = deepcopy(self.report)
            if before and before.turn != self.report.turn:
                with suppress(OrchestrateError, OSError):
                    supervisor.ensure(self._store)  # it may have retired
            elif before and any(
                getattr(before, key) != getattr(self.report, key) for key in ("asking", "idle", "done", "throttled")
            ):
                processes.wake(self._store.supervisor_pid)

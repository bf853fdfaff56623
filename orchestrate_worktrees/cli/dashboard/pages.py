"""What each tab shows of the selected worker. A page is lines of plain text, so nothing in it can act."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.operations import changes, watching
from orchestrate_worktrees.operations.objects import looking_git
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store

Tab = Literal["pane", "diff", "handoff", "task"]
TABS: tuple[Tab, ...] = ("pane", "diff", "handoff", "task")

_MAX_LINES, _MAX_LINE_LENGTH, _MAX_FILES = 5000, 2000, 200
_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


class Subject(NamedTuple):
    trace: str  # tells a worker from the one of that name that replaces it
    slug: str
    tab: Tab


class Line(NamedTuple):
    text: str
    style: str = ""


class Page(NamedTuple):
    lines: list[Line]
    caption: str = ""
    prose: bool = False  # lines break between words
    follows: bool = False  # the end is what matters


def remark(text: str) -> Page:
    return Page([Line(line, "dim") for line in _lines(text)], prose=True)


def read(store: Store, seen: Observation, subject: Subject) -> Page:
    worker = seen.run.by_slug[subject.slug]
    match subject.tab:
        case "pane":
            return _pane(store, seen, worker)
        case "diff":
            return _diff(store, worker)
        case "handoff":
            text = store.handoff(worker)
            return _document(text, "handoff.md") if text.strip() else remark("It has not written a handoff.")
        case "task":
            return _task(worker)


def _lines(text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").split("\n", _MAX_LINES)
    if len(lines) > _MAX_LINES:
        lines[-1] = f"… cut after {_MAX_LINES} lines"
    cut = (line if len(line) <= _MAX_LINE_LENGTH else line[:_MAX_LINE_LENGTH] + "…" for line in lines)
    return [printable(line).expandtabs(4).rstrip() for line in cut]


def _pane(store: Store, seen: Observation, worker: Worker) -> Page:
    pane = seen.panes.get(worker.slug)
    if pane and (shown := watching.pane_text(store, pane)) is not None:
        caption = "ended" if pane.dead else "live"
    else:
        shown, caption = watching.log_text(worker), "from its log"
    if not shown:
        return remark("It has printed nothing." if seen.records[worker.slug].launch else "It has not started.")
    return Page([Line(line) for line in _lines(shown)], caption, follows=True)


def _task(worker: Worker) -> Page:
    """The objective comes first, since the brief buries it."""
    brief = files.read(worker.task_file).strip()
    return _document(f"{worker.task}\n\n# Its whole brief, task.md\n\n{brief}" if brief else worker.task, "")


def _document(text: str, caption: str) -> Page:
    lines = [Line(line, "bold cyan" if re.match(r"#{1,6} ", line) else "") for line in _lines(text.strip())]
    return Page(lines, caption, prose=True)


def _diff(store: Store, worker: Worker) -> Page:
    with looking_git(store) as git:
        [work] = changes.survey(store, [worker], git, with_left_out=True)
        if work.error or not work.files:
            nothing = "\n\n".join(["It has changed nothing.", *work.left_out])
            return remark(f"It could not be read: {work.error}" if work.error else nothing)
        patch = work.patch(git)
    listing = "\n".join(wording.file_size(file) for file in work.files[:_MAX_FILES])
    lines = [Line(line, "dim") for line in _lines(listing)] if len(work.files) > 1 else []
    lines += [Line(line, "yellow") for note in work.left_out for line in _lines(note)]
    lines += _patch(_lines(patch.rstrip("\n")))
    return Page(lines if lines[0].text else lines[1:], wording.diff_size(work.summary))


def _patch(lines: list[str]) -> Iterator[Line]:
    in_header = False
    for line in lines:
        if line.startswith("diff --git "):
            in_header = True
            # Renames are off, so both halves name the same file.
            names = line.removeprefix("diff --git ")
            yield from (Line(""), Line(names[len(names) // 2 + 1 :].replace("b/", "", 1), "bold"))
        elif in_header and not line.startswith("@@"):
            if not line.startswith(("index ", "--- ", "+++ ", "new file mode 100644")):
                yield Line(line, "dim")
        else:
            in_header = False
            yield Line(line, _PATCH_STYLES.get(line[:1], ""))

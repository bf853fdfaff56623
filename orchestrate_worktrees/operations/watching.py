"""Keep looking at a session, and at one worker's screen, for as little as that can cost."""

import re
import time
from dataclasses import dataclass
from functools import cached_property

from orchestrate_worktrees.core import text
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.operations import snapshot
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.snapshot import Json
from orchestrate_worktrees.system import files, panes, processes
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Pane

_AT_LEAST_EVERY = 5  # seconds; for what leaves no mark in a file
_HISTORY = 500  # lines
_EPITAPH = re.compile(r"^Pane is dead \(.*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Look:
    seen: Observation
    snapshot: Json

    @cached_property
    def entries(self) -> dict[str, Json]:
        return {entry["id"]: entry for entry in self.snapshot["workers"]}


class Watcher:
    """Observes again only when a file or a process has changed, since asking that is far cheaper."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: Look | None = None
        self._marks: list[object] = []

    def look(self) -> Look | None:
        """The same object while nothing has changed; None while the session is not there."""
        last = self._last
        marks = self._marks_of(last.seen) if last else []
        if last is None or marks != self._marks or abs(time.time() - last.seen.now) > _AT_LEAST_EVERY:
            seen = observe(self._store) if self._store.stored_run() else None
            self._last = Look(seen, snapshot.of_observation(self._store, seen)) if seen else None
            self._marks = marks
        return self._last

    def _marks_of(self, seen: Observation) -> list[object]:
        # Records are replaced, never edited, so their folders show each change.
        folder = str(self._store.folder)
        paths = [folder, str(self._store.events)]
        for worker in seen.run.workers:
            paths += [f"{folder}/workers/{worker.slug}", worker.handoff_file]
            if (record := seen.records[worker.slug]).phase == "started":
                paths += [self._store.launch_folder(worker.slug, record.launch), worker.log_file, worker.status_file]
        living = (pane.pid for pane in (*seen.panes.values(), seen.supervisor) if pane and pane.pid and not pane.dead)
        return [*map(files.modified_at, paths), *map(processes.exists, living)]


def pane_text(store: Store, pane: Pane) -> str | None:
    """What a pane shows and lately showed. None if it has gone."""
    shown = panes.server(store).capture(pane.id, _HISTORY, timeout=3)
    return shown and _EPITAPH.sub("", shown).rstrip()


def log_text(worker: Worker) -> str:
    return text.last_lines(text.from_terminal(files.tail(worker.log_file, 100_000)), _HISTORY, 100_000)


def request(seen: Observation, slug: str) -> str | None:
    """What `approve` would allow now, if anything."""
    worker, record, evidence = seen.run.by_slug[slug], seen.records[slug], seen.evidence[slug]
    if evidence.questions:
        return evidence.questions[0]
    if evidence.report.asking and evidence.report.launch == record.lingering:
        return evidence.report.asking
    if record.phase == "pending" and worker.requires_approval and not record.approved:
        return f"It starts on this task:\n\n{worker.task}\n\nIt runs: {worker.command or worker.harness}"
    return None

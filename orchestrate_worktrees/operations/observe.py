"""Look at a session: its records, its files and one tmux listing. Looking changes nothing."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core import state, status_file, turns
from orchestrate_worktrees.core.agents import Report
from orchestrate_worktrees.core.limits import Limit
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.naps import Nap
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import Evidence, Status
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import clock, files, limits, panes, processes
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Pane


class Observation(NamedTuple):
    run: Run
    records: dict[str, Record]
    evidence: dict[str, Evidence]
    statuses: dict[str, Status]
    panes: dict[str, Pane]  # by slug
    supervisor: Pane | None
    limits: dict[str, Limit]  # by harness
    now: float

    @property
    def trouble(self) -> str | None:
        """Why the session is getting nowhere, if its supervisor keeps failing."""
        if self.supervisor and self.supervisor.trouble:
            return f"The supervisor keeps failing, so nothing new starts or is recorded: {self.supervisor.trouble}"
        return None

    @property
    def has_work(self) -> bool:
        """Whether a supervisor has anything left to do."""
        return any(self.is_unfinished(slug) for slug in self.records)

    def is_unfinished(self, slug: str) -> bool:
        record = self.records[slug]
        held = self.statuses[slug].state == "skipped" or self.statuses[slug].over_budget
        return record.phase == "started" or self.statuses[slug].sent_back or (record.phase == "pending" and not held)


def observe(store: Store) -> Observation:
    while True:
        run = store.run()
        stored = store.records(run)
        records = {slug: with_latest_turn(store, record) for slug, record in stored.items()}
        listing = list_panes(store)
        by_tag = {pane.tag: pane for pane in listing}
        own = {}
        for worker in run.workers:
            record = records[worker.slug]
            tags = (
                panes.launch_tag(worker, launch or 0)
                for launch in (record.lingering, record.launch, record.other_launch)
            )
            if pane := next((by_tag[tag] for tag in tags if tag in by_tag), None):
                own[worker.slug] = pane
        naps = clock.naps(store.naps_file)
        evidence = {w.slug: evidence_of(store, w, records[w.slug], by_tag, naps) for w in run.workers}
        for slug in (slug for slug, record in records.items() if record is not stored[slug]):
            evidence[slug] = replace(evidence[slug], new_turn=True, declared=None)  # status.md is the last turn's
        supervisor = panes.supervisor_pane(store, listing)
        started = [evidence[slug] for slug, record in records.items() if record.phase == "started"]
        # A worker's exit revives a missing supervisor.
        supervised = bool(supervisor) or any(seen.alive for seen in started) or files.is_locked(store.driver_lock)
        # What looks abandoned may only have been dealt with while we looked.
        doubtful = not supervised or any(seen.begun and not seen.alive and seen.exit_code is None for seen in started)
        if not doubtful or stored == store.records(run):
            held = limits.read(store.repository, {worker.harness for worker in run.workers if worker.harness})
            statuses = state.statuses(run, records, evidence, held, supervised, now := time.time())
            return Observation(run, records, evidence, statuses, own, supervisor, held, now)


def with_latest_turn(store: Store, record: Record) -> Record:
    is_interactive = record.definition and record.definition.mode == "interactive"
    return turns.with_latest(record, _report(store, record)) if is_interactive else record


def list_panes(store: Store) -> list[Pane]:
    try:
        return panes.server(store).panes()
    except OrchestrateError:
        return []  # whether a worker lives is then asked of its process


def evidence_of(store: Store, worker: Worker, record: Record, by_tag: dict[str, Pane], naps: Sequence[Nap]) -> Evidence:
    if record.phase != "started":
        return Evidence(active_at=record.finished_at, report=_report(store, record))
    folder = store.launch_folder(worker.slug, record.launch)
    if not os.path.exists(f"{folder}/begun"):
        return Evidence(active_at=record.started_at, report=_report(store, record))
    pane = by_tag.get(panes.launch_tag(worker, record.launch))
    alive = (pane is not None and not pane.dead) or leader(store, worker.slug, record.launch) is not None
    # After `alive`, so that an exit cannot fall between the two.
    code = files.read_number(f"{folder}/exit")
    report = _report(store, record)
    agent = report if report.launch == record.launch else None
    if agent and agent.done and agent.turn != record.turn:
        agent = replace(agent, done=False, idle=None)  # it has begun a turn since the record was read
    asked = map(files.read, open_questions(store, worker.slug, record.launch)) if agent else ()
    declared = status_file.declaration(files.read(worker.status_file, head=16_000, tail=16_000))
    declared_at = files.modified_at(worker.status_file)
    activity = (
        record.started_at,
        declared_at,
        files.modified_at(worker.log_file),
        files.modified_at(worker.handoff_file),
    )
    return Evidence(
        begun=True,
        alive=alive,
        exit_code=pane.dead_status if code is None and pane else code,
        exited_at=None if code is None else files.modified_at(f"{folder}/exit"),
        pane_dead=pane is not None and pane.dead,
        declared=declared,
        declared_at=record.declared_at if declared and declared == record.declared else declared_at or 0,
        active_at=max(filter(None, activity), default=None),
        agent=agent,
        questions=tuple(filter(None, (*asked, agent.asking if agent else None))),
        report=report,
        naps=naps,
    )


def _report(store: Store, record: Record) -> Report:
    return store.report(record.definition.slug) if record.definition and record.definition.harness else Report()


def open_questions(store: Store, slug: str, launch: int) -> list[Path]:
    """The permission requests that a headless agent is held at, oldest first."""
    asked = Path(store.launch_folder(slug, launch)).glob("*.ask")
    unanswered = (
        path for path in asked if not path.with_suffix(".answer").exists() and processes.exists(int(path.stem))
    )
    return sorted(unanswered, key=lambda path: files.modified_at(path) or 0)


def leader(store: Store, slug: str, launch: int) -> int | None:
    """The process that leads a launch's pane, if it lives."""
    folder = store.launch_folder(slug, launch)
    pid = files.read_number(f"{folder}/pid")
    return pid if pid and processes.is_running(pid, f"{folder}/pane.sh") else None


def follow(store: Store, every: float = 0.5) -> Iterator[Observation]:
    """Observe now, at each event, and at least this often."""
    while True:
        before = files.modified_at(store.events)
        yield observe(store)
        give_up = time.monotonic() + every
        while time.monotonic() < give_up and files.modified_at(store.events) == before:
            time.sleep(0.02)

"""Write the coordination files that workers and people read."""

import os
import time
from pathlib import Path

from orchestrate_worktrees.core import brief, status_file
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import State
from orchestrate_worktrees.errors import Problem
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store

MAX_LOG_BYTES = 64_000_000
KEPT_LOG_BYTES = 8_000_000


def _marker(store: Store) -> str:
    """Keeps the folder out of `git status`, and says whose it is."""
    return f"# Written by orchestrate-worktrees for {store.tag}\n*\n"


def foreign(store: Store, run: Run, stored: Run | None) -> Problem | None:
    folder = Path(run.coordination_dir)
    if stored and stored.coordination_dir == run.coordination_dir:
        return None
    if not os.path.lexists(folder) or files.read(folder / ".gitignore") == _marker(store):
        return None
    if folder.is_dir() and all(name.endswith(".tmp") for name in os.listdir(folder)):
        return None
    return Problem(
        f"the folder {folder} exists, and this session did not create it",
        "move it away, or choose another sessionName or coordinationRoot",
    )


def make_folder(store: Store, run: Run, worker: Worker) -> None:
    """Called before each write, because `git clean` may have been here."""
    if not os.path.exists(marker := f"{run.coordination_dir}/.gitignore"):
        os.makedirs(run.coordination_dir, exist_ok=True)
        files.write(marker, _marker(store))
    os.makedirs(worker.folder, exist_ok=True)


def write_brief(store: Store, run: Run, worker: Worker, state: State, briefing: brief.Briefing | None = None) -> None:
    write_status(store, run, worker, state)
    files.write(worker.task_file, brief.render(run, worker, briefing or brief.Briefing()))
    if not os.path.lexists(worker.handoff_file):
        files.write(worker.handoff_file, brief.empty_handoff(worker))


def write_status(store: Store, run: Run, worker: Worker, state: State, reason: str | None = None) -> None:
    make_folder(store, run, worker)
    files.write(worker.status_file, status_file.render(worker, state, time.time(), reason))


def shelve_handoff(worker: Worker, attempt: int) -> str | None:
    """Move an earlier attempt's handoff aside, so that it is not taken for the next one's."""
    if not os.path.lexists(worker.handoff_file) or files.read(worker.handoff_file) == brief.empty_handoff(worker):
        return None
    shelved = f"{worker.folder}/handoff-attempt-{attempt}.md"
    os.replace(worker.handoff_file, shelved)
    return shelved


def cap_logs(worker: Worker) -> None:
    for path in (worker.log_file, worker.events_file) if worker.harness else (worker.log_file,):
        _cap(path)


def _cap(path: str) -> None:
    """Cut in place, because the writer keeps the file open and appends."""
    if os.path.isfile(path) and os.path.getsize(path) > MAX_LOG_BYTES:
        with open(path, "r+b") as log:
            log.seek(-KEPT_LOG_BYTES, os.SEEK_END)
            kept = b"[orchestrate] earlier output was dropped to keep this log small\n" + log.read(KEPT_LOG_BYTES)
            log.seek(0)
            log.write(kept)
            log.truncate()

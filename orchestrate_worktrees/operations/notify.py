"""Run the plan's `notify` command when a worker fails, needs a person or meets a limit, and when the session ends."""

import os
import signal
import subprocess
from contextlib import suppress

from orchestrate_worktrees.core import placeholders, state
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system import programs, scripts
from orchestrate_worktrees.system.store import Store, load_json, save_json

TIME_LIMIT = 30

_EVENTS = {"failed": "failed", "interrupted": "failed", "waiting": "waiting"}


def announce(store: Store, seen: Observation) -> None:
    """Tell of what is new. What was told is stored, so that a new supervisor does not tell it again."""
    if not seen.run.notify:
        return
    path = store.folder / "notified.json"
    told: dict[str, str] = load_json(path) if path.exists() else {}
    news: dict[str, str] = {}
    for worker in seen.run.workers:
        status, record = seen.statuses[worker.slug], seen.records[worker.slug]
        # An end shows a moment before it is recorded, and is told only then.
        if status.state in _EVENTS and (record.phase == "ended" or (status.state == "waiting" and not record.outcome)):
            news[worker.slug] = f"{record.launch} {record.finished_at} {status.reason}"
            if told.get(worker.slug) != news[worker.slug]:
                _spawn(store, seen, _EVENTS[status.state], worker, status.state, status.reason)
        if status.resumes_at and (limit := seen.limits.get(worker.harness or "")) and limit.is_lasting:
            key = f"limit of {worker.harness}"
            if key not in news and told.get(key) != str(limit.since):
                _spawn(store, seen, "limit", worker, status.state, status.reason)
            news[key] = str(limit.since)
    states = [status.state for status in seen.statuses.values()]
    if not seen.has_work and "waiting" not in states:
        news[""] = str(max(record.finished_at or 0 for record in seen.records.values()))
        if told.get("") != news[""]:
            reason = state.budget_reached(seen.run, seen.evidence) or f"{state.tally(states)}."
            _spawn(store, seen, "ended", None, state.session_state(states), reason)
    # A limit stays told through each try that meets it again.
    news = {key: since for key, since in told.items() if key.startswith("limit of ")} | news
    if news != told:
        save_json(path, news)


def _spawn(store: Store, seen: Observation, event: str, worker: Worker | None, new_state: str, reason: str) -> None:
    """In a session of its own, so that it neither holds the supervisor up nor ends with it."""
    run = seen.run
    values = {"session_name": run.name, "repo_root": run.repo_root}
    values |= placeholders.values_for(run, worker, seen.records[worker.slug].port) if worker else {}
    message = f"{run.name}{f'/{worker.slug}' if worker else ''}: {new_state}. {reason}"
    facts = {"event": event, "state": new_state, "reason": reason, "message": message}
    env = programs.inherited() | run.defaults.env | placeholders.variables(values | facts)
    with suppress(OSError, ValueError, UsageError):
        command = placeholders.render(run.notify or "", dict.fromkeys(placeholders.NAMES, "") | values)
        argv = scripts.internal(store, "notify", command, f"{run.coordination_dir}/notify.log")
        quiet = subprocess.DEVNULL
        subprocess.Popen(argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def run_notifier(store: Store, command: str, log_file: str) -> None:
    with open(log_file if os.path.isdir(os.path.dirname(log_file)) else os.devnull, "ab") as log:
        argv = [*scripts.shell(), "-c", command]
        process = subprocess.Popen(argv, cwd=store.repository.root, stdout=log, stderr=log, start_new_session=True)
    try:
        process.wait(TIME_LIMIT)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)

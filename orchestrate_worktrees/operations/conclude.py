"""Record how an attempt ended: commit its result, or queue the next."""

import random
import time
from contextlib import suppress
from dataclasses import replace

from orchestrate_worktrees.core import handoff, schedule, state, text
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.text import one_line
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining, coordination, policy
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store


def conclude(
    store: Store, run: Run, worker: Worker, record: Record, outcome: Outcome, ended_at: float | None = None
) -> Record:
    """The caller holds the worker's lock."""
    ran = record.definition or worker
    space = Workspace(store, ran, record)
    try:
        if record.stage in ("setup", "verify") and record.phase == "started":
            record = replace(record, unmarked_at=time.time())  # stays so if the next line fails
            saw_it_end = outcome.exit_code is not None and not record.lingering
            record = space.with_context_marked(just_ended=saw_it_end)
        if outcome.state == "completed":
            record = _commit_work(space, record)
    except (OrchestrateError, OSError) as error:
        if outcome.state == "completed":
            record = replace(record, stage="commit", work_done=True)
            outcome = Outcome("failed", f"Its work could not be committed: {describe(error)}.", outcome.exit_code)
    if record.phase == "started":
        with suppress(OrchestrateError, OSError):
            record = replace(record, policy_events=policy.events(store, ran, record, outcome, space))
    with suppress(OSError):  # the record is what counts, and the worker may have put anything in this file's place
        coordination.write_status(store, run, worker, outcome.state, outcome.reason)
        coordination.cap_logs(worker)
        coordination.keep_copies(store, worker)
    if record.phase == "started" and state.will_retry(worker, record, outcome):
        record = _next_attempt(worker, record, outcome)
    else:
        verdict = handoff.parse(files.read(worker.handoff_file)).verdict if outcome.state == "completed" else None
        if verdict in ("BLOCKED", "NEEDS WORK"):
            outcome = replace(outcome, reason=f"It finished with the verdict {verdict}.")
        record = replace(record.ended(outcome, ended_at or time.time()), verdict=verdict)
    store.save_record(worker.slug, record)
    store.log_event(outcome.state, worker, outcome.reason)
    return record


def _next_attempt(worker: Worker, record: Record, outcome: Outcome) -> Record:
    if outcome.kind == "rate limit":
        pause = schedule.throttle_backoff(record.throttles + 1, random.random())
        record = replace(record.requeued(record.cause, record.note), throttles=record.throttles + 1, throttled=True)
    else:
        pause = schedule.backoff(record.failures + 1)
        record = replace(record.requeued("retry", failure_note(worker, record, outcome)), failures=record.failures + 1)
    return replace(record, not_before=time.time() + pause)


def _commit_work(space: Workspace, record: Record) -> Record:
    space.refuse_unresolved()
    if seeded := combining.seed_entries(space.git, record):
        touched = space.git.changed_paths(record.context[0][1], space.scan.tree)
        record = replace(record, unseeded=[path for path in touched if path in seeded])
    # After verify, the result is the tree that verify was given.
    return replace(record, result=space.record_result(record.means if record.stage == "verify" else None))


def failure_note(worker: Worker, record: Record, outcome: Outcome) -> str:
    note = f"Attempt {record.attempt} did not succeed. {outcome.reason} Its changes are still in the worktree."
    output = text.last_lines(text.from_terminal(files.tail(worker.log_file)))
    return f"{note} Its output ended with:\n\n{text.fenced(output)}" if output else note


def describe(error: Exception) -> str:
    """An error as the end of a sentence."""
    return one_line(str(error))[:1000].rstrip(".")

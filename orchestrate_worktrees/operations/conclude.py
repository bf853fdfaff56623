"""Record how an attempt ended: commit its result, or queue the next."""

import time
from contextlib import suppress
from dataclasses import replace

from orchestrate_worktrees.core import handoff, questions, schedule, state, text
from orchestrate_worktrees.core.handoff import Handoff
from orchestrate_worktrees.core.limits import local_time
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.text import one_line
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining, coordination, policy
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import files, limits
from orchestrate_worktrees.system.store import Store


def conclude(
    store: Store, run: Run, worker: Worker, record: Record, outcome: Outcome, ended_at: float | None = None
) -> Record:
    """The caller holds the worker's lock."""
    ran = record.definition or worker
    said = handoff.parse(files.read(worker.handoff_file))
    # A launcher may well exit with an error when it cannot go on.
    gave_up = record.stage == "work" and outcome.exit_code and outcome.kind == "other" and not outcome.terminated
    if outcome.state == "completed" or (gave_up and not ran.harness):
        outcome = questions.for_a_person(ran, said) or outcome
    space = Workspace(store, ran, record)
    try:
        if record.stage in ("setup", "verify") and record.phase == "started":
            record = replace(record, unmarked_at=time.time())  # stays so if the next line fails
            saw_it_end = outcome.exit_code is not None and not record.lingering
            record = space.with_context_marked(just_ended=saw_it_end)
        if outcome.state in ("completed", "waiting"):
            record = _commit_work(space, record)
    except (OrchestrateError, OSError) as error:
        if outcome.state == "completed":
            record = replace(record, stage="commit", work_done=True)
            outcome = Outcome("failed", f"Its work could not be committed: {describe(error)}.", outcome.exit_code)
    if record.phase == "started":
        with suppress(OrchestrateError, OSError):
            record = replace(record, policy_events=policy.events(store, ran, record, outcome, space))
    record, outcome = _what_follows(store, worker, record, outcome, said, ended_at or time.time())
    with suppress(OSError):  # the record is what counts, and the worker may have put anything in this file's place
        coordination.write_status(store, run, worker, outcome.state, outcome.reason)
        coordination.cap_logs(worker)
        coordination.keep_copies(store, worker)
    store.save_record(worker.slug, record)
    store.log_event(outcome.state, worker, outcome.reason)
    return record


def question_of(store: Store, worker: Worker) -> Outcome | None:
    """Work that has stopped for a question is not yet ready for verify."""
    return questions.for_a_person(worker, handoff.parse(store.handoff(worker)))


def _what_follows(
    store: Store, worker: Worker, record: Record, outcome: Outcome, said: Handoff, ended_at: float
) -> tuple[Record, Outcome]:
    """The record, queued again or ended; and the outcome to tell of."""
    ran = record.definition or worker
    if record.throttles and store.report(worker.slug).progressed:
        record = replace(record, throttles=0)
    if outcome.kind == "rate limit" and ran.harness:
        refusals = record.throttles + 1
        limit = limits.hold(store.repository, ran.harness, outcome.resets_at, refusals)
        told = Outcome("queued", f"{outcome.reason} It resumes at {local_time(limit.until)}.")
        return replace(record.requeued(record.cause, record.note), throttles=refusals), told
    if record.phase == "started" and state.will_retry(worker, record, outcome):
        failures, requeued = record.failures + 1, record.requeued("retry", failure_note(worker, record, outcome))
        return replace(requeued, failures=failures, not_before=time.time() + schedule.backoff(failures)), outcome
    if outcome.state == "completed" and questions.must_ask_again(ran, record, said):
        told = Outcome("queued", "Its verdict was unclear, so it is asked once more.")
        return record.requeued("unclear verdict", questions.FOR_A_PLAIN_VERDICT), told
    stands = outcome.state == "completed" or (outcome.state == "waiting" and outcome.kind == "other")
    verdict = questions.verdict_of(ran, said) if stands else None
    if verdict in ("BLOCKED", "NEEDS WORK") and outcome.state == "completed":
        outcome = replace(outcome, reason=f"It finished with the verdict {verdict}.")
    return replace(record.ended(outcome, ended_at), verdict=verdict), outcome


def _commit_work(space: Workspace, record: Record) -> Record:
    space.refuse_unresolved()
    if seeded := combining.seed_entries(space.git, record):
        touched = space.git.changed_paths(record.context[0][1], space.scan.tree)
        record = replace(record, unseeded=[path for path in touched if path in seeded])
    # After verify, the result is the tree that verify was given.
    record = space.with_result(record, record.means if record.stage == "verify" else None)
    return replace(record, turn_result=record.result)


def failure_note(worker: Worker, record: Record, outcome: Outcome) -> str:
    note = f"Attempt {record.attempt} did not succeed. {outcome.reason} Its changes are still in the worktree."
    output = text.last_lines(text.from_terminal(files.tail(worker.log_file)))
    return f"{note} Its output ended with:\n\n{text.fenced(output)}" if output else note


def describe(error: Exception) -> str:
    """An error as the end of a sentence."""
    return one_line(str(error))[:1000].rstrip(".")

"""A worker's life is a series of turns. An interactive agent can begin one at any time, even after it has ended."""

from dataclasses import replace

from orchestrate_worktrees.core.agents import Report
from orchestrate_worktrees.core.record import Record

# Only the conversation holds what a person typed, so this is all that can be said if the turn must be started again.
_CARRY_ON = "Your last turn was cut short. Carry on with what you were last asked to do."


def with_latest(record: Record, report: Report) -> Record:
    """The record as it is once its agent's latest turn is counted: the same object, unless that turn is new."""
    launch = record.lingering or record.launch
    if report.turn == record.turn or report.launch != launch or not _is_open_to_turns(record):
        return record
    return replace(
        record.requeued("follow-up", _CARRY_ON),
        phase="started",
        stage="work",
        launch=launch,
        lingering=None,
        other_launch=max(record.other_launch, record.launch),
        turn=report.turn,
        declared=None,
        started_at=report.turn_began_at,
        failures=0,
    )


def has_own_handoff(record: Record) -> bool:
    """False while handoff.md is still that of an earlier turn."""
    return not (record.attempt if record.phase == "pending" else record.phase == "started" and record.turn)


def _is_open_to_turns(record: Record) -> bool:
    if record.phase == "started":
        return record.outcome is None and (record.stage == "work" or record.lingering is not None)
    return record.outcome is not None and record.outcome.state != "stopped" and not record.dropped

"""A worker's state, derived from evidence. Every view and every decision starts here."""

import signal
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrate_worktrees.core import limits, outdated, rounds
from orchestrate_worktrees.core.agents import AGENTS, Report, total
from orchestrate_worktrees.core.limits import Limit
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.naps import Nap, asleep_since
from orchestrate_worktrees.core.record import Outcome, Record, State

DECLARATION_GRACE = 5
STALE_AFTER = 300
LIVE: tuple[State, ...] = ("queued", "running", "waiting")
UNSUCCESSFUL: tuple[State, ...] = ("failed", "skipped", "stopped", "interrupted")

_TERMINATED = (128 + signal.SIGTERM, 128 + signal.SIGHUP)
_SUBJECT = {"setup": "Its setup", "verify": "Its verify command"}
_DOING = {"setup": "Its setup is running.", "verify": "Its verify command is running."}


@dataclass(frozen=True)
class Evidence:
    """What can be seen of a worker's latest launch."""

    begun: bool = False
    alive: bool = False
    exit_code: int | None = None
    exited_at: float | None = None
    pane_dead: bool = False  # the pane is still there, and its process is not
    declared: State | None = None
    declared_at: float = 0
    active_at: float | None = None
    report: Report = field(default_factory=Report)  # an agent's, from whichever launch
    agent: Report | None = None  # the same, when it is from this launch
    questions: tuple[str, ...] = ()
    new_turn: bool = False  # its agent has begun a turn that the stored record does not have yet
    naps: Sequence[Nap] = ()


class Status(NamedTuple):
    state: State
    reason: str
    exit_code: int | None = None
    can_start: bool = False
    over_budget: bool = False
    sent_back: bool = False
    resumes_at: float | None = None  # when the limit that it waits out is over
    out_of_date: Sequence[str] = ()  # the earlier workers that have moved on since it started


def ending(record: Record, evidence: Evidence, now: float) -> Outcome | None:
    """How a started worker's launch ended, or must end; None while it goes on."""
    if record.outcome:
        return record.outcome
    subject, code = _SUBJECT.get(record.stage, "Its command"), evidence.exit_code
    declared = evidence.declared if record.stage == "work" else None
    agent = evidence.agent if record.stage == "work" else None
    if code and agent and agent.failure_kind == "closed":
        return Outcome("waiting", "Its CLI was closed after a turn that had no handoff.", code, "closed")
    if code and agent and agent.failure:
        return Outcome("failed", agent.failure, code, agent.failure_kind, code in _TERMINATED, agent.resets_at)
    if agent and (code == 0 or (agent.done and code is None)):
        return Outcome("completed", f"{AGENTS[agent.harness].title} finished and gave its handoff.", code)
    if code:
        return Outcome("failed", f"{subject} {_describe_exit(code)}.", code, terminated=code in _TERMINATED)
    if declared and (code == 0 or (evidence.alive and now >= evidence.declared_at + DECLARATION_GRACE)):
        verb = "success" if declared == "completed" else "failure"
        return Outcome(declared, f"It declared {verb} in status.md.", code)
    if code == 0:
        passed = record.stage == "verify"
        return Outcome("completed", "It finished and passed verify." if passed else "Its command exited with 0.", 0)
    if evidence.begun and not evidence.alive:
        if evidence.pane_dead:
            return Outcome("failed", f"{subject} was killed before its exit could be recorded.", terminated=True)
        return Outcome("interrupted", "Its pane or the machine went away while it ran.")
    if record.definition and (limit := deadline(record, evidence)) and now >= limit:
        return Outcome("failed", f"It timed out after {record.definition.timeout:g} s.")
    return None


def deadline(record: Record, evidence: Evidence) -> float | None:
    """When its turn times out. Neither the machine's sleep nor its CLI's waiting out a limit counts."""
    report = evidence.report if evidence.report.launch == (record.lingering or record.launch) else Report()
    is_paused = report.throttled or (report.idle and record.stage == "work")
    if is_paused or not (record.definition and record.definition.timeout and record.started_at):
        return None
    excused = asleep_since(record.started_at, evidence.naps) + report.throttled_for
    return record.started_at + record.definition.timeout + excused


def _describe_exit(code: int) -> str:
    if code - 128 in set(signal.Signals):
        return f"was killed by {signal.Signals(code - 128).name} (exit code {code})"
    cause = {126: " (not executable)", 127: " (command not found)"}.get(code, "")
    return f"exited with code {code}{cause}"


def will_retry(worker: Worker, record: Record, outcome: Outcome) -> bool:
    ran = record.stage in ("setup", "work", "verify")
    if outcome.kind == "rate limit":
        return True
    return outcome.state == "failed" and outcome.kind == "other" and ran and record.failures < worker.retries


def budget_reached(run: Run, evidence: Mapping[str, Evidence]) -> str | None:
    spent = total(seen.report.usage for seen in evidence.values()).cost or 0
    if run.budget_usd is None or spent < run.budget_usd:
        return None
    return (
        f"The reported cost, ${spent:.4g}, has reached the budget of ${run.budget_usd:g}; raise budgetUsd and resume."
    )


def _throttled(evidence: Iterable[Evidence]) -> set[str]:
    """The harnesses whose provider is pushing back on a running worker."""
    agents = (seen.agent for seen in evidence if seen.agent)
    return {agent.harness for agent in agents if agent.throttled}


def statuses(
    run: Run,
    records: Mapping[str, Record],
    evidence: Mapping[str, Evidence],
    held: Mapping[str, Limit],
    supervised: bool,
    now: float,
) -> dict[str, Status]:
    """`held` has each harness's latest limit. `supervised` says whether anything would act on the session."""
    found: dict[str, Status] = {}
    sent_back, out_of_date = rounds.due(run, records), outdated.causes(run, records)
    spent, throttled = budget_reached(run, evidence), _throttled(evidence.values())
    for worker in run.in_order:
        record, harness = records[worker.slug], worker.harness or ""
        if record.phase == "pending":
            status = _pending(worker, records, found, now)
            if spent and status.state != "skipped":
                status = Status("not started", spent, over_budget=True)
            elif status.can_start and harness in held and now < (until := held[harness].until):
                reason = f"{AGENTS[harness].title} met a usage limit, rate limit or overload."
                status = Status("queued", f"{reason} It resumes at {limits.local_time(until)}.", resumes_at=until)
            elif status.can_start and harness in throttled:
                status = Status("queued", f"New starts of {harness} wait, because another worker met a rate limit.")
        elif record.phase == "started":
            status = _started(worker, record, evidence[worker.slug], supervised, now)
        else:
            assert record.outcome
            status = _ended(worker, record.outcome)
            if worker.slug in sent_back:
                status = Status("queued", "A review said NEEDS WORK, so it runs again.", sent_back=True)
            elif status.state == "completed" and (editors := run.ancestors[worker.slug].intersection(sent_back)):
                status = Status("queued", f"It runs again after {listed(sorted(editors))}.")
        if worker.slug in out_of_date and status.state != "queued":
            moved_on = out_of_date[worker.slug]
            reason = f"{status.reason} {why_out_of_date(worker.slug, moved_on)}"
            status = status._replace(reason=reason, out_of_date=moved_on)
        if status.state == "queued" and not supervised:
            reason = "Nothing is running the session; --execute resumes it."
            status = Status("not started", reason, can_start=status.can_start, resumes_at=status.resumes_at)
        found[worker.slug] = status
    return found


def why_out_of_date(slug: str, moved_on: Iterable[str]) -> str:
    return f"It is out of date, as it was built on earlier work of {listed(moved_on)}: orchestrate retry {slug}."


def _ended(worker: Worker, outcome: Outcome) -> Status:
    hint = f" To answer: orchestrate send {worker.slug} TEXT." if outcome.state == "waiting" else ""
    return Status(outcome.state, outcome.reason + hint, outcome.exit_code)


def _pending(worker: Worker, records: Mapping[str, Record], earlier: Mapping[str, Status], now: float) -> Status:
    record = records[worker.slug]
    completed = [slug for slug in worker.depends_on if records[slug].completed]
    if blocked := [slug for slug in completed if records[slug].verdict == "BLOCKED"]:
        return Status("skipped", f"It depends on {listed(blocked)}, which reported BLOCKED.")
    if lost := [slug for slug in worker.depends_on if earlier[slug].state in UNSUCCESSFUL]:
        return Status("skipped", f"It depends on {listed(lost)}, which did not complete.")
    if unfinished := [slug for slug in worker.depends_on if earlier[slug].state != "completed"]:
        return Status("queued", f"It starts after {listed(unfinished)}.")
    if worker.requires_approval and not record.approved:
        return Status("waiting", f"It needs approval to start: orchestrate approve {worker.slug}.")
    if now < record.not_before:
        return Status("queued", f"Attempt {record.attempt} failed; the next follows after a pause.")
    return Status("queued", "It starts as soon as it has a free slot and its worktree.", can_start=True)


def _started(worker: Worker, record: Record, evidence: Evidence, supervised: bool, now: float) -> Status:
    outcome = ending(record, evidence, now)
    if outcome is None:
        if not evidence.begun:
            return Status("queued", "Its pane is starting.")
        if evidence.agent and record.stage == "work":
            return _of_agent(evidence.agent, evidence.questions)
        return Status("running", _DOING.get(record.stage, "Its command is running."))
    if outcome.state == "completed":
        if supervised:
            return Status("running", "It has finished, and its result is being recorded.")
        return Status("interrupted", "It finished, but its result is not recorded yet; --execute does that.")
    if evidence.alive and evidence.exit_code is None:
        return Status("running", f"It is being ended. {outcome.reason}")
    if will_retry(worker, record, outcome):
        reason = f"{outcome.reason} It will be retried."
        return Status("queued", reason, outcome.exit_code, resumes_at=outcome.resets_at)
    return _ended(worker, outcome)


def _of_agent(agent: Report, questions: tuple[str, ...]) -> Status:
    if waiting := next(iter(questions), agent.idle):
        return Status("waiting", waiting)
    doing = "is waiting out a rate limit or overload" if agent.throttled else "is working"
    return Status("running", f"{AGENTS[agent.harness].title} {doing}.")


def health(state: str, evidence: Evidence, now: float) -> str:
    if state == "running":
        active_at = evidence.active_at or 0
        return "stale" if now - active_at - asleep_since(active_at, evidence.naps) >= STALE_AFTER else "healthy"
    if state in ("failed", "interrupted"):
        return "degraded"
    return "healthy" if state in ("completed", "waiting") else "unknown"


def session_state(states: Iterable[str]) -> str:
    present = set(states)
    if not present:
        return "missing"
    if present.intersection(LIVE):
        return "active"
    if "failed" in present:
        return "failed"
    return "completed" if present == {"completed"} else "idle"


def tally(states: Iterable[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in Counter(states).items())

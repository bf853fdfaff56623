"""What a handoff leaves to be asked: of a person, or of its own author."""

import re

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.handoff import Handoff
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.rounds import judges
from orchestrate_worktrees.core.text import clipped
from orchestrate_worktrees.core.verdicts import UNCLEAR

FOR_A_PLAIN_VERDICT = (
    "Your handoff gave no plain verdict. Under `## Verdict`, write SHIP, NEEDS WORK or BLOCKED, and nothing else. "
    "If anything must be fixed first, that is NEEDS WORK. Put your reasons under `## Findings`."
)


def for_a_person(worker: Worker, said: Handoff) -> Outcome | None:
    """A reviewer's BLOCKED is about the work of others. Anyone else's means that it cannot go on by itself."""
    if said.verdict != "BLOCKED" or worker.reviews:
        return None
    remarks = [re.sub(r"(?i)^\W*(verdict\W+)?blocked\b\W*", "", item) for item in said.under_verdict]
    asked = [item for item in (*remarks, *said.sections["openQuestions"]) if not wording.is_nothing(item)]
    question = clipped(" ".join(asked or said.sections["summary"]), 1000)
    question += "." if question[-1:].isalnum() else ""
    return Outcome("waiting", f"It reported BLOCKED: {question}" if question else "It reported BLOCKED.", 0)


def verdict_of(worker: Worker, said: Handoff) -> str | None:
    """UNCLEAR if it judges the work of others, and not in a way that we can read."""
    is_judging = judges(worker) or re.search(r"(?i)\bship", " ".join(said.under_verdict))
    return said.verdict or (UNCLEAR if said.under_verdict and is_judging else None)


def must_ask_again(worker: Worker, record: Record, said: Handoff) -> bool:
    """Once. A launcher that is no reviewer, or gave no verdict at all, may have no agent behind it to ask."""
    if said.verdict or record.cause == "unclear verdict":
        return False
    is_unclear = verdict_of(worker, said) == UNCLEAR
    return (worker.reviews or is_unclear) if worker.harness else (worker.reviews and is_unclear)

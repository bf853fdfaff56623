"""What a handoff leaves to be asked: of a person, or of its own author."""

import re

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.handoff import Handoff
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.core.rounds import judges
from orchestrate_worktrees.core.text import clipped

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


def is_verdict_unclear(worker: Worker, record: Record, said: Handoff) -> bool:
    """Whether to ask for it once more. A launcher that gave none at all may have no agent behind it to ask."""
    if said.verdict or record.cause == "unclear verdict":
        return False
    if worker.harness:
        return worker.reviews or (judges(worker) and bool(said.under_verdict))
    return worker.reviews and bool(said.under_verdict)

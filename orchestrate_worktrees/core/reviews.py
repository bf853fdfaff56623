"""Which objections to a session's work still stand."""

from collections.abc import Collection, Mapping

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.rounds import judges
from orchestrate_worktrees.core.verdicts import UNCLEAR


def is_answered(run: Run, slug: str, changed: Collection[str]) -> bool:
    """Whether an editor has worked after its NEEDS WORK. A file that a later reviewer left behind is no answer."""
    return any(other.slug in changed and not judges(other) for other in run.dependents(slug))


def objectors(run: Run, slug: str, verdicts: Mapping[str, str | None], changed: Collection[str]) -> list[Worker]:
    """The workers whose verdict stands against this one's work, itself included."""
    return [
        worker
        for worker in (run.by_slug[slug], *run.dependents(slug))
        if (verdicts[worker.slug] in ("NEEDS WORK", UNCLEAR) and not is_answered(run, worker.slug, changed))
        or (verdicts[worker.slug] == "BLOCKED" and (worker.slug == slug or judges(worker)))
    ]

"""Wait for workers to end, or to need a person."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from orchestrate_worktrees.core.state import LIVE
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import supervisor
from orchestrate_worktrees.operations.observe import Observation, follow, observe
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store

_TROUBLE_PATIENCE = 5  # seconds for a failing supervisor to recover

Ending = Literal["completed", "unsuccessful", "needs a person", "timed out"]


@dataclass(frozen=True)
class Waited:
    ending: Ending
    workers: list[str]  # those that the ending is about
    seen: Observation


def wait(
    store: Store,
    slugs: Collection[str] = (),
    any_one: bool = False,
    timeout: float | None = None,
    past_people: bool = False,
    on_change: Callable[[Observation], None] = lambda seen: None,
) -> Waited:
    """With `past_people`, a worker that is held at a dialog or a gate is waited for like any other."""
    began = untroubled_at = time.monotonic()
    for seen in follow(store):
        if seen.has_work and not seen.supervisor:
            with suppress(OrchestrateError):
                supervisor.ensure(store)
            seen = observe(store)
        on_change(seen)
        wanted = [slug for slug in seen.statuses if not slugs or slug in slugs]
        ended = [slug for slug in wanted if has_ended(store, seen, slug)]
        if len(ended) == len(wanted) or (any_one and ended):
            completed = all(seen.statuses[slug].state == "completed" for slug in ended)
            return Waited("completed" if completed else "unsuccessful", ended, seen)
        needed = set(wanted).union(*(seen.run.ancestors[slug] for slug in wanted))
        waiting = [slug for slug, status in seen.statuses.items() if slug in needed and status.state == "waiting"]
        # One whose turn has ended on a question will do no more until it is started again.
        if waiting and (not past_people or any(seen.records[slug].awaits_answer for slug in waiting)):
            return Waited("needs a person", waiting, seen)
        untroubled_at = untroubled_at if seen.trouble else time.monotonic()
        if time.monotonic() > untroubled_at + _TROUBLE_PATIENCE and not past_people:
            return Waited("needs a person", [slug for slug in wanted if slug not in ended], seen)
        if timeout is not None and time.monotonic() - began >= timeout:
            return Waited("timed out", [slug for slug in wanted if slug not in ended], seen)
    raise AssertionError("follow never ends")


def has_ended(store: Store, seen: Observation, slug: str) -> bool:
    """An end shows a moment before it is settled: its children ended, and status.md written."""
    if seen.statuses[slug].state in LIVE:
        return False
    return seen.records[slug].phase != "started" or not (seen.supervisor or files.is_locked(store.driver_lock))

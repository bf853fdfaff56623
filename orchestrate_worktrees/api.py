"""A small typed API, for people who write their own agent loop. Calls block, and are safe to make from threads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core.delegation import Result
from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.operations import delegate as delegating
from orchestrate_worktrees.operations import launch as launching
from orchestrate_worktrees.operations import prepare, sessions
from orchestrate_worktrees.operations import snapshot as snapshots
from orchestrate_worktrees.operations import wait as waiting
from orchestrate_worktrees.operations.prepare import Request as Plan
from orchestrate_worktrees.operations.wait import Ending
from orchestrate_worktrees.plan.workflows import Defaults
from orchestrate_worktrees.system.store import Store

__all__ = [
    "Defaults",
    "Ending",
    "OrchestrateError",
    "Plan",
    "Result",
    "Session",
    "UsageError",
    "delegate",
    "launch",
    "load_plan",
    "snapshot",
    "wait",
]


@dataclass(frozen=True)
class Session:
    name: str
    _store: Store


def load_plan(plan: str | os.PathLike[str] | Mapping[str, Any]) -> Plan:
    """Read and check a plan, from a file or as a dictionary. Raises UsageError with all that is wrong."""
    loaded = prepare.request(plan) if isinstance(plan, Mapping) else prepare.load(Path(plan))
    prepare.prepare(loaded)
    return loaded


def launch(plan: Plan, resume: bool = False) -> Session:
    """Launch or resume, and return once every worker that can start has started."""
    store = launching.launch(plan, resume).store
    return Session(store.name, store)


def snapshot(session: Session | str, git: bool = False) -> dict[str, Any]:
    """The snapshot that `orchestration-status` prints. A string is a session's name or a plan's path."""
    if isinstance(session, str):
        return snapshots.take(sessions.find(session), with_git=git)
    return snapshots.take(sessions.Target(session._store, {"type": "session", "value": session.name}), with_git=git)


def wait(session: Session | str, workers: Sequence[str] = (), timeout: float | None = None) -> Ending:
    """Wait until the workers end or one needs a person, or for `timeout` seconds, and say which."""
    store = sessions.launched(session) if isinstance(session, str) else session._store
    slugs = sessions.named_slugs(store.run(), workers)
    return waiting.wait(store, slugs, timeout=timeout).ending


def delegate(task: str, role: str | None = None, defaults: Defaults | None = None) -> Result:
    """Run one worker to its end. A worker that fails is a result whose `ok` is false, not an exception."""
    return delegating.collect(delegating.start(delegating.request(task, role, defaults or Defaults())))

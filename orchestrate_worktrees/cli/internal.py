"""The jobs that our own panes run. Not for users: `python -m … JOB ROOT COMMON SESSION [ARGUMENT…]`."""

import sys
from collections.abc import Callable
from pathlib import Path

from orchestrate_worktrees.cli import console
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import Store


def _supervise(store: Store) -> None:
    """Reached through `standby`, which holds the driver lock."""
    from orchestrate_worktrees.cli.narration import narrator
    from orchestrate_worktrees.operations.supervisor_loop import supervise

    supervise(store, narrator(), console.warn)


def _revive(store: Store) -> None:
    from orchestrate_worktrees.operations.supervisor import revive

    revive(store)


def _enter(store: Store, slug: str, launch: str, stage: str) -> None:
    from orchestrate_worktrees.operations.stages import enter

    sys.exit(0 if enter(store, slug, int(launch), stage) else 1)


def _agent(store: Store, slug: str) -> None:
    from orchestrate_worktrees.operations.agent import run_agent

    sys.exit(run_agent(store, slug, console.show))


def _ask(store: Store, slug: str) -> None:
    from orchestrate_worktrees.operations.agent_asks import ask

    print(ask(store, slug, sys.stdin.read()))


def _cap(store: Store, slug: str) -> None:
    from orchestrate_worktrees.operations.coordination import cap_logs

    cap_logs(store.run().by_slug[slug])


def _notify(store: Store, command: str, log_file: str) -> None:
    from orchestrate_worktrees.operations.notify import run_notifier

    run_notifier(store, command, log_file)


_JOBS: dict[str, Callable[..., None]] = {
    "supervise": _supervise,
    "revive": _revive,
    "enter": _enter,
    "agent": _agent,
    "ask": _ask,
    "cap": _cap,
    "notify": _notify,
}


def _run(job: str, root: str, common: str, session: str, *arguments: str) -> None:
    _JOBS[job](Store(Repository(Path(root), Path(common)), session), *arguments)


def main(arguments: list[str]) -> None:
    console.run(lambda: _run(*arguments))


if __name__ == "__main__":
    main(sys.argv[1:])

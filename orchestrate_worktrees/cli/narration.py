"""Say when a worker's state changes."""

import sys
import time
from collections.abc import Callable

from orchestrate_worktrees.cli import console
from orchestrate_worktrees.operations.observe import Observation


def terminal_narrator() -> Callable[[Observation], None]:
    """Silent unless a person is looking."""
    return narrator() if sys.stderr.isatty() else lambda seen: None


def narrator() -> Callable[[Observation], None]:
    shown: dict[str, str] = {}

    def narrate(seen: Observation) -> None:
        for slug, status in seen.statuses.items():
            if shown.get(slug, "queued") != status.state:
                shown[slug] = status.state
                console.say(f"{time.strftime('%X')} {slug}: {status.state}. {status.reason}")

    return narrate

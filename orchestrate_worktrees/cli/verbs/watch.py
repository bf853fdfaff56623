"""`watch`."""

import os
import sys

from orchestrate_worktrees.cli import options
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import sessions


@options.verb
@options.session
def watch(session: str | None) -> int:
    """Show a live dashboard, and act on workers from it.

    Press ? there for its keys. Leaving it leaves the workers running.

    \b
    Example:
      orchestrate watch -s plan.json
    """
    store = sessions.launched(session)
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        raise OrchestrateError(
            "the dashboard needs a terminal",
            "use `orchestrate status` for a table, or `orchestrate wait` to follow the session",
        )
    from orchestrate_worktrees.cli.dashboard.app import show  # Textual is slow to import, and --help loads each verb

    return show(store)

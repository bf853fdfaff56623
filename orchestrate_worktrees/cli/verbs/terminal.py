"""`logs` and `attach`."""

import os
import subprocess
import sys

import click

from orchestrate_worktrees.cli import options
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import sessions, terminal
from orchestrate_worktrees.system.store import Store


@options.verb
@options.worker
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the worker ends.")
@options.session
def logs(name: str, follow: bool, session: str | None) -> None:
    """Print what a worker wrote to its pane, as plain text.

    \b
    Example:
      orchestrate logs api -f
    """
    store = sessions.launched(session)
    for text in terminal.log(store, sessions.choose(store.run(), [name])[0], follow):
        print(text, end="", flush=True)


@options.verb
@options.optional_worker
@options.session
def attach(name: str | None, session: str | None) -> None:
    """Go to the tmux session, or to a worker's pane.

    \b
    Example:
      orchestrate attach api
    """
    store = sessions.launched(session)
    go_to(store, sessions.choose(store.run(), [name])[0] if name else None)


def go_to(store: Store, worker: Worker | None) -> None:
    command, env = terminal.attach_command(store, worker), dict(os.environ)
    if "attach-session" in command:
        if not sys.stdin.isatty():
            raise OrchestrateError("attaching needs a terminal", "use `orchestrate logs WORKER` to read a pane")
        env.pop("TMUX", None)  # another server's, which would make tmux refuse
    if subprocess.run(command, env=env).returncode:
        raise OrchestrateError("tmux could not show the session")

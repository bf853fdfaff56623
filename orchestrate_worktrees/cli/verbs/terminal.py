"""`logs` and `attach`."""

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
    for text in terminal.log(store, sessions.choose_one(store.run(), name), follow):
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
    go_to(store, sessions.choose_one(store.run(), name) if name else None)


def go_to(store: Store, worker: Worker | None) -> None:
    argv, env, takes_terminal = terminal.attachment(store, worker)
    if takes_terminal and not sys.stdin.isatty():
        raise OrchestrateError("attaching needs a terminal", "use `orchestrate logs WORKER` to read a pane")
    if subprocess.run(argv, env=env).returncode:
        raise OrchestrateError("tmux could not show the session")

"""`send`, `stop`, `retry`, `approve` and `deny`."""

import signal
import sys

import click

from orchestrate_worktrees.cli import console, options
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.operations import control, sessions, talking


@options.verb
@options.worker
@click.argument("text")
@options.session
def send(name: str, text: str, session: str | None) -> None:
    """Give a worker another turn with TEXT, answer its question, or type into its pane.

    \b
    Examples:
      orchestrate send api "Also cover the empty list."
      orchestrate send api - < notes.md
    """
    store = sessions.launched(session)
    worker = sessions.choose_one(store.run(), name)
    console.say(talking.send(store, worker, sys.stdin.read() if text == "-" else text))


@options.verb
@options.workers
@options.session
def stop(names: tuple[str, ...], session: str | None) -> None:
    """End workers, with all their children. Their worktrees stay.

    \b
    Examples:
      orchestrate stop api
      orchestrate stop   # all of them
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # we may be running in one of their panes
    store = sessions.launched(session)
    stopped = control.stop(store, sessions.choose(store.run(), names))
    console.say(f"Stopped {listed(stopped)}." if stopped else "Nothing was running.")


@options.verb
@options.worker
@click.option("-m", "--message", default="", metavar="TEXT", help="A note to add to its brief.")
@click.option("--resolve", is_flag=True, help="First have a worker resolve each conflict between its predecessors.")
@click.option("--launcher-command", metavar="COMMAND", help="What that worker runs (default: the plan's).")
@options.session
def retry(name: str, message: str, resolve: bool, launcher_command: str | None, session: str | None) -> None:
    """Run a worker again in its worktree, and then its skipped dependents.

    A worker that waits out a limit tries again at once.

    \b
    Example:
      orchestrate retry api -m "The fixture is in tests/data."
    """
    store = sessions.launched(session)
    worker = sessions.choose_one(store.run(), name)
    if resolve:
        from orchestrate_worktrees.operations.resolving import resolve_predecessors

        resolve_predecessors(store, worker, launcher_command, console.say)
    control.retry(store, worker, message)
    console.say(f"{worker.slug} runs again.")


@options.verb
@options.worker
@options.session
def approve(name: str, session: str | None) -> None:
    """Allow what a worker is waiting for.

    \b
    Example:
      orchestrate approve deploy
    """
    _answer(name, session, True)


@options.verb
@options.worker
@options.session
def deny(name: str, session: str | None) -> None:
    """Refuse what a worker is waiting for.

    \b
    Example:
      orchestrate deny deploy
    """
    _answer(name, session, False)


def _answer(name: str, session: str | None, approved: bool) -> None:
    store = sessions.launched(session)
    worker = sessions.choose_one(store.run(), name)
    talking.answer(store, worker, approved)
    console.say(f"{'Approved' if approved else 'Denied'} {worker.slug}.")

"""`wait`."""

from collections.abc import Collection

import click

from orchestrate_worktrees.cli import console, options, tables
from orchestrate_worktrees.cli.narration import terminal_narrator
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.operations import sessions, snapshot
from orchestrate_worktrees.operations import wait as operation
from orchestrate_worktrees.system.store import Store

EXIT_CODES = {"completed": 0, "unsuccessful": 1, "needs a person": 3, "timed out": 124}


@options.verb
@options.workers
@click.option("--any", "any_one", is_flag=True, help="Return as soon as one of them has ended.")
@click.option("--timeout", metavar="DURATION", callback=options.duration, help="Give up after, say, 90s or 1h30m.")
@options.session
@options.as_json
def wait(names: tuple[str, ...], any_one: bool, timeout: float | None, session: str | None, as_json: bool) -> int:
    """Wait until the workers end, or one needs a person.

    Exits with 0 if they completed, 1 if not, 3 if one needs a person, and 124 on a timeout.

    \b
    Examples:
      orchestrate wait && orchestrate merge
      orchestrate wait api ui --any --timeout 10m
    """
    store = sessions.launched(session)
    slugs = sessions.named_slugs(store.run(), names)
    return wait_and_report(store, slugs, any_one, timeout, as_json)


def wait_and_report(
    store: Store,
    slugs: Collection[str] = (),
    any_one: bool = False,
    timeout: float | None = None,
    as_json: bool = False,
) -> int:
    waited = operation.wait(store, slugs, any_one, timeout, on_change=terminal_narrator())
    taken = snapshot.of_observation(store, waited.seen, only={*slugs, *waited.workers} if slugs else ())
    if as_json:
        console.show_json(taken)
    else:
        tables.show_workers(taken)
    if waited.ending == "timed out":
        console.say(f"Timed out waiting for {listed(waited.workers)}.")
    elif waited.ending == "needs a person":
        console.say(f"Waiting for a person: {listed(waited.workers)}.")
    return EXIT_CODES[waited.ending]

"""Show a launch as it goes."""

import sys

from orchestrate_worktrees.cli import console
from orchestrate_worktrees.cli.saved_text import describe_saved
from orchestrate_worktrees.core.names import counted
from orchestrate_worktrees.core.state import tally
from orchestrate_worktrees.operations import launch as operation
from orchestrate_worktrees.operations.launch import Launched, Listener
from orchestrate_worktrees.operations.prepare import Request
from orchestrate_worktrees.system.inflating import Inflation
from orchestrate_worktrees.system.store import Store

_BAR_WIDTH = 24


def launch(request: Request, resume: bool = False, inflation: Inflation | None = None) -> Launched:
    return operation.launch(request, resume, Listener(console.warn, describe_saved, _progress), inflation)


def say_detached(store: Store) -> None:
    if store.stored_run():
        name = store.name
        console.say(f'\nDetached from "{name}", which goes on.')
        console.say(f"  Come back:  orchestrate wait -s {name}; orchestrate report -s {name}")
        console.say(f"  Stop it:    orchestrate stop -s {name}")


def detach(launched: Launched, as_json: bool) -> int:
    """Print the session's name, for a script to come back with."""
    if as_json:
        console.show_json({"session": launched.store.name})
    else:
        console.show(launched.store.name)
    return 1 if launched.unstartable else 0


def _progress(started: int, total: int) -> None:
    if sys.stderr.isatty() and total:
        bar = ("#" * (_BAR_WIDTH * started // total)).ljust(_BAR_WIDTH, "-")
        line = f"Starting workers [{bar}] {started}/{total}" if started < total else ""
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def describe(launched: Launched) -> None:
    seen, name = launched.seen, launched.store.name
    for slug in launched.unstartable:
        console.tell("error", f"{slug}: {seen.statuses[slug].reason}")
    others = tally(status.state for slug, status in seen.statuses.items() if slug not in launched.started)
    verb = "Resumed" if launched.resumed else "Launched"
    console.say(f'{verb} "{name}": {counted(len(launched.started), "worker")} started{others and f"; {others}"}.')
    console.say(f"  Files:   {seen.run.coordination_dir}")
    console.say(f"  Status:  orchestrate status -s {name}")
    console.say(f"  Attach:  orchestrate attach -s {name}")

"""`list` and `status`."""

from orchestrate_worktrees.cli import console, options, tables
from orchestrate_worktrees.core.names import slugify
from orchestrate_worktrees.core.state import tally
from orchestrate_worktrees.operations import sessions, snapshot
from orchestrate_worktrees.operations.observe import observe


@options.verb
@options.as_json
def list_command(as_json: bool) -> None:
    """List this repository's sessions.

    \b
    Example:
      orchestrate list --json
    """
    found = [snapshot.of_observation(store, observe(store)) for store in sessions.all_here()]
    if as_json:
        console.show_json([each["session"] | each["aggregates"] for each in found])
    elif found:
        rows = [(s["session"]["id"], s["session"]["state"], tally(w["state"] for w in s["workers"])) for s in found]
        tables.show_table(("SESSION", "STATE", "WORKERS"), rows)
    else:
        console.say("This repository has no sessions. Launch one with `orchestrate-worktrees PLAN --execute`.")


@options.verb
@options.workers
@options.session
@options.as_json
def status(names: tuple[str, ...], session: str | None, as_json: bool) -> None:
    """Show each worker's state, and why.

    \b
    Examples:
      orchestrate status
      orchestrate status api -s plan.json --json
    """
    target = sessions.find(session)
    run = target.store.stored_run()
    taken = snapshot.take(target, sessions.named_slugs(run, names) if run else list(map(slugify, names)))
    if as_json:
        console.show_json(taken)
    else:
        tables.show_workers(taken)
        if not taken["workers"]:
            console.say("No such session has been launched; `orchestrate-worktrees PLAN --execute` launches one.")

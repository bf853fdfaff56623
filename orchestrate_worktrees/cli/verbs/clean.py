"""`clean` and `restore`."""

import signal
from pathlib import Path
from typing import Any

import click

from orchestrate_worktrees.cli import console, options
from orchestrate_worktrees.cli.saved_text import describe_saved
from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.status_file import iso_time
from orchestrate_worktrees.operations import clean as cleaning
from orchestrate_worktrees.operations import restore as restoring
from orchestrate_worktrees.operations import sessions
from orchestrate_worktrees.operations.saving import Saved


@options.verb
@options.workers
@click.option("-f", "--force", is_flag=True, help="Stop running workers too. Their work is still saved.")
@options.session
@options.as_json
def clean(names: tuple[str, ...], force: bool, session: str | None, as_json: bool) -> None:
    """Remove panes, worktrees and branches, saving unlanded work first.

    \b
    Examples:
      orchestrate clean
      orchestrate clean api --force
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # we may be running in the session that we close
    store = sessions.launched(session)
    workers = sessions.choose(store.run(), names)
    saved = cleaning.clean(store, workers, force)
    if as_json:
        console.show_json([_as_json(entry) for entry in saved])
    describe_saved(saved)
    console.say(f"Removed {listed(worker.slug for worker in workers)}." if names else f'Removed "{store.name}".')


@options.verb
@options.optional_worker
@click.option("--from", "stamp", metavar="STAMP", help="Which save to take, from the list (default: the newest).")
@options.session
@options.as_json
def restore(name: str | None, stamp: str | None, session: str | None, as_json: bool) -> None:
    """List what clean saved, or bring a worker's work back in a new worktree.

    \b
    Examples:
      orchestrate restore
      orchestrate restore api
    """
    store = sessions.find(session).store if session else None
    repository, only = (store.repository, store.name) if store else (sessions.repository_here(), None)
    if name is None:
        return _list(restoring.saved_in(repository, only), as_json)
    restored = restoring.restore(repository, only, name, stamp)
    if as_json:
        console.show_json([_as_json(restored.saved) | {"branch": restored.branch, "worktree": str(restored.worktree)}])
    else:
        console.say(f"Restored {restored.saved.worker} on the branch {restored.branch}, in:")
        console.show(str(restored.worktree))
    for ref in restored.saved.other_refs:
        how = "git stash apply" if ref.endswith(".autostash") else "git log -p"
        console.say(f"Also saved: {how} {ref}")
    return console.say(f"Its handoff and log are in {restored.saved.folder}")


def _list(saved: list[Saved], as_json: bool) -> None:
    from orchestrate_worktrees.cli.tables import show_table

    if as_json:
        console.show_json([_as_json(entry) for entry in saved])
    elif saved:
        rows = [(entry.session, entry.worker, Path(entry.folder).parent.name, _holds(entry)) for entry in saved]
        show_table(("SESSION", "WORKER", "STAMP", "SAVED"), rows)
    else:
        console.say("Nothing has been saved.")


def _holds(saved: Saved) -> str:
    parts = [saved.ref, *saved.other_refs, counted(len(saved.kept), "kept file") if saved.kept else None]
    return ", ".join(filter(None, parts)) or "handoff and log only"


def _as_json(saved: Saved) -> dict[str, Any]:
    return {
        "session": saved.session,
        "worker": saved.worker,
        "savedAt": iso_time(saved.saved_at),
        "stamp": Path(saved.folder).parent.name,
        "ref": saved.ref,
        "otherRefs": saved.other_refs,
        "folder": saved.folder,
        "keptFiles": saved.kept,
        "removedIgnoredPaths": saved.dropped,
    }

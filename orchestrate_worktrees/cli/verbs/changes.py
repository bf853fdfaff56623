"""`diff` and `conflicts`."""

import os
import re
import sys
from collections.abc import Sequence

import click

from orchestrate_worktrees.cli import console, options
from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.text import one_line, printable
from orchestrate_worktrees.errors import OrchestrateError, Problem
from orchestrate_worktrees.operations import changes, sessions
from orchestrate_worktrees.operations.changes import Work
from orchestrate_worktrees.operations.conflicts import predict
from orchestrate_worktrees.operations.objects import looking_git

_ACTIVE = re.compile(r"[\x07\x08\x0e\x0f\x1b\x80-\x9f]|\r(?!\n)")
_LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@options.verb
@options.workers
@click.option("--stat", is_flag=True, help="Only count the changed lines of each file.")
@options.session
@options.as_json
def diff(names: tuple[str, ...], stat: bool, session: str | None, as_json: bool) -> None:
    """Show each worker's own changes, committed or not.

    Unchanged seeds and its predecessors' work are left out.

    \b
    Examples:
      orchestrate diff --stat
      orchestrate diff api | less
    """
    store = sessions.launched(session)
    with looking_git(store) as git:
        works = changes.survey(store, sessions.choose(store.run(), names), git, with_left_out=True)
        if as_json:
            console.show_json(
                [
                    {
                        "worker": w.worker.slug,
                        **w.summary,
                        "leftOut": w.left_out,
                        "patch": None if stat else w.patch(git),
                    }
                    for w in works
                    if not w.error
                ]
            )
        for work in () if as_json else works:
            if not work.error:
                console.show(f"# {work.worker.slug}: {wording.diff_size(work.summary)}")
                for note in work.left_out:
                    console.show(f"# {one_line(note)}")
                for file in work.files if stat else ():
                    console.show(f"  {wording.file_size(file)}")
                if not stat:
                    _show_patch(work.patch(git))
    _refuse_unread(works)


def _show_patch(patch: str) -> None:
    if not sys.stdout.isatty():
        # Line ends and encodings stay, so that it can be applied. A pipe may still lead to a terminal.
        sys.stdout.flush()
        sys.stdout.buffer.write(os.fsencode(_ACTIVE.sub("\ufffd", patch)))
        return
    for line in printable(patch).splitlines():
        print(line if os.environ.get("NO_COLOR") else click.style(line, fg=_LINE_COLOURS.get(line[:1])))


@options.verb
@options.workers
@options.session
@options.as_json
def conflicts(names: tuple[str, ...], session: str | None, as_json: bool) -> int:
    """Predict conflicts between workers, and with the target branch.

    This works while they run. Exits with 1 if there are any.

    \b
    Example:
      orchestrate conflicts --json
    """
    store = sessions.launched(session)
    run = store.run()
    wanted = {worker.slug for worker in sessions.choose(run, names)}
    with looking_git(store) as git:
        works = changes.survey(store, run.in_order, git)
        found = [conflict for conflict in predict(store, run, works, git) if wanted.intersection(conflict.workers)]
    if as_json:
        console.show_json([vars(conflict) for conflict in found])
    else:
        for conflict in found:
            console.show(wording.conflict_line(vars(conflict)))
    _refuse_unread(works)
    if not found and not as_json:
        console.show("No conflicts.")
    return 1 if found else 0


def _refuse_unread(works: Sequence[Work]) -> None:
    for work in works:
        if work.worktree_gone:
            console.warn(f"{work.worker.worktree} is gone, so only the commits of {work.worker.slug} count")
    OrchestrateError.raise_any(
        [Problem(f"could not read {work.worker.slug}: {work.error}") for work in works if work.error]
    )

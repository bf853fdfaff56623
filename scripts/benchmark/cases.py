"""What is timed. A case takes a fresh sandbox and a tool, and returns the seconds for each of its rows."""

import json
import os
import shlex
import statistics
import time
from functools import partial

from click import ClickException

from . import repository
from .launch import launch, wait_until

HANDOFF = """\
## Summary
- Moved the parser into a module of its own.
- Errors now name the line and the column.

## Files Changed
- `src/parser.py`
- `tests/test_parser.py`

## Validation
- `pytest`: 48 passed

## Remaining Risks
- Input that is not UTF-8 is untested.
"""


def large(box, tool):
    result = launch(box, tool, repository.create(box, tracked=5000))
    return {
        "All running, 5,000 files": result.all_running,
        "First running, 5,000 files": result.first_running,
        "Command returned, 5,000 files": result.returned,
    }


def relaunch(box, tool):
    files = repository.create(box, tracked=5000)
    worktrees = launch(box, tool, files, replaceExisting=True).worktrees
    for worktree in worktrees:
        edits = {name: files[name] + f"Edited in {worktree.name}\n" for name in list(files)[1::250]}
        repository.write(worktree, {**edits, f"notes/{worktree.name}.txt": "A new file\n"})

    result = launch(box, tool, files, replaceExisting=True)
    if tool.saves_work:
        saved = box.run("git", "log", "--all", "-m", "--name-only", "--format=", "--", "notes")
        if not all(f"notes/{worktree.name}.txt" in saved for worktree in worktrees):
            raise ClickException(f"{tool.name}: the relaunch lost a worker's edits")
    return {"All running again with `replaceExisting`, 5,000 files, edits left": result.all_running}


def seeded(box, tool):
    files = repository.create(box, tracked=700, ignored=3000)
    result = launch(box, tool, files, seedPaths=[repository.SEED_FOLDER])
    return {"All running, 700 files and a 3,000-file ignored seed folder": result.all_running}


def small(box, tool):
    return {"All running, 700 files": launch(box, tool, repository.create(box, tracked=700)).all_running}


def real(box, tool):
    files = repository.commit(box, repository.standard_library())
    return {f"All running, Python's standard library ({len(files):,} files)": launch(box, tool, files).all_running}


def status(box, tool, workers):
    handoff = box.root / "handoff.md"
    handoff.write_text(HANDOFF)
    hand_off = f"cp {shlex.quote(str(handoff))} {{handoff_file_sh}}"
    plan = launch(box, tool, repository.create(box, tracked=700), workers, then=hand_off).plan

    def shows_handoffs():
        snapshot = json.loads(box.run(*tool.status, plan))
        return sum("Moved the parser" in str(entry["outputs"]) for entry in snapshot["workers"]) == workers

    wait_until(shows_handoffs, "the snapshot to show every handoff")
    os.sync()
    # One call is too short to time well.
    seconds = statistics.median(timed(box, *tool.status, plan) for _ in range(9))
    return {f"`orchestration-status`, {workers} workers": seconds}


def timed(box, *command):
    began = time.perf_counter()
    box.run(*command)
    return time.perf_counter() - began


CASES = {
    "large": large,
    "relaunch": relaunch,
    "seeded": seeded,
    "small": small,
    "real": real,
    "status-8": partial(status, workers=8),
    "status-32": partial(status, workers=32),
}

"""Time one launch, and check that every worker started in a complete worktree."""

import json
import os
import shlex
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from click import ClickException

PATIENCE = 120


@dataclass(frozen=True)
class Launch:
    """The times are seconds since the command was started."""

    plan: Path
    worktrees: list[Path]
    first_running: float
    all_running: float
    returned: float


def launch(box, tool, files, workers=8, then="true", **keys):
    """Launch workers that leave a mark, run the command `then`, and stay alive. `keys` go in the plan."""
    marks = box.root / "marks"
    marks.mkdir(exist_ok=True)
    for mark in marks.iterdir():
        mark.unlink()
    plan = box.root / "plan.json"
    # pwd is built into the shell, so the mark's file time is when the command began.
    command = f"pwd >{shlex.quote(str(marks))}/{{worker_slug}}; {then}; exec sleep 600"
    entries = [{"name": f"w{number}", "task": f"Do part {number}."} for number in range(workers)]
    plan.write_text(json.dumps({"sessionName": "bench", "launcherCommand": command, "workers": entries, **keys}))

    # Earlier writes must not slow this launch.
    os.sync()
    touch_memory()
    began = file_clock(box.root)
    box.run(*tool.launch, plan, "--execute")
    returned = file_clock(box.root)
    wait_until(lambda: sum(bool(mark.read_text()) for mark in marks.iterdir()) == workers, "workers to start")

    starts = {Path(mark.read_text().rstrip("\n")): mark.stat().st_ctime for mark in marks.iterdir()}
    if len(starts.keys() - {box.repo}) != workers:
        raise ClickException(f"{tool.name}: not every worker started in a worktree of its own")
    for worktree, started in starts.items():
        check_complete(box, worktree, files, started)
    seconds = [started - began for started in starts.values()]
    return Launch(plan, list(starts), min(seconds), max(seconds), returned - began)


def touch_memory():
    """A virtual machine may get its memory from the host on first use, which at random doubles a checkout's time."""
    bytearray(b"x") * 1_000_000_000


def file_clock(folder):
    """The time as files record it, which can lag the system's clock by a few milliseconds."""
    with tempfile.TemporaryFile(dir=folder) as file:
        return os.fstat(file.fileno()).st_ctime


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise ClickException(f"gave up waiting for {what}")
        time.sleep(0.05)


def check_complete(box, worktree, files, started):
    """Check afterwards, by change times: a worker that checked for itself would slow the others' launch."""
    for name, text in files.items():
        if not (worktree / name).is_file() or (worktree / name).read_text() != text:
            raise ClickException(f"{worktree / name} is missing or wrong")
    for path in [worktree, *worktree.rglob("*")]:
        if path.lstat().st_ctime > started:
            raise ClickException(f"{path} changed after its worker had started")
    if changes := box.run("git", "status", "--porcelain", cwd=worktree):
        raise ClickException(f"{worktree} is not clean:\n{changes}")

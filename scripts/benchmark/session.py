"""Drive our own commands in a sandbox, for the cases that the reference has no counterpart for."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from click import ClickException

COMMANDS = Path(sys.executable).parent


def write_plan(box, workers, **keys):
    """`workers` is a number of them, or a list of their keys."""
    given = [{}] * workers if isinstance(workers, int) else workers
    entries = [{"name": f"w{number}", "task": f"Do part {number}.", **own} for number, own in enumerate(given)]
    plan = box.root / "plan.json"
    plan.write_text(json.dumps({"sessionName": "bench", "workers": entries, **keys}))
    return plan


def timed(box, program, *arguments, code=0):
    """Return the milliseconds that a command takes."""
    began = time.perf_counter()
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run([COMMANDS / program, *arguments], cwd=box.repo, env=box.env, text=True, **quiet)
    if done.returncode != code:
        raise ClickException(f"{program} {' '.join(map(str, arguments))} exited with {done.returncode}\n{done.stderr}")
    return 1000 * (time.perf_counter() - began)


def execute(box, workers, *flags, **keys):
    os.sync()
    return timed(box, "orchestrate-worktrees", write_plan(box, workers, **keys), "--execute", *flags)


def snapshot(box):
    return json.loads(box.run(COMMANDS / "orchestration-status", "bench"))

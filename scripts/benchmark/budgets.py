"""Latency, idle cost and growth. A case returns the figure for each of its rows, whose name gives the unit."""

import contextlib
import shlex
import statistics
import threading
import time
from itertools import pairwise

import psutil

from . import repository
from .session import execute, snapshot, timed

IDLE_SECONDS = 45  # three of the supervisor's full looks
MEGABYTE = 1e6


def handover(box):
    repository.create(box, tracked=100)
    marks = box.root / "marks"
    marks.mkdir()
    mark = f"{shlex.quote(str(marks))}/{{worker_slug}}"
    command = f"pwd >{mark}.start; echo work >{{worker_slug}}; sleep 0.5; pwd >{mark}.end"
    execute(box, [{}, *({"dependsOn": [f"w{number}"]} for number in range(7))], "--wait", launcherCommand=command)
    gaps = [
        1000 * ((marks / f"w{later}.start").stat().st_ctime - (marks / f"w{earlier}.end").stat().st_ctime)
        for earlier, later in pairwise(range(8))
    ]
    return {
        "From an exit to its dependent running, 100 files: median of a chain of 8 (ms)": statistics.median(gaps),
        "The same: slowest in the chain (ms)": max(gaps),
    }


def idle(box):
    repository.create(box, tracked=100)
    execute(box, 32, launcherCommand="exec sleep 600")
    time.sleep(3)  # for the supervisor to start
    taken = snapshot(box)
    supervisor = psutil.Process(taken["session"]["supervisor"]["pid"])
    panes = [psutil.Process(worker["runtime"]["pid"]) for worker in taken["workers"]]
    server = panes[0].parent()
    before = cpu_seconds(supervisor) + cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    used = cpu_seconds(supervisor) + cpu_seconds(server) - before
    ours = panes + [child for child in server.children() if child.name() == "cat"]
    return {
        "Idle, 32 workers: the supervisor, its children and tmux (% of a core)": 100 * used / IDLE_SECONDS,
        "The same: the supervisor's resident memory (MB)": supervisor.memory_info().rss / MEGABYTE,
        "The same: our resident memory per worker, shared pages included (MB)": sum(p.memory_info().rss for p in ours)
        / 32
        / MEGABYTE,
    }


def cpu_seconds(process):
    return sum(process.cpu_times()[:4])


@contextlib.contextmanager
def peak_memory(box):
    """Yields a list whose one item becomes the most that any Python process of the sandbox held, in MB."""
    peak, done, seen = [0], threading.Event(), {}

    def sample():
        while not done.wait(0.1):
            for pid in psutil.pids():
                with contextlib.suppress(psutil.Error, SystemError):
                    # The newest processes may not have become what they will be.
                    if pid not in seen:
                        process = psutil.Process(pid)
                        ours = "orchestrate" in " ".join(process.cmdline()[:6]) and "python" in process.exe()
                        seen[pid] = process if ours and process.environ().get("HOME") == box.env["HOME"] else None
                    if seen[pid]:
                        peak[0] = max(peak[0], seen[pid].memory_info().rss / MEGABYTE)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def growth(box, workers, files, log_megabytes=0):
    repository.create(box, tracked=files)
    noise = f"yes {'x' * 99} | head -c {log_megabytes}000000; " if log_megabytes else ""
    with peak_memory(box) as peak:
        rows = {
            "Launch to all completed (s)": execute(box, workers, "--wait", launcherCommand=f"{noise}echo work >out")
            / 1000
        }
        rows["`orchestration-status` (ms)"] = timed(box, "orchestration-status", "bench")
        if log_megabytes:
            rows["`logs` (ms)"] = timed(box, "orchestrate", "logs", "w0")
            rows["Left on disk (MB)"] = next(box.repo.glob(".orchestration/*/*/output.log")).stat().st_size / MEGABYTE
        else:
            rows["`clean` (s)"] = timed(box, "orchestrate", "clean") / 1000
    return rows | {"Our largest process (MB)": peak[0]}

"""A sandbox, with what we know to be true of it apart from the product's own account."""

import contextlib
import os
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil
from support import PATIENCE, Sandbox, alive, contents, write

from . import disk, graph


class Violation(Exception):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")


class Note(NamedTuple):
    """A line of the workers' journal."""

    position: int
    event: str
    id: str
    value: str  # a process id or a token
    path: str = ""


class Harm(NamedTuple):
    """A fault, and the stretch of the journal during which it struck."""

    kind: str
    victim: str | None  # None when it may have hit any worker
    began: int
    ended: int


class World:
    def __init__(self, box):
        self.box = box
        graph.furnish(box)
        self.disk = disk.of(box)
        self.plans = []
        self.command = None
        self.stopping = False  # whether we have asked for workers to be stopped
        self.harms = []
        self.hits = Counter()  # by kind and phase
        self.completed = {}  # by id, the journal's length when it was first reported so
        self.forfeited = set()  # the edits that went with a worktree that we removed
        self.story = []
        self.checkout = self.main_checkout()
        self._trace = write(box.root / "git-trace", "")
        self._output = box.root / "output"

    def use(self, plan):
        self.plans.append(plan)
        self.box.plan(*plan["workers"], **{key: value for key, value in plan.items() if key != "workers"})

    def definition(self, id):
        plan = self.plans[int(id[1:])]
        return plan | next(worker for worker in plan["workers"] if worker["task"] == id)

    # Commands

    def start(self, *command):
        with self._output.open("w") as output:
            tracing = {"GIT_TRACE": str(self._trace)}
            self.command = self.box.start(*command, env=tracing, stdout=output, stderr=output)

    def is_busy(self):
        return self.command is not None and self.command.poll() is None

    def output(self):
        return self._output.read_text(errors="replace") if self.command else ""

    def finish(self):
        """Wait for the command, and return its exit code."""
        shown = " ".join(Path(word).name for word in self.command.args)
        if not self.within(2 * PATIENCE, lambda: not self.is_busy()):
            raise Violation("a command hung", shown)
        code, output, self.command = self.command.returncode, self.output(), None
        self.story.append(f"{shown} exited with {code}" + (f": {output.strip()[-600:]}" if code else ""))
        # Ctrl-C may fall while Python itself starts, before any line of ours has run.
        too_early = output.rstrip().endswith("KeyboardInterrupt") and "/orchestrate_worktrees/" not in output
        if "Traceback (most recent call last)" in output and not too_early:
            raise Violation("a command crashed", output)
        return code

    def run(self, *command):
        self.start(*command)
        return self.finish()

    # Time

    @staticmethod
    def within(seconds, condition, pause=0.02):
        deadline = time.monotonic() + seconds
        while not (value := condition()) and time.monotonic() < deadline:
            time.sleep(pause)
        return value

    def await_git_calls(self, count):
        """Moments are counted in git calls, which mean the same on a slow machine as on a fast one."""
        with self._trace.open("rb") as trace:
            trace.seek(0, 2)
            calls = 0

            def reached():
                nonlocal calls
                calls += trace.read().count(b"built-in:")
                return calls >= count or (self.command and not self.is_busy())

            self.within(PATIENCE if self.command else 0.5, reached, 0.002)

    @contextlib.contextmanager
    def frozen_in_a_git_write(self):
        """Suspend the command while its git holds a lock, and yield whether it did. Chance alone seldom hits that."""
        locks = ["index.lock", "HEAD.lock", "packed-refs.lock", "refs/heads/main.lock"]
        for name in (worker["name"] for worker in self.plans[-1]["workers"]):
            locks += [f"refs/heads/orchestrator-job-{name}.lock", f"worktrees/repo-job-{name}/locked"]
        paths = [f"{self.box.repo}/.git/{lock}" for lock in locks]
        deadline, caught = time.monotonic() + 0.5, False
        while not caught and self.is_busy() and time.monotonic() < deadline:
            caught = any(os.access(path, os.F_OK) for path in paths)
        try:
            yield caught and self._signal_command(signal.SIGSTOP)
        finally:
            self._signal_command(signal.SIGCONT)

    def _signal_command(self, number):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.command.pid, number)
            return True
        return False

    # Facts

    def journal(self):
        return [Note(position, *line.split()) for position, line in enumerate(self.box.notes("journal"))]

    def working(self):
        """The start of each command that runs now."""
        return [note for note in self.journal() if note.event == "start" and alive(int(note.value))]

    def supervisors(self):
        found = []
        for process in self.box.processes():
            with contextlib.suppress(psutil.Error, SystemError):
                found += [process] if "supervise" in process.cmdline() else []
        return found

    def panes(self):
        """The id, process id and title of each live pane."""
        rows = (row.split(" ", 3) for row in self.box.panes("#{pane_dead} #D #{pane_pid} #T"))
        return [(pane, int(pid), title) for dead, pane, pid, title in rows if dead == "0"]

    def worktrees(self):
        return sorted(self.box.repo.parent.glob("repo-*"))

    def tokens_in(self, *commits):
        found = self.box.git("grep", "-hoE", graph.TOKEN, *commits, "--", code=None) if commits else ""
        return set(found.split())

    def main_checkout(self):
        box = self.box
        return {
            "files": contents(box.repo, skip=(".git", ".orchestration")),
            "index": set(box.git("ls-files", "--stage").splitlines()),
            "status": set(box.git("--no-optional-locks", "status", "--porcelain=2", "--branch").splitlines()),
        }


@contextlib.contextmanager
def new_world(private_mounts=False):
    # Not under TMPDIR, which can be too long for a tmux socket.
    with tempfile.TemporaryDirectory(prefix="endure-", dir="/tmp") as folder, contextlib.ExitStack() as stack:
        root = Path(folder).resolve() / "box"
        root.mkdir()
        if private_mounts:
            stack.enter_context(disk.mounted(root / "work"))
        box = stack.enter_context(contextlib.closing(Sandbox(root, root.parent)))
        yield World(box)

"""Find and end the processes of a worker."""

import os
import select
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.environment import LAUNCH_MARK

if TYPE_CHECKING:
    from subprocess import Popen

    from psutil import Process

GRACE = 3
WAKE = signal.SIGURG  # ignored by default, so harmless to a process that took over an old id


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def is_running(pid: int, script: str) -> bool:
    """Whether `pid` runs `script`, rather than whatever has that id since a reboot."""
    if not exists(pid):
        return False
    import psutil

    try:
        return script in psutil.Process(pid).cmdline()
    except psutil.Error:
        return False


def output_lines(process: "Popen[bytes]") -> Iterator[bytes]:
    """Read until the process has ended, even if a child that it left still holds the pipe."""
    assert process.stdout
    pending: list[bytes] = []
    while True:
        ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if ended else 0.5)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                break
            *lines, rest = chunk.split(b"\n")
            for line in lines:
                yield b"".join((*pending, line, b"\n"))
                pending.clear()
            pending.append(rest)
        elif ended:
            break
    if any(pending):
        yield b"".join((*pending, b"\n"))


def wake(pid: int | None) -> None:
    with suppress(OSError):
        if pid:
            os.kill(pid, WAKE)


def end_all(mark: str, leaders: Collection[int] = (), spare: int | None = None) -> None:
    """End each process whose mark starts with `mark`, and all under `leaders`: first TERM, then KILL.

    The leaders go last, because a pane hangs up on its children when its leader ends.
    """
    import psutil

    def sweep(chosen: Callable[["Process"], bool]) -> None:
        patience = time.monotonic() + GRACE
        while victims := [process for process in _find(mark, leaders) if chosen(process)]:
            if time.monotonic() > patience + GRACE:
                raise OrchestrateError(f"process {victims[0].pid} would not end", "end it yourself, and try again")
            for victim in victims:
                with suppress(psutil.Error):
                    victim.send_signal(signal.SIGTERM if time.monotonic() < patience else signal.SIGKILL)
                    victim.resume()
            if not files.wait_until(lambda: not any(map(_lives, victims)), patience - time.monotonic()):
                _kill(victims)

    sweep(lambda process: process.pid not in leaders and process.pid != spare)
    if set(leaders) - {spare}:
        sweep(lambda process: process.pid != spare)


def _kill(victims: list["Process"]) -> None:
    import psutil

    for victim in victims:
        with suppress(psutil.Error):
            victim.kill()
    files.wait_until(lambda: not any(map(_lives, victims)), GRACE)


def _lives(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _find(mark: str, leaders: Collection[int]) -> list["Process"]:
    import psutil

    everyone, found = [], {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            everyone.append(process)
            if os.getsid(pid) in leaders or process.environ().get(LAUNCH_MARK, "").startswith(mark):
                found[pid] = process
    # A child may have dropped the mark and left the pane's session.
    children = defaultdict(list)
    for process in everyone if found else ():
        with suppress(psutil.Error):
            children[process.ppid()].append(process)
    stack = list(found.values())
    while stack:
        unseen = [child for child in children[stack.pop().pid] if child.pid not in found]
        found.update((child.pid, child) for child in unseen)
        stack += unseen
    return [process for pid, process in found.items() if pid != os.getpid() and _lives(process)]

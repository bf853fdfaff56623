"""Find and end the processes of a worker."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.environment import LAUNCH_MARK, started_with
from orchestrate_worktrees.system.sharing import shared

if TYPE_CHECKING:
    from psutil import Process

GRACE = 3
_SETTLES_IN = 0.5
_TRUST_FOR = 10  # too short for a process id to come round again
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
        return script in (started_with(psutil.Process(pid).cmdline) or ())
    except psutil.Error:
        return False


def wake(pid_file: files.AnyPath) -> None:
    with suppress(OSError):
        if pid := files.read_number(pid_file):
            os.kill(pid, WAKE)


def end_all(mark: str, leaders: Collection[int] = (), spare: Collection[int] = ()) -> list[str]:
    """End each process whose mark starts with `mark`, and all under `leaders`: first TERM, then KILL.

    The leaders go last, because a pane hangs up on its children when its leader ends. The process groups in
    `spare` are left alone. Returns their names and ids: a whole command line could hold a secret.
    """
    import psutil

    names: dict[int, str] = {}

    def sweep(chosen: Callable[["Process"], bool]) -> None:
        patience = time.monotonic() + GRACE
        while victims := [process for process in _find(mark, leaders) if chosen(process)]:
            if time.monotonic() > patience + GRACE:
                raise OrchestrateError(f"process {victims[0].pid} would not end", "end it yourself, and try again")
            for victim in victims:
                with suppress(psutil.Error, SystemError):
                    names[victim.pid] = victim.name()
                with suppress(psutil.Error):
                    victim.send_signal(signal.SIGTERM if time.monotonic() < patience else signal.SIGKILL)
                    victim.resume()
            if not files.wait_until(lambda: not any(map(_lives, victims)), patience - time.monotonic()):
                _kill(victims)

    sweep(lambda process: process.pid not in leaders and _ask(os.getpgid, process.pid) not in spare)
    if set(leaders) - set(spare):
        sweep(lambda process: _ask(os.getpgid, process.pid) not in spare)
    return [f"{name} (pid {pid})" for pid, name in names.items()]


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


class _Sighting(NamedTuple):
    process: "Process"
    parent: int
    mark: str
    alive_since: float  # at the latest
    read_at: float


_sightings: dict[int, _Sighting] = {}


@shared
def _everyone() -> list[_Sighting]:
    """Reading every process for every worker would grow with the square of their number."""
    import psutil

    now, earlier, our_start = time.monotonic(), dict(_sightings), psutil.Process().create_time()
    _sightings.clear()
    for pid in psutil.pids():
        known = earlier.get(pid)
        known = known if known and now - known.read_at < _TRUST_FOR else None
        # A process that has just forked may not have its own environment yet.
        if known and known.read_at - known.alive_since > _SETTLES_IN:
            _sightings[pid] = known
            continue
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                alive_since = known.alive_since if known else now - max(our_start - process.create_time(), 0)
                _sightings[pid] = _Sighting(process, process.ppid(), _mark_of(process), alive_since, now)
    return list(_sightings.values())


def _mark_of(process: "Process") -> str:
    return (started_with(process.environ) or {}).get(LAUNCH_MARK, "")


def _ask(question: Callable[[int], int], pid: int) -> int | None:
    try:
        return question(pid)
    except OSError:
        return None


def _find(mark: str, leaders: Collection[int]) -> list["Process"]:
    found, children = {}, defaultdict(list)
    for process, parent, its_mark, *_ in _everyone():
        children[parent].append(process)
        if its_mark.startswith(mark) or (leaders and _ask(os.getsid, process.pid) in leaders):
            found[process.pid] = process
    # A child may have dropped the mark and left the pane's session.
    stack = list(found.values())
    while stack:
        unseen = [child for child in children[stack.pop().pid] if child.pid not in found]
        found.update((child.pid, child) for child in unseen)
        stack += unseen
    return [process for pid, process in found.items() if pid != os.getpid() and _lives(process)]

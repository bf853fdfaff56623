"""Notice when the machine has slept. The supervisor keeps the list, for every process that looks at the session."""

import json
import time
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.naps import Nap
from orchestrate_worktrees.system import files

_NAP = 3  # seconds; the supervisor looks up three times as often
_KEPT = 1000


def naps(path: Path) -> list[Nap]:
    """Those that were noted, and one that has only just ended: the monotonic clock stands still in sleep."""
    try:
        wall, monotonic, noted = json.loads(files.read(path))
    except ValueError:
        return []
    now = time.time()
    lost = (now - wall) - max(time.monotonic() - monotonic, 0)
    return [*map(tuple, noted), *([(wall, wall + lost)] if lost > _NAP else [])]


class Heartbeat:
    """Also notices what the monotonic clock does not: a virtual machine that was paused while its host slept."""

    def __init__(self, path: Path) -> None:
        self._path, self._naps = path, naps(path)
        self._last, self._written = time.time(), 0.0

    def beat(self) -> None:
        now = time.time()
        if now - self._last > _NAP:
            self._naps = [*self._naps, (self._last, now)][-_KEPT:]
        self._last = now
        if abs(now - self._written) > 0.5:
            self._written = now
            with suppress(OSError):  # a full disk is no reason to stop supervising
                files.write(self._path, json.dumps([now, time.monotonic(), self._naps]))

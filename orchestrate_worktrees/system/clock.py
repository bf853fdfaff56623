"""Notice when the machine has slept. The supervisor keeps the list, for every process that looks at the session."""

import json
import time
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.naps import Nap
from orchestrate_worktrees.system import files

_NAP = 3  # seconds; the supervisor looks up three times as often
_KEPT = 1000


def _offset() -> float:
    """This grows in sleep, in which the monotonic clock stands still."""
    return time.time() - time.monotonic()


def naps(path: Path) -> list[Nap]:
    """Those that were noted, and one that has only just ended."""
    try:
        offset, noted = json.loads(files.read(path))
    except ValueError:
        return []
    now, lost = time.time(), _offset() - offset
    return [*map(tuple, noted), *([(now - lost, now)] if lost > _NAP else [])]


class NapKeeper:
    """Goes by the gaps between its looks, so it also notices a virtual machine that was paused while its host slept."""

    def __init__(self, path: Path) -> None:
        self._path, self._naps, self._looked_at = path, naps(path), time.time()
        self._saved_offset, self._saved_count = 0.0, 0
        with suppress(ValueError):
            self._saved_offset, noted = json.loads(files.read(path))
            self._saved_count = len(noted)

    def look(self) -> None:
        now = time.time()
        if now - self._looked_at > _NAP:
            self._naps.append((self._looked_at, now))
        self._looked_at = now
        if len(self._naps) != self._saved_count or abs(_offset() - self._saved_offset) > 1:
            self._naps = self._naps[-_KEPT:]
            with suppress(OSError):  # a full disk is no reason to stop supervising
                files.write(self._path, json.dumps([offset := _offset(), self._naps]))
                self._saved_offset, self._saved_count = offset, len(self._naps)

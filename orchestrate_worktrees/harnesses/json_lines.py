"""Read the JSON lines that a CLI appends to a file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Tail:
    """Reads what another process appends to a file."""

    def __init__(self, path: str | Path, from_end: bool = False) -> None:
        self._file = open(path, "rb")  # noqa: SIM115 (it stays open, in case the file is removed)
        self._file.seek(0, 2 if from_end else 0)
        self._partial = b""

    def lines(self, last_call: bool = False) -> Iterator[str]:
        while True:
            self._partial += self._file.readline()
            if not (self._partial.endswith(b"\n") or (last_call and self._partial)):
                return
            line, self._partial = self._partial, b""
            yield line.decode(errors="replace").rstrip()

    def rows(self) -> Iterator[Json]:
        return filter(None, map(parse_line, self.lines()))


def parse_line(line: str) -> Json | None:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None

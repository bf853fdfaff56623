"""Move a change from one version of a file to another, line by line."""

import re
from bisect import bisect_left, bisect_right
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from orchestrate_worktrees.core import credentials
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system.git import Git

_DIFF = (
    "diff",
    "--no-index",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--text",
    "-U0",
    "--inter-hunk-context=0",
)
_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class _Hunk(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_Hunk") -> bool:
        return self.start < other.end and other.start < self.end


def split(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def added(old: str, new: str) -> str:
    """The lines of `new` that `old` has nowhere."""
    known = set(split(old))
    return "".join(line for line in split(new) if line not in known)


def adds_credential(old: str, new: str) -> bool:
    """Such lines never become a worker's, not even when it edits their neighbours."""
    return bool(credentials.possible(added(old, new)))


def only_reformats(old: str, new: str) -> bool:
    return _words(old) == _words(new)


def replay(old: str, new: str, onto: str, beside: bool = False) -> str | None:
    """Make in `onto` the change from `old` to `new`. None if `onto` has changed the same lines, or their neighbours.

    With `beside`, neighbours are no obstacle.
    """
    lines = split(old)
    theirs = _hunks(lines, split(onto))
    ours = [hunk for hunk in _hunks(lines, split(new)) if hunk not in _touching(theirs, hunk)]
    if any(not beside or other.overlaps(hunk) for hunk in ours for other in _touching(theirs, hunk)):
        return None
    return _apply(lines, ours + theirs)


def take_out(before: str, after: str, now: str) -> str | None:
    """Return `now` without the change from `before` to `after`. None if part of it was edited or moved, and remains."""
    lines, present, plain = split(after), set(split(now)), _words(before)
    theirs, ours = _hunks(lines, split(now)), []
    for hunk in _hunks(lines, split(before)):
        if only_reformats("".join(lines[hunk.start : hunk.end]), "".join(hunk.lines)):
            continue  # it tells nothing, and the worker's lines follow its layout
        near = _touching(theirs, hunk)
        written = [line for other in near for line in other.lines]
        if any(other.overlaps(hunk) for other in near):
            telling = [line for line in lines[hunk.start : hunk.end] if _words(line) - plain]
            if present.intersection(telling) or (_words("".join(telling)) - plain) & _words("".join(written)):
                return None
        elif hunk.start < hunk.end or not set(hunk.lines).issubset(written):
            ours.append(hunk)
    return _apply(lines, ours + theirs)


def _touching(hunks: list[_Hunk], hunk: _Hunk) -> list[_Hunk]:
    first = bisect_left(hunks, hunk.start, key=lambda other: other.end)
    return hunks[first : bisect_right(hunks, hunk.end, key=lambda other: other.start)]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    """Git compares the lines by number, so no setting changes them and no secret is written."""
    numbers: dict[str, int] = {}
    with TemporaryDirectory(prefix="orchestrate-") as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_text("".join(f"{numbers.setdefault(line, len(numbers))}\n" for line in lines))
        code, output, error = Git(Path(folder)).attempt(*_DIFF, "old", "new")
    if code not in (0, 1):
        raise OrchestrateError(f"git diff failed: {error}")
    return [_Hunk(*_span(a, m), new[slice(*_span(b, n))]) for a, m, b, n in _HEADER.findall(output)]


def _span(line: str, count: str) -> tuple[int, int]:
    length = int(count or 1)
    start = int(line) - (length > 0)
    return start, start + length


def _apply(lines: list[str], hunks: list[_Hunk]) -> str:
    result, position = [], 0
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        result += lines[position : hunk.start] + hunk.lines
        position = hunk.end
    *most, last = result + lines[position:] or [""]
    # A line that was the file's last may lack its line end.
    return "".join(line.removesuffix("\n") + "\n" for line in most) + last

"""Move a change from one version of a file to another, line by line."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple


class _Hunk(NamedTuple):
    """The lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_Hunk") -> bool:
        return self.start < other.end and other.start < self.end

    def touches(self, other: "_Hunk") -> bool:
        return self.start <= other.end and other.start <= self.end


def split(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def added(old: str, new: str) -> str:
    """The lines of `new` that `old` has nowhere."""
    known = set(split(old))
    return "".join(line for line in split(new) if line not in known)


def replay(old: str, new: str, onto: str, beside: bool = False) -> str | None:
    """Make in `onto` the change from `old` to `new`. None if `onto` has changed the same lines, or their neighbours.

    With `beside`, neighbours are no obstacle.
    """
    lines = split(old)
    theirs = _hunks(lines, split(onto))
    ours = [hunk for hunk in _hunks(lines, split(new)) if hunk not in theirs]
    collide = _Hunk.overlaps if beside else _Hunk.touches
    if any(collide(one, other) for one in ours for other in theirs):
        return None
    return _apply(lines, ours + theirs)


def take_out(before: str, after: str, now: str) -> str | None:
    """Return `now` without the change from `before` to `after`. None if part of it was edited or moved, and remains."""
    lines, present, plain = split(after), set(split(now)), _words(before)
    theirs, ours = _hunks(lines, split(now)), []
    for hunk in _hunks(lines, split(before)):
        written = [line for other in theirs if other.touches(hunk) for line in other.lines]
        if any(other.overlaps(hunk) for other in theirs):
            telling = [line for line in lines[hunk.start : hunk.end] if _words(line) - plain]
            if present.intersection(telling) or (_words("".join(telling)) - plain) & _words("".join(written)):
                return None
        elif hunk.start < hunk.end or not set(hunk.lines).issubset(written):
            ours.append(hunk)
    return _apply(lines, ours + theirs)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [_Hunk(start, end, new[first:last]) for step, start, end, first, last in steps if step != "equal"]


def _apply(lines: list[str], hunks: list[_Hunk]) -> str:
    result, position = [], 0
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        result += lines[position : hunk.start] + hunk.lines
        position = hunk.end
    *most, last = result + lines[position:] or [""]
    # A line that was the file's last may lack its line end.
    return "".join(line.removesuffix("\n") + "\n" for line in most) + last

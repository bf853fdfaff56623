"""The globs of `owns`. `*` stays within a folder, `**` crosses folders, and a folder covers all below it."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import combinations

from orchestrate_worktrees.core.model import Run

Parts = tuple[str, ...]


def matches(path: str, globs: Iterable[str]) -> bool:
    return any(_matches(tuple(path.split("/")), _parts(glob)) for glob in globs)


def alternatives(glob: str) -> list[str]:
    """`*.{js,ts}` is `*.js` and `*.ts`."""
    found = [""]
    for index, piece in enumerate(re.split(r"\{([^{}]*,[^{}]*)\}", glob, maxsplit=4)):
        found = [start + option for start in found for option in (piece.split(",") if index % 2 else [piece])][:1000]
    return found


def _parts(glob: str) -> Parts:
    return tuple(part for part in glob.split("/") if part not in ("", "."))


def _matches(path: Parts, glob: Parts) -> bool:
    if not glob:
        return True
    if glob[0] == "**":
        return any(_matches(path[skip:], glob[1:]) for skip in range(len(path)))
    return bool(path) and (path[0] == glob[0] or fnmatchcase(path[0], glob[0])) and _matches(path[1:], glob[1:])


def overlaps(run: Run) -> Iterator[str]:
    """Describe each pair of workers that can run at once and may change the same path."""
    if run.max_parallel == 1:
        return
    for one, other in combinations([worker for worker in run.workers if worker.owns], 2):
        if one.slug in run.ancestors[other.slug] or other.slug in run.ancestors[one.slug]:
            continue
        shared = ((a, b) for a in one.owns for b in other.owns if _intersect(_covered(a), _covered(b), "**"))
        if pair := next(shared, None):
            yield f'{one.slug} and {other.slug} can run at once, and their owns overlap: "{pair[0]}" and "{pair[1]}"'


@cache
def _covered(glob: str) -> Parts:
    """A last part with a dot is taken for a file, or `**/*.md` would overlap with every path."""
    parts = _parts(glob)
    return parts if parts and "." in parts[-1][1:] else (*parts, "**")


@cache
def _intersect(one: Parts, other: Parts, star: str) -> bool:
    """Whether two patterns match a common text: paths by their parts, then parts by their characters."""
    if star in one[:1]:
        return _intersect(one[1:], other, star) or (bool(other) and _intersect(one, other[1:], star))
    if star in other[:1]:
        return _intersect(other, one, star)
    if not one or not other:
        return one == other
    if star == "**":
        same = _intersect(_characters(one[0]), _characters(other[0]), "*")
    else:
        same = fnmatchcase(one[0], other[0]) or fnmatchcase(other[0], one[0]) or min(len(one[0]), len(other[0])) > 1
    return same and _intersect(one[1:], other[1:], star)


@cache
def _characters(part: str) -> Parts:
    return tuple(re.findall(r"\[[^]]+\]|.", part, re.DOTALL))

"""Questions about repository-relative paths."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder above any of these. Most paths share theirs, so each is climbed once."""
    return {parent for folder in {path.rpartition("/")[0] for path in paths} for parent in parents(f"{folder}/")}


def is_under(path: str, roots: Container[str]) -> bool:
    return path in roots or any(parent in roots for parent in parents(path))


def is_env_file(path: str) -> bool:
    return path.rpartition("/")[2].startswith(".env")


def folded(path: str, case: bool = True) -> str:
    """The same text for all spellings that a Mac's disk takes for one name."""
    return unicodedata.normalize("NFC", path.casefold() if case else path)


def as_pattern(path: str) -> str:
    """A git wildcard pattern that matches just this path."""
    return re.sub(r"[\r\n]", "?", re.sub(r"([][*?\\ ])", r"\\\1", path))


def overlapping(touched: Sequence[set[str]]) -> Iterator[tuple[int, int]]:
    """The positions of each two sets that touch one path, in any spelling. A file also meets a folder of its name."""
    touched = [set(map(folded, own)) for own in touched]
    touching = defaultdict(list)
    for position, own in enumerate(touched):
        for path in own:
            touching[path].append(position)
    for position, own in enumerate(touched):
        paths = own.union(*map(parents, own))
        for other in {other for path in paths for other in touching.get(path, ())} - {position}:
            yield min(position, other), max(position, other)

"""What is remembered of a private file, so as to know its content wherever it turns up."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core import credentials

SAMPLE = 65_536  # bytes: a larger file is known by its size and its start
SEARCHED = 8_000_000  # bytes of each changed file
MIN_SIZE = 6  # anything shorter turns up by chance
MIN_QUOTED = 24  # shorter text, such as DEBUG=true, turns up inside other files for good reasons


class Fingerprint(NamedTuple):
    path: str
    digest: str
    lines: list[str]
    credentials: list[str]


def digest_of(size: int, content: bytes) -> str:
    return f"{size} {hashlib.blake2b(content[:SAMPLE], digest_size=12).hexdigest()}"


def read(file: str | Path, limit: int = SAMPLE) -> tuple[int, bytes]:
    """A file's size and its start. For a link, that is where it points."""
    if os.path.islink(file):
        target = os.fsencode(os.readlink(file))
        return len(target), target
    with open(file, "rb", buffering=0) as stream:
        size = os.fstat(stream.fileno()).st_size
        return size, stream.read(min(size, limit))


def significant_lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}


def of_text(path: str, text: str, digest: str = "") -> Fingerprint:
    if "\0" in text:
        return Fingerprint(path, digest, [], [])
    if len(text) >= SAMPLE:
        return Fingerprint(path, digest, [], sorted(credentials.evident(text[:SAMPLE])))
    return Fingerprint(path, digest, sorted(significant_lines(text)), sorted(credentials.possible(text)))


def of_file(root: Path, path: str) -> Fingerprint:
    size, content = read(root / path)
    return of_text(path, os.fsdecode(content), digest_of(size, content))


_digests: dict[tuple[str, int, int], str] = {}


def of_bulk_file(root: Path, path: str) -> Fingerprint:
    """For one of many in a folder of data or build output: just its digest. Workers' copies of a seed are read once."""
    status = os.lstat(file := f"{root}/{path}")
    if (key := (path, status.st_size, status.st_mtime_ns)) not in _digests:
        _digests[key] = digest_of(*read(file))
    return Fingerprint(path, _digests[key], [], [])

"""Questions about repository-relative paths."""

import re
from collections.abc import Container, Iterator


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def is_under(path: str, roots: Container[str]) -> bool:
    return path in roots or any(parent in roots for parent in parents(path))


def is_env_file(path: str) -> bool:
    return path.rpartition("/")[2].startswith(".env")


def as_pattern(path: str) -> str:
    """A git wildcard pattern that matches just this path."""
    return re.sub(r"[\r\n]", "?", re.sub(r"([][*?\\ ])", r"\\\1", path))

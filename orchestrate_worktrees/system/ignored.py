"""List the files that git does not look at, passing over well-known caches."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrate_worktrees.core.paths import parents
from orchestrate_worktrees.system import copying

# Not build, dist or target: people keep results under those names too.
_CACHE_FOLDERS = {
    "node_modules",
    "__pycache__",
    ".eggs",
    ".gradle",
    ".hypothesis",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".svelte-kit",
    ".tox",
    ".turbo",
}
# Cargo, pytest, mypy, ruff and uv leave the first in their folders. A Python environment has the second.
_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")
_CACHE_FILES = (".pyc", ".tsbuildinfo", ".DS_Store", ".eslintcache")


def _is_cache(root: Path, folder: str) -> bool:
    name = folder.rpartition("/")[2]
    marked = (os.path.exists(f"{root}/{folder}/{mark}") for mark in _CACHE_MARKS)
    return name in _CACHE_FOLDERS or name.endswith(".egg-info") or any(marked)


def cache_around(root: Path, path: str) -> str | None:
    """The outermost cache folder above `path`. One that holds its own ignore rule is not itself listed by git."""
    return next((folder for folder in reversed(list(parents(path))) if _is_cache(root, folder)), None)


def files_under(root: Path, path: str, caches: list[str] | None = None) -> Iterator[str]:
    """Yield each file and link at or below `path` that is no cache. `caches` gains the folders passed over."""

    passed_over = [] if caches is None else caches

    def descend(folder: str) -> bool:
        if is_cache := _is_cache(root, folder):
            passed_over.append(folder)
        return not is_cache

    if outer := cache_around(root, path):
        passed_over.append(outer)
        return
    for name, is_folder in copying.walk(root, path, descend):
        if not is_folder and not name.endswith(_CACHE_FILES):
            yield name


def stamps(root: Path, paths: Iterable[str]) -> dict[str, list[int]]:
    """Each file's inode, size and change time, which no program can set back."""
    found = {}
    for path in paths:
        try:
            status = os.lstat(f"{root}/{path}")
        except FileNotFoundError:
            continue
        found[path] = [status.st_ino, status.st_size, status.st_ctime_ns]
    return found

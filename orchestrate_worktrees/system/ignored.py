"""List the files that git does not look at, passing over well-known caches."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from orchestrate_worktrees.core.paths import parents
from orchestrate_worktrees.system import copying

# Not build, dist or target: people keep results under those names too.
_FOLDERS = {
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
_FILES = (".pyc", ".tsbuildinfo", ".DS_Store", ".eslintcache")
# An environment may have been made in a folder that holds other things too.
_OF_A_VENV = {"bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".lock"}


class Caches:
    """Knows the caches under `root`. Nothing that is `tracked`, nor a folder above it, is one."""

    def __init__(self, root: Path, tracked: Collection[str] = ()) -> None:
        self._root, self._tracked = root, tracked
        self.passed_over: list[str] = []

    def is_cache(self, path: str, is_folder: bool = True) -> bool:
        above, _, name = path.rpartition("/")
        if path in self._tracked:
            return False
        if name in _OF_A_VENV and self._has(above, "pyvenv.cfg"):
            return True
        if not is_folder:
            return name.endswith(_FILES)
        # Cargo, pytest, mypy, ruff and uv tag their folders.
        is_tagged = self._has(path, "CACHEDIR.TAG") and not self._has(path, "pyvenv.cfg")
        return is_tagged or name in _FOLDERS or name.endswith(".egg-info")

    def _has(self, folder: str, name: str) -> bool:
        return os.path.exists(f"{self._root}/{folder}/{name}")

    def around(self, path: str) -> str | None:
        """The outermost cache folder above `path`. One that holds its own ignore rule is not itself listed by git."""
        return next(filter(self.is_cache, reversed(list(parents(path)))), None)

    def other_files(self, path: str) -> Iterator[str]:
        """Yield each file and link at or below `path` that is no cache."""

        def is_wanted(path: str, is_folder: bool = True) -> bool:
            if is_cache := self.is_cache(path, is_folder):
                self.passed_over.append(path)
            return not is_cache

        if outer := self.around(path):
            self.passed_over.append(outer)
            return
        for name, is_folder in copying.walk(self._root, path, is_wanted):
            if not is_folder and is_wanted(name, is_folder):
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

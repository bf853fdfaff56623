"""Paths on a disk that ignores case, as a Mac's does."""

import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from orchestrate_worktrees.core.paths import folded, folders_of


def ignores_case(checkout: Path) -> bool:
    """Also for a bare repository's folder."""
    return any(
        os.path.lexists(checkout / name) and os.path.lexists(checkout / name.swapcase()) for name in (".git", "HEAD")
    )


def respelled(checkout: Path, paths: Collection[str], tracked: Collection[str] = ()) -> dict[str, str]:
    """The spelling on disk of each path that has another there. Two spellings that are both `tracked` are let be."""
    known = {*tracked, *folders_of(tracked)}

    @cache
    def names_in(folder: str) -> dict[str, str]:
        with suppress(OSError):
            return {folded(name): name for name in os.listdir(checkout / folder)}
        return {}

    @cache
    def on_disk(path: str) -> str:
        folder, slash, name = path.rpartition("/")
        folder = folder and on_disk(folder)
        found = names_in(folder).get(folded(name), name)
        # Git puts composed and decomposed letters right by itself.
        if folded(found, case=False) == folded(name, case=False) or {path, folder + slash + found} <= known:
            found = name
        return folder + slash + found

    return {path: on_disk(path) for path in paths if on_disk(path) != path}

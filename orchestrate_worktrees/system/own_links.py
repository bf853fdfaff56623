"""Lead a worktree's seeded links from the checkout's code to its own."""

import os
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from orchestrate_worktrees.system import links
from orchestrate_worktrees.system.links import NODE_MODULES

_MAX_SHIM = 65536
_TICK = 0.011  # of the clock that stamps files, at its slowest


def redirect(checkout: Path, worktree: Path, seeded: Iterable[str]) -> None:
    """Call it once all seeds are there, as one may lead to another."""
    changed = False
    for path in seeded:
        copy = worktree / path
        if copy.name == NODE_MODULES:
            if copy.is_symlink() and not _stays_in(copy, worktree) and links.into_code(copy, checkout):
                _copy_in_place(copy)
            changed |= _redirect_shims(copy / ".bin", checkout, worktree)
        for link in links.near_top(copy):
            if own := _own_target(link, checkout, worktree):
                links.point(link, os.path.relpath(own, link.parent))
                changed = True
    if changed:
        time.sleep(_TICK)  # `clean` saves a seed that differs from its source, unless it is older than seeding's end


def _stays_in(link: Path, folder: Path) -> bool:
    return Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(folder)


def _copy_in_place(link: Path) -> None:
    """What it leads to is the user's, so only a copy may be changed."""
    original = links.target(link)
    link.unlink()
    shutil.copytree(original, link, symlinks=True)
    for inner in links.near_top(link):
        if not _stays_in(inner, link):
            links.point(inner, links.target(original / inner.relative_to(link)))


def _own_target(link: Path, checkout: Path, worktree: Path) -> Path | None:
    if _stays_in(link, worktree):
        return None
    place = links.target(link)
    if place.is_relative_to(worktree) or not place.is_relative_to(checkout):
        return None
    own = worktree / (path := place.relative_to(checkout))
    # A package may be yet to be built. Anything else that the worktree lacks, such as data, is shared on purpose.
    is_package = NODE_MODULES in link.parent.relative_to(worktree).parts and NODE_MODULES not in path.parts
    return own if is_package or (os.path.exists(own) and links.target(own) != place) else None


def _redirect_shims(folder: Path, checkout: Path, worktree: Path) -> bool:
    """pnpm's scripts set NODE_PATH to full paths. Returns whether any did."""
    if links.target(folder) != folder or not folder.is_dir():
        return False  # through a link, they are not ours to change
    old, new = re.compile(b'(?<=[":])' + re.escape(os.fsencode(checkout)) + b"(?=/)"), os.fsencode(worktree)
    changed = False
    for shim in folder.iterdir():
        if not shim.is_symlink() and shim.is_file() and shim.stat().st_size < _MAX_SHIM:
            text = shim.read_bytes()
            if b"NODE_PATH=" in text and old.search(text):
                shim.write_bytes(old.sub(lambda _: new, text))
                changed = True
    return changed

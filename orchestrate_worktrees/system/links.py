"""Find the links in a folder of dependencies, without walking all of it."""

import os
from collections.abc import Iterator
from pathlib import Path

NODE_MODULES = "node_modules"


def near_top(path: Path, depth: int = 2) -> Iterator[Path]:
    """`path` if it is a link, or else the links where package managers put them."""
    if path.is_symlink():
        yield path
    elif depth and path.is_dir():
        for entry in list(os.scandir(path)):
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir() and (path.name != NODE_MODULES or entry.name.startswith(("@", ".bin"))):
                yield from near_top(Path(entry), 2 if entry.name == NODE_MODULES else depth - 1)


def target(link: Path) -> Path:
    """Where it leads in the end. Unlike `Path.resolve`, this bears a loop."""
    return Path(os.path.realpath(link))


def into_code(modules: Path, checkout: Path) -> Path | None:
    """A link in this node_modules that leads to one of the checkout's own packages."""
    if not os.path.isdir(modules):
        return None
    for link in near_top(real := target(modules)):
        place = target(link)
        is_installed = place.is_relative_to(real) or NODE_MODULES in place.parts[len(checkout.parts) :]
        if place.is_relative_to(checkout) and not is_installed:
            return link
    return None


def point(link: Path, place: str | Path) -> None:
    link.unlink()
    link.symlink_to(place)

"""Turn an entry of `seedPaths` into paths in the repository."""

import os
from pathlib import Path

from orchestrate_worktrees.core.paths import parents
from orchestrate_worktrees.errors import UsageError


def expand(entry: str, root: Path, ours: list[Path]) -> list[str]:
    """`ours` holds the folders that sessions create, which a glob never matches."""
    path = _relative(entry, root)
    if os.path.lexists(root / path) or not set("*?[").intersection(path):
        _check(path, root)
        return [_as_on_disk(path, root)]
    try:
        found = sorted(root.glob(path))
    except (ValueError, OSError) as error:
        raise UsageError(f'the seed "{entry}" is not a valid glob: {error}', "write it like src/**/*.json") from None
    matches = [
        str(match.relative_to(root))
        for match in found
        if match != root and not any(map(match.is_relative_to, ours)) and not _in_other_checkout(match, root)
    ]
    matches = [match for match in matches if not _names_git(match)]
    if not matches:
        raise UsageError(f'the seed "{entry}" matches nothing', f"globs are relative to {root}")
    for match in matches:
        _check(match, root)
    return [_as_on_disk(match, root) for match in matches]


def _as_on_disk(path: str, root: Path) -> str:
    """On a disk that ignores case, readme.md finds README.md, but git would not take them for one file."""
    found = root
    for name in path.split("/"):
        if name != name.swapcase() and os.path.lexists(found / name.swapcase()):
            names = os.listdir(found)
            name = name if name in names else next((each for each in names if each.lower() == name.lower()), name)
        found /= name
    return str(found.relative_to(root))


def _relative(entry: str, root: Path) -> str:
    full = Path(os.path.normpath(root / entry))
    # An absolute path may reach the repository through a link.
    for anchor in (root, *reversed(full.parents)):
        if full.is_relative_to(anchor) and anchor.resolve() == root:
            return str(full.relative_to(anchor))
    raise UsageError(f'the seed "{entry}" is outside the repository', f"seed paths are relative to {root}")


def _check(path: str, root: Path) -> None:
    if path == "." or _names_git(path):
        raise UsageError(f'the seed "{path}" is or holds .git', "name the files and folders that workers need")
    if link := next((parent for parent in parents(path) if os.path.islink(root / parent)), None):
        raise through_link(path, link)
    if not os.path.lexists(root / path):
        raise UsageError(f'the seed "{path}" does not exist', f"seed paths are relative to {root}")
    if not any(is_kind(root / path) for is_kind in (os.path.islink, os.path.isfile, os.path.isdir)):
        raise UsageError(f'the seed "{path}" is not a file, folder or link', "remove it from seedPaths")


def through_link(path: str, link: str) -> UsageError:
    return UsageError(
        f'the seed "{path}" would be written through the link "{link}"', "seed the link itself, or what it points to"
    )


def _names_git(path: str) -> bool:
    return ".git" in path.lower().split("/")


def _in_other_checkout(match: Path, root: Path) -> bool:
    return any((root / parent / ".git").exists() for parent in parents(str(match.relative_to(root))))

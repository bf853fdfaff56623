"""Copy and remove files and trees, keeping modes and never following a link."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.paths import parents
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import files, programs

# Tried in turn. Where it cannot clone, as across volumes, GNU's cp copies, but Apple's fails.
_CP = [["/bin/cp", "-Rpc"], ["/bin/cp", "-Rp"]] if sys.platform == "darwin" else [["cp", "-a", "--reflink=auto"]]


def is_vacant(path: Path) -> bool:
    return not os.path.lexists(path)


def has_room(root: Path, path: str) -> bool:
    """Whether a new file could be written at `path`, with no file or link in the place of a folder above it."""
    return is_vacant(root / path) and all(is_vacant(root / each) or is_folder(root / each) for each in parents(path))


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def copy_into(source_root: Path, target_root: Path, path: str) -> None:
    """Copy `path` from one root to the other, in place of whatever is there."""
    target_root.mkdir(parents=True, exist_ok=True)
    copy_into_existing(source_root, target_root, path)


def copy_into_existing(source_root: Path, target_root: Path, path: str) -> None:
    """Fails if `target_root` has gone: a worktree made anew by this would be a folder that is nobody's."""
    source, target = source_root / path, make_room(target_root, path)
    _guard_folders(source_root, target_root, path)
    if not is_folder(source):
        remove(target)
        shutil.copy2(source, target, follow_symlinks=False)
        return
    for command in _CP:
        remove(target)  # cp would copy into a folder that is there
        code, _, error = programs.run([*command, str(source), str(target)])
        if not code:
            return
    raise OrchestrateError(f"could not copy {source}: {error}")


def link_into(source_root: Path, target_root: Path, path: str) -> None:
    """Give a file a second name under the other root, so that removing the first moves it. Across volumes, copy it."""
    target = unlinked_path(target_root, path)
    target.parent.mkdir(parents=True, exist_ok=True)
    _guard_folders(source_root, target_root, path)
    if not (source_root / path).is_symlink():
        with suppress(OSError):
            return os.link(source_root / path, target)
    return copy_into_existing(source_root, target_root, path)


def _guard_folders(source_root: Path, target_root: Path, path: str) -> None:
    """A file may be private only because a folder above it is."""
    for folder in parents(path):
        if closed := ~os.stat(f"{source_root}/{folder}").st_mode & ~files.UMASK & 0o055:
            os.chmod(target := f"{target_root}/{folder}", os.stat(target).st_mode & ~closed)


def make_room(root: Path, path: str) -> Path:
    """Make the folders between `root` and `path`, and return the whole path."""
    target = unlinked_path(root, path)
    for folder in reversed(list(parents(path))):
        (root / folder).mkdir(exist_ok=True)
    return target


def unlinked_path(root: Path, path: str) -> Path:
    if link := next((parent for parent in parents(path) if os.path.islink(f"{root}/{parent}")), None):
        raise OrchestrateError(f'"{path}" would be written through the link "{link}"')
    return root / path


def remove(path: Path) -> None:
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        # Some build tools leave read-only folders.
        programs.run(["chmod", "-R", "u+rwX", str(path)])
        shutil.rmtree(path)


def empty(folder: Path, keep: str) -> None:
    for name in os.listdir(folder):
        if name != keep:
            remove(folder / name)


def walk(root: Path, path: str, descend: Callable[[str], bool] = lambda folder: True) -> Iterator[tuple[str, bool]]:
    """Yield each file, link and folder at or below `path`, and whether it is a folder."""
    if not is_folder(root / path):
        if os.path.islink(root / path) or os.path.isfile(root / path):
            yield path, False
        return
    folders = [path]
    while folders:
        folder = folders.pop()
        yield folder, True
        for entry in os.scandir(root / folder) if descend(folder) else ():
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{folder}/{entry.name}")
            elif entry.is_symlink() or entry.is_file():
                yield f"{folder}/{entry.name}", False


def same_file(one: Path, other: Path) -> bool:
    import filecmp

    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)

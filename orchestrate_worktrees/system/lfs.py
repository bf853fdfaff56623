"""Keep the Git LFS files of saved commits, which `git lfs prune` would delete: it knows only branches and tags."""

import re
from collections.abc import Sequence
from pathlib import Path

from orchestrate_worktrees.system import copying
from orchestrate_worktrees.system.git import Git

_POINTER = re.compile(r"^version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def _objects(git: Git, common: Path) -> Path:
    return common / (git.answer("config", "--path", "lfs.storage") or "lfs") / "objects"


def objects_folder(git: Git, common: Path) -> Path | None:
    """None in a repository that does not use LFS."""
    return folder if (folder := _objects(git, common)).is_dir() else None


def keep(git: Git, objects: Path, revisions: Sequence[str], folder: Path) -> None:
    """`revisions` selects commits as for `git rev-list`."""
    small = ("--objects", "--no-object-names", "--filter=blob:limit=1024", "--filter=object:type=blob")
    for oid in set(_POINTER.findall(git("cat-file", "--batch", stdin=git("rev-list", *small, *revisions) + "\n"))):
        if (objects / (path := f"{oid[:2]}/{oid[2:4]}/{oid}")).exists():
            copying.link_into(objects, folder, path)


def put_back(git: Git, common: Path, folder: Path) -> None:
    if kept := [str(file.relative_to(folder)) for file in folder.glob("*/*/*")]:
        objects = _objects(git, common)
        for path in kept:
            if not (objects / path).exists():
                copying.link_into(folder, objects, path)

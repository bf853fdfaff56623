"""Where git keeps the objects that we make: in the repository, in the session, or nowhere for long."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

_PACK = ("-c", "core.fsync=none", "-c", "pack.packSizeLimit=0", "pack-objects", "-q", "--revs", "--local", "--window=0")
_DURABLY = ("-c", "core.fsync=objects,pack-metadata", "-c", "core.fsyncMethod=batch")
_LOOSE_BELOW = 100  # objects, as with `git fetch`: a pack for each small result would slow every later git command


def repository_git(store: Store) -> Git:
    """The checkout that launched the session may be a linked worktree that has gone since."""
    root, common = store.repository.root, store.repository.common
    return Git(root if (root / ".git").exists() else common)


def session_git(store: Store) -> Git:
    return repository_git(store).with_objects(store.objects, store.repository.common / "objects")


@contextmanager
def looking_git(store: Store) -> Iterator[Git]:
    """A git that leaves no object behind."""
    with TemporaryDirectory(prefix="orchestrate-") as folder:
        yield repository_git(store).with_objects(Path(folder), store.objects, store.repository.common / "objects")


def publish(store: Store, *commits: str) -> None:
    """Move commits that `session_git` made into the repository, with just the objects that they need."""
    wanted = "\n".join([*commits, f"^{store.run().base}\n"])
    # Through a file, as the work may be larger than memory.
    with TemporaryDirectory(prefix="publishing-", dir=store.folder) as folder:
        name = session_git(store)(*_PACK, f"{folder}/pack", stdin=wanted)
        with open(f"{folder}/pack-{name}.pack", "rb") as pack:
            count = int.from_bytes(os.pread(pack.fileno(), 4, 8))  # from its header
            take_in = ("unpack-objects", "-q") if count < _LOOSE_BELOW else ("index-pack", "--stdin")
            repository_git(store)(*_DURABLY, *take_in, stdin=pack)

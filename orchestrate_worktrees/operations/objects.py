"""Where git keeps the objects that we make: in the repository, in the session, or nowhere for long."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

_PACK = ("-c", "core.fsync=none", "-c", "pack.packSizeLimit=0", "pack-objects", "-q", "--window=0")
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


def adopt(store: Store, start: str, *trees: str) -> None:
    """Copy into the session what these trees add to `start`. Git stores no object anew that it finds in the repository,
    even one that nothing there refers to, and that the next `git gc` deletes.
    """
    git = session_git(store)
    needed = git("rev-list", "--objects", "--no-object-names", *trees, "--not", f"{start}^{{tree}}").split()
    if borrowed := [name for name in needed if not os.path.exists(f"{store.objects}/{name[:2]}/{name[2:]}")]:
        (store.objects / "pack").mkdir(exist_ok=True)
        git(*_PACK, f"{store.objects}/pack/pack", stdin="\n".join(borrowed) + "\n")


def protection(store: Store, commit: str) -> str:
    """An order for `update-ref --stdin` that keeps a commit from `git gc` while the session lasts."""
    return f"update {_protected(store)}/{commit} {commit}\n"


def protect(store: Store, *commits: str) -> None:
    """For the commits that a record names: the user or a worker may move any branch away from them."""
    repository_git(store)("update-ref", "--stdin", stdin="".join(protection(store, each) for each in set(commits)))


def release(store: Store) -> None:
    git = repository_git(store)
    if orders := git("for-each-ref", "--format=delete %(refname)", f"{_protected(store)}/"):
        git("update-ref", "--stdin", stdin=orders + "\n")


def _protected(store: Store) -> str:
    return f"refs/orchestrate/sessions/{store.name}"


def publish(store: Store, *commits: str) -> None:
    """Move commits that `session_git` made into the repository, with just the objects that they need."""
    wanted = "\n".join([*commits, f"^{store.run().base}\n"])
    # Through a file, as the work may be larger than memory.
    with TemporaryDirectory(prefix="publishing-", dir=store.folder) as folder:
        name = session_git(store)(*_PACK, "--revs", "--local", f"{folder}/pack", stdin=wanted)
        with open(f"{folder}/pack-{name}.pack", "rb") as pack:
            count = int.from_bytes(os.pread(pack.fileno(), 4, 8))  # from its header
            take_in = ("unpack-objects", "-q") if count < _LOOSE_BELOW else ("index-pack", "--stdin")
            repository_git(store)(*_DURABLY, *take_in, stdin=pack)

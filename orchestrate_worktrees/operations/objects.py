"""Where git keeps the objects that we make: in the repository, in the session, or nowhere for long."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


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


def publish(store: Store, commit: str) -> None:
    """Move a commit that `session_git` made into the repository, with just the objects that it needs."""
    how = ("--quiet", "--revs", "--local", "--window=0", "--stdout")
    code, pack, error = session_git(store).attempt("pack-objects", *how, stdin=f"{commit}\n^{store.run().base}\n")
    if code:
        raise OrchestrateError(f"git pack-objects failed: {error}")
    # As loose objects, like any commit: a pack for each result would slow every later git command.
    repository_git(store)(
        "-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch", "unpack-objects", "-q", stdin=pack
    )

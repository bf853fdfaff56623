"""Account for a worktree's files. Each is in a commit, or can be made again, or must be kept as a file."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.paths import folders_of, is_env_file, is_under
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import copying, fingerprints, ignored, seeds, worktrees
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.git import SUBMODULE, Git
from orchestrate_worktrees.system.sharing import walking
from orchestrate_worktrees.system.store import Store

_NAMED_IN_A_FOLDER = 3
_OF_TOOLS = ("/__pycache__", "/node_modules/.cache", "/node_modules/.vite", "/node_modules/.vite-temp")


def files_to_keep(store: Store, run: Run, record: Record, space: Workspace, commit: str) -> list[str]:
    """Every file that `commit` does not hold as it is, and that cannot be made again."""
    stored, root, caches = space.git.files(commit), space.path, space.scan.caches()
    differing = space.git.changed_paths(commit, space.scan.tree)
    safe = {*stored, *_in_submodules(root, stored)}.difference(differing, _changed_by_filters(store, space, stored))
    with walking:
        everything = [path for name in os.listdir(root) if name != ".git" for path in caches.other_files(name)]
    # A tracked file or a seed may lie in a cache.
    everything += [path for path in differing if os.path.lexists(root / path) and not copying.is_folder(root / path)]
    everything += _changed_seeds(space, record.seeded_at or 0)
    return sorted(_irreplaceable(store, run, record, space, set(everything) - safe))


def going(space: Workspace, kept: Collection[str]) -> list[str]:
    """The ignored paths of which nothing is kept."""
    reached = {*kept, *folders_of(kept)}
    gone = (space.scan.caches().around(path) or path for path in space.scan.ignored if path not in reached)
    return list(dict.fromkeys(gone))


def outside_git(store: Store, run: Run, record: Record, space: Workspace) -> list[str]:
    """The files that the worker made or changed where git does not look, or where we do not let it."""
    roots = (*space.scan.ignored, *space.scan.withheld)
    found = _irreplaceable(
        store, run, record, space, {p for each in roots for p in space.scan.caches().other_files(each)}
    )
    noted = {(each.path, each.digest) for each in space.inventory.fingerprints}
    suspects = {path for path, _ in noted}
    return sorted(p for p in found if p not in suspects or (p, fingerprints.of_file(space.path, p).digest) not in noted)


def notes(store: Store, run: Run, record: Record, space: Workspace) -> list[str]:
    """Name the ignored files and the private ones that the worker made or changed."""
    made, ignored_roots = outside_git(store, run, record, space), set(space.scan.ignored)
    private = [path for path in made if is_under(path, space.private)]
    plain = [path for path in made if is_under(path, ignored_roots) and not is_under(path, space.private)]
    notes = [f"{_abridged(plain, ignored_roots)}, ignored by git; `git add -f` in its worktree makes a file work"]
    return (notes if plain else []) + ([f"{_abridged(private, ignored_roots)}, as that is context"] if private else [])


def _abridged(paths: list[str], roots: Collection[str]) -> str:
    groups: dict[str, list[str]] = {}
    for path in paths:
        parts = path.split("/")
        above = ("/".join(parts[:length]) for length in range(1, len(parts)))
        groups.setdefault(next((folder for folder in above if folder in roots), path), []).append(path)
    return listed(
        name
        for root, group in groups.items()
        for name in (group if len(group) <= _NAMED_IN_A_FOLDER else [f"{root}/ ({counted(len(group), 'file')})"])
    )


def _irreplaceable(store: Store, run: Run, record: Record, space: Workspace, paths: Iterable[str]) -> Iterator[str]:
    checkout, captured = Path(run.repo_root), seeds.original(store, record.seeded)
    for path, stamp in ignored.stamps(space.path, paths).items():
        original = captured.get(path, checkout / path)
        is_untouched = stamp[2] / 1e9 < (record.seeded_at or 0) and not is_env_file(path)
        if is_untouched and is_under(path, space.private_seeds) and os.path.lexists(original):
            continue
        if space.inventory.reproducible.get(path) != stamp and not copying.same_file(space.path / path, original):
            yield path


def _changed_seeds(space: Workspace, since: float) -> Iterator[str]:
    """A change to a seed is kept even if that is a cache, such as a patch to a seeded node_modules."""
    for seed in space.private_seeds:
        for path, is_folder in copying.walk(space.path, seed, lambda folder: not f"/{folder}".endswith(_OF_TOOLS)):
            if not is_folder and os.lstat(f"{space.path}/{path}").st_ctime >= since:
                yield path


def _in_submodules(root: Path, stored: dict[str, str]) -> Iterator[str]:
    """Nothing is removed while these have been edited."""
    for path, entry in stored.items():
        if entry.startswith(SUBMODULE) and (root / path / ".git").is_file():
            inner = Git(root / path).files("HEAD")
            yield from (f"{path}/{name}" for name in (".git", *inner, *_in_submodules(root / path, inner)))


def _changed_by_filters(store: Store, space: Workspace, stored: dict[str, str]) -> Iterator[str]:
    """A filter may leave part of a file out of the commit, as one that strips a notebook's outputs does."""
    if not Rules.read(space.git, store.repository.common).has_own_filters:
        return
    since = worktrees.checked_out_at(space.path)
    touched = [path for path, stamp in ignored.stamps(space.path, stored).items() if stamp[2] / 1e9 >= since]
    fields = space.git.entries("check-attr", "-z", "--stdin", "filter", stdin="".join(f"{path}\0" for path in touched))
    for path, name in zip(fields[::3], fields[2::3], strict=True):
        is_filtered = name not in ("unspecified", "unset", "lfs") and stored[path].startswith("100")
        file = space.path / path
        if is_filtered and file.is_file() and os.fsencode(space.git.content(path, stored[path])) != file.read_bytes():
            yield path

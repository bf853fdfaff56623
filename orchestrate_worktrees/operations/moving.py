"""Carry out a move of the target, and put the checkout back if that is cut short."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.target import Move, carried_folder
from orchestrate_worktrees.system import copying, environment, files, processes, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store, load_json, save_json

_LISTED = ("--pathspec-from-file=-", "--pathspec-file-nul")


@contextmanager
def turn_at(store: Store, branch: str, progress: Callable[[str], None] = lambda message: None) -> Iterator[None]:
    """One merge at a time moves a branch, in any session. Each begins by putting right one that was killed."""
    lock = store.repository.lock(f"branch.{zlib.crc32(os.fsencode(branch)):08x}")
    if files.is_locked(lock):
        progress(f"Waiting for another merge into {branch}…")
    with files.locked(lock):
        for other in Store.all_in(store.repository):
            if _branch_in_motion(other) == branch:
                _take_back(other)
        yield


def recover(store: Store) -> None:
    """Put right a move of this session's that was killed."""
    if branch := _branch_in_motion(store):
        with turn_at(store, branch):
            pass


def _branch_in_motion(store: Store) -> str | None:
    with suppress(FileNotFoundError):
        return str(load_json(_note(store))["branch"])
    return None


def move(store: Store, planned: Move, backup: Path) -> None:
    """Displaced files are first copied to `backup`. A note says that a move is under way, until it is whole."""
    git = repository_git(store).with_env(**{environment.LAUNCH_MARK: _mark(store)})
    checkout = planned.checkout
    present = [path for path in planned.displaced if checkout and _copy_if_there(checkout, backup, path)]
    for path, content in planned.carried.items():
        copying.copy_into(backup, carried_folder(backup), path)
        files.write(carried_folder(backup) / path, content, (backup / path).stat().st_mode & 0o777)
    note = {"branch": planned.branch, "old": planned.old, "new": planned.new, "backup": str(backup), "kept": present}
    save_json(_note(store), note | {"checkout": checkout and str(checkout)})
    try:
        if checkout:
            _fast_forward(git.at(checkout), planned, present)
        else:
            ref = f"refs/heads/{planned.branch}"
            git.with_hooks()("update-ref", "-m", "orchestrate: merge", ref, planned.new, planned.old or "")
    except OrchestrateError:
        with suppress(OrchestrateError, OSError):  # on a full disk, the next merge or clean does it
            _take_back(store, killed=False)
        raise
    if checkout:
        _carry_over(git.at(checkout), backup)
    _note(store).unlink()


def _carry_over(git: Git, backup: Path) -> None:
    """Give back the uncommitted lines of files whose other lines the work has changed."""
    if (folder := carried_folder(backup)).exists():
        edited = {path for _, path in git.status("-uno", "--ignore-submodules=all")}
        for path, is_folder in copying.walk(folder, "."):
            if not is_folder and (path := path.removeprefix("./")) not in edited:
                copying.copy_into_existing(folder, git.folder, path)


def _fast_forward(git: Git, planned: Move, displaced: list[str]) -> None:
    if displaced:
        git("restore", "--source", planned.new, "--staged", "--worktree", *_LISTED, stdin="\0".join(displaced))
    plain = ("-c", "merge.autoStash=false", "-c", f"branch.{planned.branch}.mergeOptions=")
    how = ("--quiet", "--ff-only", "--no-overwrite-ignore", "--no-verify-signatures")
    git.with_hooks().with_env(GIT_REFLOG_ACTION="orchestrate: merge")(*plain, "merge", *how, planned.new)


def _take_back(store: Store, killed: bool = True) -> None:
    """Take back what a move that did not finish wrote."""
    note, git = load_json(_note(store)), repository_git(store)
    checkout = Path(note["checkout"]) if note["checkout"] and os.path.isdir(note["checkout"]) else None
    if killed:
        processes.end_all(_mark(store))
        worktrees.remove_stale_locks(store.repository, note["branch"], checkout, since=_note(store).stat().st_mtime)
    unmoved = git.tip(note["branch"]) == note["old"]
    if checkout and unmoved and git.at(checkout).current_branch() == note["branch"]:
        _put_back(git.at(checkout), note["old"], note["new"], Path(note["backup"]), note["kept"])
    elif checkout and git.at(checkout).resolve("HEAD") == note["new"]:
        _carry_over(git.at(checkout), Path(note["backup"]))
    _note(store).unlink()


def _put_back(git: Git, old: str, new: str, backup: Path, displaced: list[str]) -> None:
    dirty = {path for _, path in git.status("-uall", "--ignore-submodules=all")}.union(displaced)
    debris = [c for c in git.changes(old, new) if c.path in dirty and _is_half_written(git, c.path, new, old)]
    if not debris:
        return
    for change in debris:
        # It could also be an edit of the user's that happens to look the same.
        _copy_if_there(git.folder, backup.with_name("cut-short.d"), change.path)
    git.set_entries({change.path: change.old for change in debris})
    for change in debris:
        copying.remove(copying.unlinked_path(git.folder, change.path))
    tracked = "".join(f"{change.path}\0" for change in debris if change.kind != "A")
    git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=tracked)
    for path in {change.path for change in debris}.intersection(displaced):
        copying.copy_into(backup, git.folder, path)


def _is_half_written(git: Git, path: str, *commits: str) -> bool:
    """Whether the file is missing, or all or the start of one of these versions."""
    file = git.folder / path
    if copying.is_vacant(file) or copying.is_folder(file):
        return copying.is_vacant(file)
    content = os.readlink(file) if file.is_symlink() else os.fsdecode(file.read_bytes())
    versions = (git.attempt("cat-file", "--filters", f"{commit}:{path}") for commit in commits)
    return any(code == 0 and os.fsencode(text).startswith(os.fsencode(content)) for code, text, _ in versions)


def _copy_if_there(source: Path, target: Path, path: str) -> bool:
    if there := not copying.is_vacant(source / path):
        copying.copy_into(source, target, path)
    return there


def _note(store: Store) -> Path:
    return store.folder / "moving.json"


def _mark(store: Store) -> str:
    return f"{store.run().trace_id}-move"

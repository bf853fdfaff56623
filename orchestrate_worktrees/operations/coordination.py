"""Write the coordination files that workers and people read."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core import brief, status_file
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.core.record import State
from orchestrate_worktrees.errors import Problem
from orchestrate_worktrees.operations.sessions import DEFAULT_COORDINATION_ROOT
from orchestrate_worktrees.system import copying, excludes, files
from orchestrate_worktrees.system.store import Store

MAX_LOG_BYTES = 64_000_000
KEPT_LOG_BYTES = 8_000_000


_IGNORE = ".gitignore"
_REPORTS = ("report.md", "report.json", "notify.log")
_COPIED = ("task.md", "handoff.md")


def _signature(store: Store) -> str:
    """The first line of the folder's .gitignore says whose it is."""
    return f"# Written by orchestrate-worktrees for {store.tag}\n"


def _our_names(run: Run) -> set[str]:
    return {_IGNORE, *_REPORTS, *(worker.slug for worker in (run.defaults, *run.workers))}


def foreign(store: Store, run: Run, stored: Run | None) -> Problem | None:
    """The folder may hold files of the user's, such as the plan, as long as we need none of their names."""
    folder = Path(run.coordination_dir)
    if not os.path.lexists(folder):
        return None
    if stored and stored.coordination_dir == run.coordination_dir:
        ours = _our_names(stored)
    else:
        ours = {_IGNORE, *_REPORTS} if files.read(folder / _IGNORE).startswith(_signature(store)) else set()
    wanted = [folder / name for name in sorted(_our_names(run) - ours)] if folder.is_dir() else [folder]
    taken = (path for path in wanted if os.path.lexists(path) and not (ours and _is_workers_folder(path)))
    if path := next(taken, None):
        return Problem(
            f"{path} exists, and this session did not create it",
            "move it away, or choose another sessionName or coordinationRoot",
        )
    return None


def _is_workers_folder(path: Path) -> bool:
    return files.read(path / "status.md").startswith("# Status: ") or (path.is_dir() and not os.listdir(path))


def make_folder(store: Store, run: Run, worker: Worker) -> None:
    """Called before each write, because someone may have deleted it."""
    session, folder = Path(run.coordination_dir), Path(worker.folder)
    if not (session / _IGNORE).exists():
        store.repository.make_folder(session)
        users = (path for path in session.iterdir() if path.name not in _our_names(run) and path.suffix != ".tmp")
        exceptions = "".join(f"!/{name}\n!/{name}/**\n" for name in (as_pattern(path.name) for path in users))
        files.write(session / _IGNORE, f"{_signature(store)}*\n{exceptions}")
    if not folder.is_dir():
        folder.mkdir(0o700, exist_ok=True)  # it may come to hold text from private files
        for name in _COPIED:
            if (store.worker_folder(worker.slug) / name).exists():
                copying.copy_into(store.worker_folder(worker.slug), folder, name)
    if folder.is_relative_to(store.repository.root) and store.objects.exists() and not (folder / ".git").exists():
        _guard(store, folder)


def _guard(store: Store, folder: Path) -> None:
    """`git clean -fdx` and `git stash --all` pass over a folder that looks like another repository."""
    empty = store.folder / "empty.git"
    if not (empty / "HEAD").exists():
        for name in ("objects", "refs"):
            store.repository.make_folder(empty / name)
        files.write(empty / "HEAD", "ref: refs/heads/none\n")
    # They do remove our .gitignore.
    excludes.update(store.repository, "worker's folder", [folder], True)
    files.write(folder / ".git", f"gitdir: {empty}\n")


def keep_copies(store: Store, worker: Worker) -> None:
    """So that a dependent gets the handoff even if the folder is deleted all the same."""
    for name in _COPIED:
        if os.path.isfile(f"{worker.folder}/{name}"):
            shutil.copyfile(f"{worker.folder}/{name}", store.worker_folder(worker.slug) / name)


def archive(store: Store, run: Run, worker: Worker, folder: Path) -> None:
    """Copy a worker's folder into `folder`."""
    if not os.path.isdir(worker.folder) and (store.worker_folder(worker.slug) / _COPIED[0]).exists():
        make_folder(store, run, worker)
    if os.path.isdir(worker.folder):
        copying.copy_into(Path(run.coordination_dir), folder, worker.slug)
        if (folder / worker.slug / ".git").is_file():
            (folder / worker.slug / ".git").unlink()


def retire(store: Store, run: Run, folder: Path, archived: Collection[str]) -> None:
    """Move what is ours into `folder`. The user's own files stay where they are."""
    session = Path(run.coordination_dir)
    present = list(session.iterdir()) if session.is_dir() else []
    ours = [path for path in present if path.name in _our_names(run) or _was_workers(store, path)]
    for path in ours:
        if path.name not in (*archived, _IGNORE):
            copying.copy_into(session, folder, path.name)
    for path in sorted(ours, key=lambda path: path.name == _IGNORE):
        copying.remove(path)
    gone = {*ours, *(Path(worker.folder) for worker in (run.defaults, *run.workers))}
    excludes.update(store.repository, "worker's folder", gone, False)
    with suppress(OSError):
        session.rmdir()
        if session.parent == Path(run.repo_root, DEFAULT_COORDINATION_ROOT):
            session.parent.rmdir()


def _was_workers(store: Store, path: Path) -> bool:
    """The plan may have dropped a worker since."""
    return store.worker_folder(path.name).is_dir() and _is_workers_folder(path)


def write_brief(store: Store, run: Run, worker: Worker, state: State, briefing: brief.Briefing | None = None) -> None:
    write_status(store, run, worker, state)
    files.write(worker.task_file, brief.render(run, worker, briefing or brief.Briefing()))
    if not os.path.lexists(worker.handoff_file):
        files.write(worker.handoff_file, brief.empty_handoff(worker))


def write_status(store: Store, run: Run, worker: Worker, state: State, reason: str | None = None) -> None:
    make_folder(store, run, worker)
    files.write(worker.status_file, status_file.render(worker, state, time.time(), reason))


def shelve_handoff(worker: Worker, attempt: int) -> str | None:
    """Move an earlier attempt's handoff aside, so that it is not taken for the next one's."""
    if not os.path.lexists(worker.handoff_file) or files.read(worker.handoff_file) == brief.empty_handoff(worker):
        return None
    shelved = f"{worker.folder}/handoff-attempt-{attempt}.md"
    os.replace(worker.handoff_file, shelved)
    return shelved


def copy_handoff_aside(worker: Worker, attempt: int, turn: int) -> None:
    """An interactive agent's handoff stands until a later turn ends with another."""
    if files.read(worker.handoff_file) != brief.empty_handoff(worker):
        shutil.copyfile(worker.handoff_file, f"{worker.folder}/handoff-attempt-{attempt}-turn-{turn}.md")


def earlier_handoffs(worker: Worker) -> dict[str, str]:
    """The path and text of each handoff that a later one has replaced, oldest first."""
    paths = sorted(map(str, Path(worker.folder).glob("handoff-attempt-*.md")), key=lambda p: files.modified_at(p) or 0)
    by_text = {files.read(path): path for path in paths}
    by_text.pop(files.read(worker.handoff_file), None)
    return {path: text for text, path in by_text.items()}


def cap_logs(worker: Worker) -> None:
    for path in (worker.log_file, worker.events_file) if worker.harness else (worker.log_file,):
        _cap(path)


def _cap(path: str) -> None:
    """Cut in place, because the writer keeps the file open and appends."""
    if os.path.isfile(path) and os.path.getsize(path) > MAX_LOG_BYTES:
        with open(path, "r+b") as log:
            log.seek(-KEPT_LOG_BYTES, os.SEEK_END)
            kept = b"[orchestrate] earlier output was dropped to keep this log small\n" + log.read(KEPT_LOG_BYTES)
            log.seek(0)
            log.write(kept)
            log.truncate()

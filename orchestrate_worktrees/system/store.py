"""A session's records, under the git common folder."""

import json
import os
import resource
import signal
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from orchestrate_worktrees.core.agents import Report, Usage
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Landing, Outcome, Record
from orchestrate_worktrees.core.status_file import iso_time
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import files, migrations, processes
from orchestrate_worktrees.system.repository import Repository

FORMAT_VERSION = 3
_RUN_VERSION = 2  # run.json has not changed since, and panes that outlive an upgrade still read it

T = TypeVar("T")


def save_json(path: files.AnyPath, value: Any, version: int = FORMAT_VERSION) -> None:
    files.write(path, json.dumps({"version": version, "data": value}, default=_fields))


def load_json(path: files.AnyPath, from_2: Callable[[Any], None] | None = None) -> Any:
    try:
        with open(path, "rb") as file:
            stored = json.load(file)
    except ValueError:
        raise OrchestrateError(f"{path} is damaged", "restore it from a backup; no work was touched") from None
    if stored["version"] > FORMAT_VERSION:
        raise OrchestrateError(f"{path} was written by a newer release", "upgrade orchestrate-worktrees")
    if from_2 and stored["version"] <= 2:
        from_2(stored["data"])
    return stored["data"]


def _fields(value: Any) -> dict[str, Any]:
    """A field that is unset is left out, so that a new one does not keep an older pane from reading the file."""
    known = value.__dataclass_fields__
    values = {name: getattr(value, name) for name in known}
    return {name: held for name, held in values.items() if held is not None or known[name].default is not None}


def _run(data: dict[str, Any]) -> Run:
    data["workers"] = [Worker(**worker) for worker in data["workers"]]
    data["defaults"] = Worker(**data["defaults"])
    return Run(**data)


def _record(data: dict[str, Any]) -> Record:
    data["outcome"] = data.get("outcome") and Outcome(**data["outcome"])
    data["definition"] = data.get("definition") and Worker(**data["definition"])
    data["landings"] = [Landing(**landing) for landing in data["landings"]]
    return Record(**data)


def _report(data: dict[str, Any]) -> Report:
    data["usages"] = {conversation: Usage(*usage) for conversation, usage in data["usages"].items()}
    return Report(**data)


class Store:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository = repository
        self.name = name
        self.folder = repository.home / "sessions" / name
        self.objects = self.folder / "objects"  # git objects that are not work, such as seeds
        self.seeds = self.folder / "seeds"
        self.spares = repository.home / "spares" / name  # files of replaced worktrees, during a launch
        self.events = self.folder / "events.jsonl"
        self.session_lock = repository.lock(f"{name}.session")  # held to launch or clean
        self.merge_lock = repository.lock(f"{name}.merge")
        self.driver_lock = repository.lock(f"{name}.driver")  # held by the one process that starts workers
        self.supervisor_lock = repository.lock(f"{name}.supervisor")  # held to start or retire the supervisor
        self.supervisor_pid = repository.lock(f"{name}.pid")
        self.socket_file = repository.lock(f"{name}.socket")
        self.naps_file = repository.lock(f"{name}.naps")
        self._everyone_lock = self.folder / "workers.lock"  # stands for the locks of too many workers to open
        self._cache: dict[str, tuple[tuple[int, int, int], Any]] = {}

    @classmethod
    def all_in(cls, repository: Repository) -> list["Store"]:
        return [cls(repository, path.parent.name) for path in sorted(repository.home.glob("sessions/*/run.json"))]

    @cached_property
    def tag(self) -> str:
        """Tells this session's tmux session and coordination folder from another repository's of the same name."""
        return f"{self.name}-{zlib.crc32(os.fsencode(self.folder)):08x}"

    def stored_run(self) -> Run | None:
        run = self._load(f"{self.folder}/run.json", _run)
        if run is None or run.kept_in == str(self.folder):
            return run
        if not os.path.exists(run.kept_in):
            raise OrchestrateError(
                f'this repository has moved since the session "{self.name}" was launched in {run.repo_root}',
                f"move it back; or run `git worktree repair` on the session's worktrees and delete {self.folder}, "
                "which forgets the session and leaves its branches and worktrees to you",
            )
        if not self.folder.samefile(run.kept_in):
            raise OrchestrateError(
                f'the session "{self.name}" belongs to {run.repo_root}, of which this repository is a copy',
                f"manage it there; to use its name here, delete {self.folder}",
            )
        return run

    def run(self) -> Run:
        if run := self.stored_run():
            return run
        raise OrchestrateError(f'the session "{self.name}" is not there', "see `orchestrate list`")

    def save_run(self, run: Run) -> None:
        self.repository.make_folder(self.objects)
        for worker in run.workers:
            self.repository.make_folder(self.worker_folder(worker.slug))
        self._take_over()
        save_json(self.folder / "run.json", run, _RUN_VERSION)

    def _take_over(self) -> None:
        """Before the first write in our format, end a supervisor that may not know it. Its script starts ours."""
        mark = f"{self.folder}/format-{FORMAT_VERSION}"
        if not os.path.exists(mark):
            pid = files.read_number(self.supervisor_pid) if (self.folder / "run.json").exists() else None
            if pid and pid != os.getpid() and processes.is_running(pid, str(self.driver_lock)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            files.create_once(mark)

    def worker_folder(self, slug: str) -> Path:
        return Path(f"{self.folder}/workers/{slug}")

    def python_folder(self, slug: str) -> Path:
        return self.worker_folder(slug) / "python"

    def launch_folder(self, slug: str, launch: int) -> str:
        return f"{self.folder}/workers/{slug}/{launch}"

    def lock_worker(self, slug: str) -> AbstractContextManager[bool]:
        """Whoever changes a worker's record or worktree holds this."""
        return self._lock_each([self.worker_folder(slug) / "lock"])

    @contextmanager
    def lock_workers(self, slugs: Iterable[str]) -> Iterator[None]:
        paths = [self.worker_folder(slug) / "lock" for slug in sorted(slugs)]
        # Each lock is an open file, and macOS allows 256 of those.
        if not 0 < resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 4 * len(paths):
            with self._lock_each(paths):
                yield
            return
        with files.locked(self._everyone_lock):
            for path in paths:
                with files.locked(path):
                    pass  # whoever was at work has finished, and whoever comes now stands back
            yield

    @contextmanager
    def _lock_each(self, paths: list[Path]) -> Iterator[bool]:
        while True:
            with ExitStack() as locks:
                for path in paths:
                    locks.enter_context(files.locked(path))
                if not files.is_locked(self._everyone_lock):
                    yield True
                    return
            with files.locked(self._everyone_lock):
                pass

    def record(self, slug: str) -> Record:
        return self._load(f"{self.folder}/workers/{slug}/record.json", _record, migrations.record_from_2) or Record()

    def records(self, run: Run) -> dict[str, Record]:
        return {worker.slug: self.record(worker.slug) for worker in run.workers}

    def save_record(self, slug: str, record: Record) -> Record:
        self._take_over()
        save_json(self.worker_folder(slug) / "record.json", record)
        return record

    def handoff(self, worker: Worker) -> str:
        """Its text; if its folder has been deleted, as it was when the worker last ended."""
        text = files.read(worker.handoff_file)
        return (
            text if text or os.path.isdir(worker.folder) else files.read(self.worker_folder(worker.slug) / "handoff.md")
        )

    def report(self, slug: str) -> Report:
        def from_2(data: dict[str, Any]) -> None:
            migrations.report_from_2(data, lambda launch: os.path.exists(f"{self.launch_folder(slug, launch)}/exit"))

        return self._load(f"{self.folder}/workers/{slug}/report.json", _report, from_2) or Report()

    def save_report(self, slug: str, report: Report) -> None:
        self._take_over()
        save_json(self.worker_folder(slug) / "report.json", report)

    def log_event(self, event: str, worker: Worker | None = None, detail: str | None = None) -> None:
        run = self.run()
        trace, parent = (worker.trace_id, run.trace_id) if worker else (run.trace_id, run.parent_id)
        self._log(event, worker.slug if worker else None, trace, parent, detail)

    def log_tool_call(self, tool: str) -> None:
        """The link between this session, whose parent is the call, and the worker whose agent made the call."""
        run = self.run()
        self._log("tool call", None, run.parent_id, run.caller_id, tool)

    def _log(self, event: str, slug: str | None, trace: str | None, parent: str | None, detail: str | None) -> None:
        entry = {"time": iso_time(time.time()), "event": event, "session": self.name, "worker": slug}
        with self.events.open("a") as log:
            log.write(json.dumps(entry | {"traceId": trace, "parentId": parent, "detail": detail}) + "\n")

    def _load(self, path: str, build: Callable[[Any], T], from_2: Callable[[Any], None] | None = None) -> T | None:
        """Files are replaced, never edited, so one that looks the same need not be parsed again."""
        try:
            status = os.stat(path)
            identity = (status.st_ino, status.st_ctime_ns, status.st_size)
            known = self._cache.get(path)
            if known and known[0] == identity:
                value: T = known[1]
                return value
            value = build(load_json(path, from_2))
        except FileNotFoundError:
            return None
        # Within one tick of the file clock, two versions could look alike.
        if time.time() - status.st_ctime > 2:
            self._cache[path] = (identity, value)
        return value

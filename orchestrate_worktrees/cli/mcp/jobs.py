"""The server's delegations: a few run at once, the rest queue, and each outlives the call that made it."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from orchestrate_worktrees.core.delegation import Result
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import delegate, prepare
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.operations.prepare import Request
from orchestrate_worktrees.system.store import Store


@dataclass
class Job:
    request: Request
    store: Store
    identity: tuple[str | None, ...]
    progress: str = "It is queued behind other delegations."
    needs_person: bool = False
    started: bool = False
    result: Future[Result] = field(default_factory=Future)

    @property
    def handle(self) -> str:
        return self.request.store.name


class Jobs:
    def __init__(self, at_once: int) -> None:
        self._slots = threading.Semaphore(at_once)
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}

    def get(self, handle: str) -> Job | None:
        return self._jobs.get(handle)

    def queued(self) -> list[Job]:
        return [job for job in list(self._jobs.values()) if not job.started and not job.result.done()]

    def submit(self, request: Request) -> Job | str:
        """Return the new job, or the handle of an identical one that is under way, here or in another process."""
        wanted = prepare.prepare(request).run  # a bad call fails now, not when its turn comes
        job = Job(request, request.store, delegate.identity(wanted))
        with self._lock:
            for other in self._jobs.values():
                if not other.result.done() and other.identity == job.identity:
                    return other.handle
            if twin := delegate.running_twin(request.store.repository, wanted):
                return twin.name
            self._jobs[job.handle] = job
        threading.Thread(target=self._run, args=(job,), daemon=True).start()
        return job

    def cancel(self, job: Job) -> bool:
        """Return whether it was still queued. If not, it has a session to stop."""
        with self._lock:
            if not job.started and not job.result.done():
                job.result.set_exception(OrchestrateError("it was stopped before it started"))
            return not job.started

    def _run(self, job: Job) -> None:
        def note(seen: Observation) -> None:
            status = next(iter(seen.statuses.values()))
            twin = f'This task was already running as "{job.store.name}". ' if job.store.name != job.handle else ""
            job.progress, job.needs_person = twin + status.reason, status.state == "waiting"

        with self._slots:
            with self._lock:
                if job.result.done():
                    return
                job.started, job.progress = True, "It is starting."
            try:
                job.store = delegate.start(job.request)
                if job.store.name == job.handle:
                    job.store.log_tool_call("delegate")
                job.result.set_result(delegate.collect(job.store, on_change=note, past_people=True))
            except Exception as error:  # it belongs to this job's callers, and to no other
                job.result.set_exception(error)

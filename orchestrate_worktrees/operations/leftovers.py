"""End what still runs of a worker."""

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.observe import leader
from orchestrate_worktrees.system import files, panes, processes
from orchestrate_worktrees.system.store import Store


def end(store: Store, worker: Worker, record: Record) -> None:
    """End all of it, from every launch."""

    def scripts_are_done() -> bool:
        processes.end_all(worker.trace_id, scripts, spare=scripts)
        return not _scripts(store, worker, record.launch, record.lingering)

    # A pane's script that outlives its command closes the log's pipe, which nobody can do later.
    if scripts := _scripts(store, worker, record.launch, record.lingering):
        files.wait_until(scripts_are_done, processes.GRACE)
    processes.end_all(worker.trace_id, _scripts(store, worker, record.launch, record.lingering))


def end_children(store: Store, worker: Worker, record: Record) -> None:
    """After an exit: end what the command left running, and let the pane's script finish."""
    scripts = _scripts(store, worker, record.launch)
    processes.end_all(panes.launch_tag(worker, record.launch), scripts, spare=scripts)


def _scripts(store: Store, worker: Worker, *launches: int | None) -> list[int]:
    return [pid for launch in launches if launch and (pid := leader(store, worker.slug, launch))]

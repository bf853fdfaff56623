"""End what still runs of a worker."""

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.observe import leader
from orchestrate_worktrees.system import panes, processes
from orchestrate_worktrees.system.store import Store


def end(store: Store, worker: Worker, record: Record) -> None:
    """End all of it, from every launch."""
    launches = filter(None, (record.launch, record.lingering))
    processes.end_all(worker.trace_id, [pid for launch in launches if (pid := leader(store, worker.slug, launch))])


def end_children(store: Store, worker: Worker, record: Record) -> None:
    """After an exit: end what the command left running, and let the pane's script finish."""
    pid = leader(store, worker.slug, record.launch)
    processes.end_all(panes.launch_tag(worker, record.launch), [pid] if pid else [], spare=pid)

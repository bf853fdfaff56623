"""End what still runs of a worker."""

from contextlib import suppress

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.operations.observe import leader
from orchestrate_worktrees.system import files, panes, processes
from orchestrate_worktrees.system.scripts import BANNER
from orchestrate_worktrees.system.store import Store


def end(store: Store, worker: Worker, record: Record) -> None:
    """End all of it, from every launch."""
    _end(store, worker, worker.trace_id, record.launch, record.lingering)


def end_launch(store: Store, worker: Worker, launch: int) -> None:
    _end(store, worker, panes.launch_tag(worker, launch), launch)


def _end(store: Store, worker: Worker, mark: str, *launches: int | None) -> None:
    def scripts_are_done() -> bool:
        processes.end_all(mark, scripts, spare=scripts)
        return not _scripts(store, worker, *launches)

    # A pane's script that outlives its command closes the log's pipe, which nobody can do later.
    if scripts := _scripts(store, worker, *launches):
        files.wait_until(scripts_are_done, processes.GRACE)
    processes.end_all(mark, _scripts(store, worker, *launches))


def end_children(store: Store, worker: Worker, record: Record) -> None:
    """After an exit: end what the command left running, and let the pane's script finish."""
    scripts = _scripts(store, worker, record.launch)
    if ended := processes.end_all(panes.launch_tag(worker, record.launch), scripts, spare=scripts):
        with suppress(OSError), open(worker.log_file, "a", encoding="utf-8") as log:
            log.write(f"{BANNER} ended what it left running: {printable(listed(ended, 20))}\n")


def _scripts(store: Store, worker: Worker, *launches: int | None) -> list[int]:
    return [pid for launch in launches if launch and (pid := leader(store, worker.slug, launch))]

"""Start and wake a session's supervisor."""

from orchestrate_worktrees.operations.observe import observe
from orchestrate_worktrees.system import files, panes, processes, scripts
from orchestrate_worktrees.system.store import Store


def ensure(store: Store) -> None:
    """Have a supervisor look at the session, if its tmux session is there. Call it after changing a record."""
    with files.locked(store.supervisor_lock):
        listing = panes.server(store).panes()
        if panes.supervisor_pane(store, listing):
            processes.wake(store.supervisor_pid)
        elif panes.session_id(store, listing):
            store.supervisor_pid.unlink(missing_ok=True)
            panes.open_supervisor(store, listing, scripts.write_supervisor(store))
            files.wait_until(lambda: files.read_number(store.supervisor_pid), 5)


def revive(store: Store) -> None:
    if store.stored_run() and observe(store).has_work:
        ensure(store)


def retire(store: Store) -> bool:
    """Return whether the supervisor may exit. The lock keeps `ensure` from counting on one that is leaving."""
    with files.locked(store.supervisor_lock):
        if store.stored_run() and observe(store).has_work:
            return False
        if pane := panes.supervisor_pane(store, panes.server(store).panes()):
            panes.retire_supervisor(store, pane)
        return True

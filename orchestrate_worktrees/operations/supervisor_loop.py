"""The supervisor: run the loop until nothing is left to do."""

import signal
import time
from collections.abc import Callable

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import notify, supervisor
from orchestrate_worktrees.operations.drive import LOOK_EVERY, Driver
from orchestrate_worktrees.operations.labels import Labels
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system import panes, processes
from orchestrate_worktrees.system.store import Store

_FAILURES_IN_A_ROW = 3
_CALM_AFTER = 3  # seconds without one


def supervise(store: Store, on_step: Callable[[Observation], None], on_error: Callable[[str], None]) -> None:
    """The caller holds the driver lock."""
    driver, labels = Driver(store), Labels(store)
    signal.signal(processes.WAKE, driver.wake)
    failures, failed_at = 0, time.monotonic()
    while True:
        try:
            if store.stored_run():
                seen = driver.step()
                on_step(seen)
                labels.update(seen)
                notify.announce(store, seen)
                # An action's failure comes up one step later, so a single good step proves nothing.
                if time.monotonic() > failed_at + _CALM_AFTER:
                    failures = 0
                    if seen.trouble:
                        panes.show_trouble(store, "")
                if seen.has_work or driver.busy:
                    driver.pause(seen, 1 if seen.trouble else LOOK_EVERY)
                    continue
            if supervisor.retire(store):
                return
        except (OrchestrateError, OSError) as error:
            # A full disk, say. Each action is safe to repeat.
            on_error(str(error))
            failures, failed_at = failures + 1, time.monotonic()
            if failures >= _FAILURES_IN_A_ROW:
                panes.show_trouble(store, str(error))
            time.sleep(1)

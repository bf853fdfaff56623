"""The supervisor: run the loop until nothing is left to do."""

import signal
import time
from collections.abc import Callable

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import notify, supervisor
from orchestrate_worktrees.operations.drive import Driver
from orchestrate_worktrees.operations.labels import Labels
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system import processes
from orchestrate_worktrees.system.store import Store


def supervise(store: Store, on_step: Callable[[Observation], None], on_error: Callable[[str], None]) -> None:
    """The caller holds the driver lock."""
    driver, labels = Driver(store), Labels(store)
    signal.signal(processes.WAKE, driver.wake)
    while True:
        try:
            if store.stored_run():
                seen = driver.step()
                on_step(seen)
                labels.update(seen)
                notify.announce(store, seen)
                if seen.has_work or driver.busy:
                    driver.pause(seen)
                    continue
            if supervisor.retire(store):
                return
        except (OrchestrateError, OSError) as error:
            # A full disk, say. Each action is safe to repeat.
            on_error(str(error))
            time.sleep(1)

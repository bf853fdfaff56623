"""The loop: observe, decide, act. One process runs it at a time, holding the driver lock."""

import os
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

from orchestrate_worktrees.core import schedule
from orchestrate_worktrees.operations import coordination, policy
from orchestrate_worktrees.operations.checkout import Batch
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.revise import revise
from orchestrate_worktrees.operations.settle import settle
from orchestrate_worktrees.operations.start import start
from orchestrate_worktrees.system import files, panes, processes
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.clock import NapKeeper
from orchestrate_worktrees.system.inflating import Inflation
from orchestrate_worktrees.system.programs import CORES, at_once
from orchestrate_worktrees.system.store import Store

GLANCE_EVERY = 1
LOOK_EVERY = 15


class Driver:
    def __init__(
        self, store: Store, session_open: Callable[[], object] = lambda: None, inflation: Inflation | None = None
    ) -> None:
        self._store, self._session_open, self._inflation = store, session_open, inflation or Inflation()
        self._starts = ThreadPoolExecutor(at_once(2 * CORES + 2))  # so that one is ready whenever a checkout ends
        self._settles = ThreadPoolExecutor(at_once(8))
        self._wakes: SimpleQueue[object] = SimpleQueue()
        self._step_cost = 0.0
        self._naps = NapKeeper(store.naps_file)
        self.busy: dict[str, Future[None]] = {}

    def wake(self, *_: object) -> None:
        self._wakes.put(None)

    def close(self) -> None:
        for pool in (self._starts, self._settles):
            pool.shutdown(cancel_futures=True)

    def step(self, only: Collection[str] | None = None) -> Observation:
        """Set off whatever is due. `only` limits which workers may start. Raises what an action could not record."""
        store, began = self._store, time.thread_time()
        for slug in [slug for slug, action in self.busy.items() if action.done()]:
            self.busy.pop(slug).result()
        self._naps.look()
        seen = observe(store)
        actions = schedule.decide(seen.run, seen.records, seen.evidence, seen.statuses, self.busy, seen.now, only)
        batch = None
        for slug, action in actions.items():
            worker = seen.run.by_slug[slug]
            if action != "start":
                self.busy[slug] = self._settles.submit(
                    settle if action == "settle" else revise, store, seen.run, worker
                )
            else:
                batch = batch or self._batch(list(actions.values()).count("start"))
                self.busy[slug] = self._starts.submit(start, store, seen.run, worker, seen.records[slug], batch)
            self.busy[slug].add_done_callback(self.wake)
        self._step_cost = time.thread_time() - began
        return seen

    def _batch(self, size: int) -> Batch:
        store = self._store
        checkout_state = self._starts.submit(policy.checkout_state, store).result
        rules = Rules.read(repository_git(store), store.repository.common)
        return Batch(size, rules, self._inflation, checkout_state, self._session_open)

    def await_actions(self, seen: Observation, seconds: float) -> None:
        """Like `pause`, but without a look after each action: a launch has better uses for the time."""
        if self.busy:
            wait(self.busy.values(), max(seconds, 10 * self._step_cost))
        else:
            self.pause(seen)

    def pause(self, seen: Observation, at_most: float = LOOK_EVERY) -> None:
        """Return when another step may find something to do."""
        due = min(
            schedule.next_deadline(seen.records, seen.evidence, seen.statuses, seen.now) or float("inf"),
            seen.now + at_most,
        )
        # In a large session, let events gather rather than spend a core on looking.
        time.sleep(4 * self._step_cost if len(seen.records) > 32 else 0)
        while (left := due - time.time()) > 0:
            with suppress(Empty):
                self._wakes.get(timeout=min(left, GLANCE_EVERY))
                break
            self._naps.look()
            if self._glance(seen):
                break
        while not self._wakes.empty():
            self._wakes.get()

    def _glance(self, seen: Observation) -> bool:
        """Check, without starting a process, for the changes that send no signal."""
        for worker in seen.run.workers:
            record, evidence = seen.records[worker.slug], seen.evidence[worker.slug]
            if record.phase == "started" and worker.slug not in self.busy:
                coordination.cap_logs(worker)
                pane = seen.panes.get(worker.slug)
                if not pane or not pane.pid or not processes.exists(pane.pid):
                    return True
                if not os.path.exists(worker.log_file):  # `git clean -x` has been here
                    coordination.make_folder(self._store, seen.run, worker)
                    panes.pipe_output(self._store, pane, panes.logger(worker))
                if (files.modified_at(worker.status_file) or 0) != evidence.declared_at:
                    return True
        return False

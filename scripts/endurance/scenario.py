"""One session from launch to clean, run as a patient operator would: after each fault, look and try again."""

import random
import shutil
import textwrap
import time
import traceback
from collections import Counter

from support import PATIENCE

from . import checks, faults, graph
from .world import Violation, new_world

# About how many git calls a command makes for each worker.
_GIT_CALLS = {"launch": 5, "replace": 14, "merge": 18, "clean": 10}
MID_WRITE = 0.2  # the share of faults in a command that wait for git to hold a lock
_NEEDS_RESUMING = {"not started", "interrupted", "stopped", "failed"}


def play(seed, private_mounts, keep):
    """Return the faults that hit, and the report of a violation if there was one."""
    with new_world(private_mounts) as world:
        try:
            Scenario(world, seed).play()
        except Exception as error:  # whatever it is, it needs its seed
            if keep:
                world.box.power_cut()
                shutil.copytree(world.box.root, keep / f"{seed}-{world.box.root.parent.name}", symlinks=True)
            what = error if isinstance(error, Violation) else traceback.format_exc()
            story = textwrap.indent("\n".join(world.story), "    ")
            return world.hits, f"VIOLATION {what}\n  Replay: scripts/endure --seed {seed} --faults 1\n{story}\n"
        return world.hits, None


class Scenario:
    def __init__(self, world, seed):
        self.world, self._seed, self._draws = world, seed, Counter()

    def _rng(self, purpose):
        """A stream for each decision, so that one race which goes the other way does not change all that follows."""
        self._draws[purpose] += 1
        return random.Random(f"{self._seed}/{purpose}/{self._draws[purpose]}")

    def play(self):
        rng = self._rng("course")
        self.launch(rng.randint(1, 3))
        self.run(rng.randint(2, 5))
        if rng.random() < 0.3:
            self.launch(rng.randint(1, 2), replace=True)
            self.run(rng.randint(0, 2))
        if rng.random() < 0.75:
            ids = self.complete()
            if rng.random() < 0.6:
                self.add_bystander()
            if rng.random() < 0.8:
                self.merge(ids, rng.randint(1, 4), *(["--squash"] if rng.random() < 0.3 else []))
        self.clean(rng.randint(1, 3))

    def look(self):
        states = checks.states_are_true(self.world)
        self.world.story.append(", ".join(f"{id} {state}" for id, state in states.items()) or "no session")
        checks.no_worker_ran_again(self.world)
        checks.no_edit_is_lost(self.world)
        return states

    def _strike(self, phase, git_calls):
        rng = self._rng(phase)
        kinds = rng.sample(list(faults.KINDS), len(faults.KINDS))
        if phase == "clean" and kinds[0] in ("supervisor", "pane"):
            # These are gone once it has stopped the workers, which is the first thing that it does.
            time.sleep(rng.uniform(0.05, 0.2))
            return faults.strike(self.world, phase, kinds, rng)
        self.world.await_git_calls(rng.randint(min(git_calls, 1), git_calls))
        if phase != "running" and rng.random() < MID_WRITE:
            with self.world.frozen_in_a_git_write() as frozen:
                if frozen:
                    return faults.strike(self.world, phase, [rng.choice(["command", "power"])], rng)
        time.sleep(rng.expovariate(1 / 0.008))
        # These exist only towards the end of a launch, so they have to be waited for.
        give_up = time.monotonic() + (5 if phase == "launch" and kinds[0] in ("supervisor", "pane") else 0)
        while self.world.is_busy() and time.monotonic() < give_up:
            if faults.strike(self.world, phase, kinds[:1], rng):
                return kinds[0]
        return faults.strike(self.world, phase, kinds, rng)

    def _attempt(self, phase, command, faulty, size=None):
        """Run a command, and return whether it succeeded and which fault met it."""
        world = self.world
        world.start(*command)
        calls = _GIT_CALLS[size or phase] * len(world.plans[-1]["workers"])
        kind = self._strike(phase, calls) if faulty else None
        return world.finish() == 0, kind

    def _execute(self, faulty, *flags, size=None):
        command = ("orchestrate-worktrees", self.world.box.plan_file, "--execute", *flags)
        succeeded, kind = self._attempt("launch", command, faulty, size)
        if succeeded and kind == "supervisor":
            checks.supervisor_comes_back(self.world)
        if not succeeded and not faulty:
            raise Violation("a launch did not recover", self.world.story[-1])
        checks.checkout_is_untouched(self.world)
        return succeeded

    def launch(self, count, replace=False):
        world = self.world
        world.stopping = replace
        for attempt in range(count + 1):
            if replace or not world.plans:
                world.use(graph.random_plan(self._rng("plan"), len(world.plans)) | {"replaceExisting": replace})
            succeeded = self._execute(attempt < count, size="replace" if replace else None)
            self.look()
            if succeeded:
                break
        world.stopping = False

    def resume(self, faulty=False):
        """Do what the states call for, and return them."""
        states = self.look()
        if _NEEDS_RESUMING.intersection(states.values()):
            if not self._execute(faulty, "--resume"):
                return self.resume()
            states = self.look()
            for id in (id for id, state in states.items() if state == "failed"):
                self.world.run("orchestrate", "retry", id[0])
        return states

    def run(self, count):
        world = self.world
        for _ in range(count):
            rng = self._rng("step")
            if set(self.resume(faulty=rng.random() < 0.4).values()) == {"completed"}:
                break
            # A worker's end sets off the most: verify, its commit, and the start of others.
            working = world.within(2, world.working)
            ends = working and rng.random() < 0.6
            if ends:
                world.box.release(rng.choice(sorted(note.id for note in working)))
            if self._strike("running", 20 if ends else 0) == "supervisor":
                checks.supervisor_comes_back(world)

    def complete(self):
        """With no more faults, every worker must get there."""
        world = self.world
        workers = world.plans[-1]["workers"]
        for worker in workers:
            world.box.release(worker["task"])
        for _ in range(len(workers) + 3):
            if set((states := self.resume()).values()) == {"completed"}:
                checks.checkout_is_untouched(world)
                return list(states)
            if world.run("orchestrate", "wait", "--timeout", str(PATIENCE)) == 124:
                break
        reasons = {name: entry["runtime"]["reason"] for name, entry in world.box.workers().items()}
        raise Violation("the workers did not recover", reasons)

    def add_bystander(self):
        """A worker that runs through the merge and the clean, so that they have a pane and a supervisor to lose."""
        world, plan = self.world, self.world.plans.pop()
        bystander = graph.scripted("z", len(world.plans), ["new-z.txt", "hold"])
        world.use(plan | {"workers": [*plan["workers"], bystander]})
        self._execute(False, "--resume")
        world.box.held(bystander["task"])

    def merge(self, ids, count, *flags):
        for attempt in range(count + 1):
            succeeded, kind = self._attempt("merge", ("orchestrate", "merge", *flags), attempt < count)
            if kind == "supervisor":
                checks.supervisor_comes_back(self.world)
            if succeeded:
                break
            if attempt == count:
                raise Violation("merge did not recover", self.world.story[-1])
            checks.users_files_survive(self.world)
        checks.all_has_landed(self.world, ids)
        self.look()

    def clean(self, count):
        world = self.world
        world.stopping = True
        for attempt in range(count + 1):
            succeeded, _ = self._attempt("clean", ("orchestrate", "clean", "--force"), attempt < count)
            said = world.story[-1]
            if not self.look() or succeeded:
                break
            if attempt == count:
                raise Violation("clean did not recover", said)
        checks.nothing_is_left(world)
        checks.no_edit_is_lost(world)
        checks.checkout_is_untouched(world)

"""Play one history. Gates let one party act at a time, so that a seed always gives the same result."""

import json
import shlex
import shutil

from support import PATIENCE, until

from . import checks, plans, remains, repository, secrets
from .objects import Objects

_VIEWS = {
    "status": (("orchestration-status", "job", "--git"), (0,)),
    "diff": (("orchestrate", "diff"), (0,)),
    "conflicts": (("orchestrate", "conflicts"), (0, 1)),
}


class Session:
    def __init__(self, world):
        self.world, self.box, self.history = world, world.box, world.history
        self.remains = {}  # by worker, as last seen
        self.left = {}  # each token that must survive, and where it was

    def play(self):
        course = self.history.course
        if not self.launch():
            return
        self.work()
        self.look()
        for command, codes in (view for name, view in _VIEWS.items() if name in course):
            self.world.run(*command, codes=codes)
        if "merge" in course:
            self.merge()
        if self.history.successor:
            self.relaunch()
        if not self.clean():
            return
        self.user("after clean")
        self.prune()
        checks.nothing_is_lost(self.world, self.left)
        if "restore" in course:
            for name, found in self.remains.items():
                checks.restore_brings_it_back(self.world, name, found.files)

    def launch(self):
        world, history = self.world, self.history
        world.tell(f"The repository: {', '.join(sorted(history.features)) or 'plain'}")
        repository.build(world, history.features)
        if script := "\n".join(secret.script for secret in history.secrets if secret.kind in secrets.SEEDED):
            world.tell("The seeds", script)
            world.shell(script, code=0)
        self.user("before the launch")
        plans.write(world, history.workers, gated=True)
        return world.run("orchestrate-worktrees", self.box.plan_file, "--execute").returncode == 0

    def work(self):
        workers = self.history.workers
        first = [worker for worker in workers if not worker.needs]
        self._drive(first, "at the gate")
        if ending := [worker.name for worker in workers if worker.ending != "stop halfway"]:
            last = workers[-1]
            if last.needs and (others := [name for name in ending[:-1] if name not in last.needs]):
                self.world.run("orchestrate", "wait", *others, codes=(0, 1))
            waiting = self.box.start("orchestrate", "wait", *ending, "--timeout", str(PATIENCE))
            if last.needs:
                # It never starts if a predecessor has failed, or if their results conflict.
                until(lambda: self.box.notes(f"{last.name}1.held") or waiting.poll() is not None, "the dependent")
                if waiting.poll() is None:
                    self._drive([last], "at the dependent's gate")
            self.world.finish(waiting, (0, 1))
        self.user("after the workers")

    def _drive(self, workers, moment):
        for worker in workers:
            self.box.held(f"{worker.name}1")
        for worker in workers:
            self._advance(worker, 1)
        self.user(moment)
        for worker in workers:
            self._advance(worker, 2)
        for worker in workers:
            self.box.release(f"{worker.name}3")
            self.world.tell(f"Worker {worker.name} ends: {worker.ending}")

    def _advance(self, worker, gate):
        told = len(self.box.notes(f"{worker.name}.log"))
        self.box.release(f"{worker.name}{gate}")
        self.box.held(f"{worker.name}{gate + 1}")
        lines = self.box.notes(f"{worker.name}.log")[told:]
        self.world.tell(f"Worker {worker.name}", "\n".join(line for line in lines if not line.startswith("hint:")))

    def user(self, moment):
        world = self.world
        for step in self.history.user.get(moment, ()):
            places = {name: place[0] for name in "abc" if (place := world.place(name))}
            variables = "".join(f"worktree_{name}={shlex.quote(str(path))}\n" for name, path in places.items())
            result = world.shell(variables + step.script)
            world.tell(f"The user, {moment}: {step.script}{' (failed)' if result.returncode else ''}", result.output)
            if step.kind == "user commits all" and result.returncode == 0:
                world.published |= Objects(world, world.common).marks(world.refs()["refs/heads/main"]).keys()

    def look(self, workers=None):
        world, objects = self.world, Objects(self.world, self.world.common)
        for name in (worker.name for worker in workers or self.history.workers if world.place(worker.name)):
            self.remains[name] = found = remains.look(world, name, objects)
            self.left |= {token: f"{place} of {name}" for token, place in found.places.items()}
        checks.no_secret_is_committed(world, objects)

    def merge(self):
        world, flags = self.world, self.history.course & {"--squash"}
        workers, before = self.history.workers, world.refs()["refs/heads/main"]
        named = [workers[-1].name] if "name a worker" in self.history.course else []
        wanted = {*named, *workers[-1].needs} if named else {worker.name for worker in workers}
        shown = world.run("orchestrate", "diff", "--json", codes=(0, 1))
        result = world.run("orchestrate", "merge", *named, "--json", *flags, codes=(0, 1))
        outcomes = {v["worker"]: v["outcome"] for v in json.loads(result.stdout)["workers"]} if result.stdout else {}
        objects = Objects(world, world.common)
        checks.no_secret_is_committed(world, objects)
        checks.plain_edits_land(world, objects, outcomes, self.remains)
        patches = {entry["worker"]: entry["patch"] for entry in json.loads(shown.stdout)}
        checks.exactly_the_diffs_land(world, before, wanted, outcomes, patches)

    def relaunch(self):
        successor = self.history.successor
        plans.write(self.world, [successor], gated=False, replaceExisting=True)
        if self._remove("orchestrate-worktrees", self.box.plan_file, "--execute"):
            self.world.run("orchestrate", "wait", "--timeout", str(PATIENCE))
            self.world.tell("The new worker a", successor.early[0].script)
            self.remains = {name: found._replace(inner={}) for name, found in self.remains.items()}
            self.look([successor])

    def clean(self):
        if cleaned := self._remove("orchestrate", "clean", "--force"):
            checks.clean_leaves_nothing(self.world)
            checks.no_secret_is_committed(self.world, Objects(self.world, self.world.common))
        return cleaned

    def _remove(self, *command):
        """Run a command that removes worktrees. It may refuse once, for work in an inner repository."""
        world = self.world
        inner = [name for name, found in self.remains.items() if any(found.inner.values())]
        before = set(self.box.repo.parent.iterdir())
        code = world.run(*command, codes=(0, 1) if inner else (0,)).returncode
        if code == 1 and inner:
            if gone := before - set(self.box.repo.parent.iterdir()):
                world.violate("commands work", f"it refused, yet removed {sorted(path.name for path in gone)}")
            for name in inner:
                self._rescue(name)
            code = world.run(*command).returncode
        return code == 0

    def _rescue(self, name):
        found = self.remains[name]
        safety = self.box.root / f"rescued-{name}"
        safety.mkdir()
        for number, path in enumerate(found.inner):
            self.world.tell(f"The user moves {path} to safety")
            path.rename(safety / str(number))
            if path == self.world.place(name)[0] / "sub":
                path.mkdir()  # as `git submodule deinit` leaves it
        for other in self.history.workers:
            # A dependent has the submodule's commits too, even if it could not begin.
            worktree = self.box.worktree(other.name)
            if name in other.needs and not self.world.place(other.name) and (worktree / "sub/.git").exists():
                (self.world.common / "worktrees" / worktree.name / "modules/sub").rename(safety / other.name)
                shutil.rmtree(worktree / "sub")
                (worktree / "sub").mkdir()
        rescued = set().union(*found.inner.values())
        self.left = {token: place for token, place in self.left.items() if token not in rescued}
        files = {path: tokens - rescued for path, tokens in found.files.items()}
        self.remains[name] = found._replace(files=files, inner={})

    def prune(self):
        script = "git reflog expire --expire=now --all && git gc -q --prune=now"
        script += " && git lfs prune" if "lfs" in self.history.features else ""
        result = self.world.shell(script)
        self.world.tell(f"The user, at last: {script}", result.output)
        if result.returncode:
            self.world.violate("commands work", f"the user cannot prune: {result.stderr.strip()[:400]}")

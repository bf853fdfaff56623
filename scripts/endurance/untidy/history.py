"""All that will happen in one history, drawn from its seed before anything runs."""

import contextlib
import itertools
import random
from dataclasses import dataclass, field

from . import repository, secrets, steps
from .steps import Step

# Steps that few repositories have a place for are tried more often, and so are the most ordinary ones.
_WEIGHTS = {
    "write a new file": 3,
    "write a tracked file": 2,
    "write a filtered file": 3,
    "write an ignored file": 2,
    "write far from a secret": 2,
    "add -A": 2,
    "edit the submodule": 2,
    "commit in the submodule": 3,
    "nest a repository": 0.5,
    "switch to an orphan": 0.5,
    "user commits": 3,
    "user collects garbage": 2,
    "user prunes LFS": 4,
}


@dataclass
class Worker:
    name: str
    early: list[Step]  # before the user's turn
    late: list[Step] = field(default_factory=list)
    ending: str = "finish"
    needs: list[str] = field(default_factory=list)

    @property
    def steps(self):
        return self.early + self.late


@dataclass
class History:
    features: set[str]
    secrets: list[secrets.Secret]
    workers: list[Worker]
    user: dict[str, list[Step]] = field(default_factory=dict)  # by moment
    course: set[str] = field(default_factory=set)
    successor: Worker | None = None  # the one worker of a relaunch

    @property
    def all_workers(self):
        return [*self.workers, *filter(None, [self.successor])]

    @property
    def tokens(self):
        """The kind of step that writes each."""
        return {token: step.kind for worker in self.all_workers for step in worker.steps for token in step.tokens}

    @property
    def kinds(self):
        drawn = itertools.chain(*(worker.steps for worker in self.workers), *self.user.values(), self.secrets)
        shapes = {"dependsOn" for worker in self.workers if worker.needs} | {worker.ending for worker in self.workers}
        return {item.kind for item in drawn} | shapes | self.features | self.course


_COURSE = {
    "verify": 0.3,
    "status": 0.15,
    "diff": 0.15,
    "conflicts": 0.15,
    "merge": 0.8,
    "--squash": 0.25,
    "replaceExisting": 0.12,
    "restore": 0.4,
    "name a worker": 0.25,
}
KINDS = (
    *repository.ODDS,
    *secrets.SEEDED,
    *secrets.SET_UP,
    *steps.WORKER,
    *steps.ENDINGS,
    "dependsOn",
    *steps.USER,
    *_COURSE,
)


def draw(seed, unavailable=frozenset()):
    rng, numbers = random.Random(seed), itertools.count(1)
    features = {feature for feature, odds in repository.ODDS.items() if rng.random() < odds} - unavailable
    if features & repository.BARE:
        features -= repository.NOT_WHEN_BARE | ({"bare"} if "bare with a checkout" in features else set())
    hidden = secrets.draw(rng, may_seed=not features & repository.BARE)
    names = "abc"[: rng.choice([1, 1, 1, 2, 2, 3])]

    def some(kinds, count, among):
        kinds, found = list(kinds), []
        while len(found) < count:
            (kind,) = rng.choices(kinds, [_WEIGHTS.get(kind, 1) for kind in kinds])
            with contextlib.suppress(KeyError):
                blanks = steps.Blanks(rng, features, hidden, rng.choice(among), next(numbers))
                found.append(steps.fill(rng, kind, blanks))
        return found

    workers = []
    for name in names:
        early, late = (some(steps.WORKER, rng.randint(1, 4), name) for _ in range(2))
        workers.append(Worker(name, early, late, *rng.choices(list(steps.ENDINGS), [8, 1, 1])))
    ending = [worker.name for worker in workers[:-1] if worker.ending != "stop halfway"]
    if ending and rng.random() < 0.4:
        workers[-1].needs, workers[-1].ending = sorted(rng.sample(ending, rng.randint(1, len(ending)))), "finish"

    possible = steps.NEED_NO_CHECKOUT if "bare" in features else steps.USER
    # To drop a commit after clean would be to throw landed work away, which is not ours to prevent.
    harmless = [kind for kind in possible if kind not in ("user drops a commit", "user removes a worktree")]
    user = {
        "before the launch": some(
            ["user stashes and pops"], not features & repository.BARE and rng.random() < 0.2, "a"
        ),
        "at the gate": some(possible, rng.choice([0, 1, 2, 3]), names),
        "at the dependent's gate": some(possible, rng.choice([0, 1, 2]) if workers[-1].needs else 0, names),
        "after the workers": some(possible, rng.choice([0, 0, 1, 2]), names),
        "after clean": some(harmless, rng.choice([0, 0, 1]), names),
    }
    course = {kind for kind, odds in _COURSE.items() if rng.random() < odds}
    if "merge" not in course:
        course.discard("--squash")
    successor = Worker("a", some(["write a new file"], 1, "a")) if "replaceExisting" in course else None
    return History(features, hidden, workers, user, course, successor)

"""Predict which workers' changes would collide, with each other or with the target."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.paths import overlapping
from orchestrate_worktrees.operations import combining, landed, own_change, replaying
from orchestrate_worktrees.operations.changes import Work
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Conflict:
    workers: list[str]
    files: list[str]
    target: str | None = None  # the branch that a single worker conflicts with


def predict(store: Store, run: Run, works: Sequence[Work], git: Git) -> list[Conflict]:
    works = [work for work in works if work.files and not work.worker.resolves]
    tip = run.target and git.tip(run.target)
    works = [work for work in works if not landed.holder(store, git, work.change, run.target)]
    found = list(_with_target(store, run, works, tip, git)) if tip and tip != run.base else []
    seeds = {work.worker.slug: combining.seed_entries(git, work.record) for work in works}
    resolved = {worker.resolves[1] for worker in run.workers if worker.resolves}

    def collide(pair: tuple[Work, Work]) -> Conflict:
        one, other = pair
        shared = dict(seeds[one.worker.slug].items() & seeds[other.worker.slug].items())
        files = combining.merge(git, one.commit, other.commit, shared).conflicts
        for first, second in (pair, pair[::-1]):
            if files and second.commit in resolved:
                files = [] if replaying.whole(store, git, second.change, first.commit).resolution else files
        return Conflict([one.worker.slug, other.worker.slug], _own(git, run, other, _own(git, run, one, files)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pairs = [(works[one], works[other]) for one, other in sorted(set(overlapping([work.paths for work in works])))]
        return [conflict for conflict in (*pool.map(collide, pairs), *found) if conflict.files]


def _with_target(store: Store, run: Run, works: Sequence[Work], tip: str, git: Git) -> Iterator[Conflict]:
    """As `merge` would find them: each worker's change goes on top of those of its predecessors."""
    moved = set(git.changed_paths(run.base, tip))
    for work in works:
        if any(overlapping([work.paths, moved])):
            tree = replaying.before_hooks(store, git, tip)
            for earlier in (worker for worker in run.in_order if worker.slug in run.ancestors[work.worker.slug]):
                if change := own_change.of_result(store, git, earlier):
                    tree = replaying.whole(store, git, landed.rest(git, change, tip), tree).merge.tree
            change = landed.rest(git, work.change, tip)
            yield Conflict([work.worker.slug], replaying.whole(store, git, change, tree).merge.conflicts, run.target)


def _own(git: Git, run: Run, work: Work, files: list[str]) -> list[str]:
    """Leave out the conflicts that are its predecessors'."""
    inherited = set(git.changed_paths(run.base, work.start)) - work.paths if files else set()
    return [path for path in files if path not in inherited]

"""Predict which workers' changes would collide, with each other or with the target."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.paths import overlapping
from orchestrate_worktrees.operations import combining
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
    found: list[Conflict] = []
    if tip and tip != run.base:
        target = combining.stand_in(git, tip, combining.squashed_into(git, run, tip, store.records(run).values()))
        works = [work for work in works if not git.is_ancestor(work.commit, target)]
        found += _with_target(run, works, target, git)
    seeds = {work.worker.slug: combining.seed_entries(git, work.record) for work in works}

    def collide(pair: tuple[Work, Work]) -> Conflict:
        one, other = pair
        shared = dict(seeds[one.worker.slug].items() & seeds[other.worker.slug].items())
        files = combining.merge(git, one.commit, other.commit, shared).conflicts
        return Conflict([one.worker.slug, other.worker.slug], _own(git, run, other, _own(git, run, one, files)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pairs = [(works[one], works[other]) for one, other in sorted(set(overlapping([work.paths for work in works])))]
        return [conflict for conflict in (*pool.map(collide, pairs), *found) if conflict.files]


def _with_target(run: Run, works: Sequence[Work], target: str, git: Git) -> Iterator[Conflict]:
    moved = set(git.changed_paths(run.base, target))
    for work in works:
        if any(overlapping([work.paths, moved])):
            files = combining.merge(git, target, work.commit, combining.seed_entries(git, work.record)).conflicts
            yield Conflict([work.worker.slug], _own(git, run, work, files), run.target)


def _own(git: Git, run: Run, work: Work, files: list[str]) -> list[str]:
    """Leave out the conflicts that are its predecessors'."""
    inherited = set(git.changed_paths(run.base, work.start)) - work.paths if files else set()
    return [path for path in files if path not in inherited]

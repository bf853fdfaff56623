"""What each worker has changed, and which changes would collide. Looking leaves no trace."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.paths import overlapping
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining, policy
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.snapshot import of_observation
from orchestrate_worktrees.operations.work import Workspace, looking_git
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames")


@dataclass(frozen=True)
class Work:
    """A worker's own changes: those from `start` to `commit`, which lives only as long as the git that made it."""

    worker: Worker
    record: Record
    start: str = ""
    commit: str = ""
    files: list[dict[str, Any]] = field(default_factory=list)
    uncommitted: int = 0  # how many of those files differ from its branch
    edited_since_result: bool = False
    worktree_gone: bool = False  # so only its commits could be read
    error: str | None = None

    @cached_property
    def paths(self) -> set[str]:
        return {file["path"] for file in self.files}

    @property
    def summary(self) -> dict[str, Any]:
        return {"files": self.files, "uncommitted": self.uncommitted} | {
            key: sum(file[key] or 0 for file in self.files) for key in ("added", "deleted")
        }

    def patch(self, git: Git) -> str:
        return patch(git, self.start, self.commit)


@dataclass(frozen=True)
class Conflict:
    workers: list[str]
    files: list[str]
    target: str | None = None  # the branch that a single worker conflicts with


@dataclass(frozen=True)
class Inspection:
    """One look at a session and its worktrees, for the views that need all of it."""

    seen: Observation
    snapshot: dict[str, Any]
    works: list[Work]


def survey(store: Store, workers: Sequence[Worker], git: Git) -> list[Work]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda worker: _look(store, worker, git), workers))


def _look(store: Store, worker: Worker, git: Git, tries: int = 3) -> Work:
    record = store.record(worker.slug)
    try:
        space = Workspace(store, worker, record, git)
        commit = space.current()
        if not commit or not record.start:
            return Work(worker, record)
        start = combining.own_base(git, store.run(), record, commit)
        gone = record.ready and not space.exists
        edited = bool(record.result and git.changes(record.result, commit))
        uncommitted = git.changes(space.tip or commit, commit)
        return Work(worker, record, start, commit, count_lines(git, start, commit), len(uncommitted), edited, gone)
    except OrchestrateError as error:
        # A running worker can change a file in the very moment that git reads it.
        return _look(store, worker, git, tries - 1) if tries > 1 else Work(worker, record, error=str(error))


def patch(git: Git, old: str, new: str, *options: str) -> str:
    text = "" if old == new else git("-c", "core.quotePath=false", "diff-tree", "-p", *_PLAIN, *options, old, new)
    return text and text + "\n"


def count_lines(git: Git, old: str, new: str) -> list[dict[str, Any]]:
    """The counts of a binary file are None."""
    rows = [] if old == new else git.entries("diff-tree", "-r", "-z", "--numstat", *_PLAIN, old, new)
    return [
        {
            "path": path,
            "added": int(added) if added != "-" else None,
            "deleted": int(deleted) if deleted != "-" else None,
        }
        for added, deleted, path in (row.split("\t", 2) for row in rows)
    ]


def conflicts(store: Store, run: Run, works: Sequence[Work], git: Git) -> list[Conflict]:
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


def add_to_snapshot(store: Store, snapshot: dict[str, Any]) -> list[Work]:
    """Add live diffs, the policy events that they show, and predicted conflicts."""
    snapshot["aggregates"] |= {"conflicts": [], "unreadable": []}
    if (run := store.stored_run()) is None:
        return []
    with looking_git(store) as git:
        works = {work.worker.slug: work for work in survey(store, run.in_order, git)}
        snapshot["aggregates"]["conflicts"] = [
            vars(found) for found in conflicts(store, run, list(works.values()), git)
        ]
    for entry in snapshot["workers"]:
        if (work := works.get(entry["id"])) and work.error:
            snapshot["aggregates"]["unreadable"].append({"worker": entry["id"], "error": work.error})
        elif work and work.commit:
            entry["outputs"]["diff"] = work.summary
            events = entry["runtime"]["policyEvents"] + policy.outside_owns(work.worker, sorted(work.paths))
            entry["runtime"]["policyEvents"] = list(dict.fromkeys(events))
    return list(works.values())


def inspect(store: Store) -> Inspection:
    seen = observe(store)
    taken = of_observation(store, seen)
    return Inspection(seen, taken, add_to_snapshot(store, taken))

"""Keep every worker's diff and conflicts up to date, a small step at a time."""

import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from orchestrate_worktrees.core.paths import overlapping
from orchestrate_worktrees.operations import changes, landed
from orchestrate_worktrees.operations.changes import Work
from orchestrate_worktrees.operations.conflicts import Conflict, predict
from orchestrate_worktrees.operations.objects import looking_git
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

# Seconds until a worktree is read again, when nothing says that it has changed.
_SELECTED, _RUNNING, _ENDED = 2, 5, 120
_TARGET_EVERY = 2
_SCRATCH_LIFE = 900  # each version of each edited file lands in git's scratch folder, so it must not last

Pair = tuple[str, str]  # two workers; "" is the target branch


@dataclass(frozen=True)
class Survey:
    works: dict[str, Work] = field(default_factory=dict)
    conflicts: dict[str, list[Conflict]] = field(default_factory=dict)
    landed: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    at: float
    activity: float | None


class _Comparison(NamedTuple):
    commits: list[str | None]
    conflicts: list[Conflict]


class Surveyor:
    """For one launch of one session."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scratch = ExitStack()
        self._born = time.time()
        self._works: dict[str, Work] = {}
        self._read: dict[str, _Reading] = {}
        self._tip: str | None = None
        self._tip_read_at = 0.0
        self._landed: dict[str, bool] = {}  # by commit
        self._checked: dict[Pair, _Comparison] = {}
        self._unchecked: list[Pair] = []
        self._changed = False
        self._renew()

    def close(self) -> None:
        self._scratch.close()

    def _renew(self) -> None:
        self._scratch.close()
        # With one date, the same work is the same commit each time, and need not be compared again.
        date = f"{int(self._born) + 30 * 86400} +0000"
        git = self._scratch.enter_context(looking_git(self._store))
        self._git: Git = git.with_env(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
        self._renewed_at = time.monotonic()
        self._read.clear()

    def survey(self) -> Survey:
        conflicts = defaultdict(list)
        for comparison in self._checked.values():
            for conflict in comparison.conflicts:
                for slug in conflict.workers:
                    conflicts[slug].append(conflict)
        merged = frozenset(slug for slug, work in self._works.items() if self._landed.get(work.commit) and work.files)
        return Survey(dict(self._works), dict(conflicts), merged)

    def is_behind(self, seen: Observation) -> bool:
        """Whether something is known to be missing, rather than perhaps out of date."""
        return self._changed or bool(self._unchecked) or any(self._is_news(seen, slug) for slug in seen.records)

    def step(self, seen: Observation, selected: str | None) -> None:
        """Read the worktree that is most due, and then compare for a moment."""
        if time.monotonic() - self._renewed_at > _SCRATCH_LIFE:
            self._renew()
        due = {slug: self._due(seen, slug, selected) for slug in seen.records}
        slug = min(due, key=lambda slug: (due[slug], slug != selected), default=None)
        if selected in due and due[selected] <= time.monotonic() - _SELECTED:
            slug = selected  # it does not wait behind a long queue
        if slug and due[slug] <= time.monotonic():
            self._read_worktree(seen, slug)
        # A commit that was read before the scratch folder was renewed is no longer there.
        if self._read.keys() >= self._works.keys() & seen.records.keys():
            self._compare(seen)

    def _is_news(self, seen: Observation, slug: str) -> bool:
        return slug not in self._read or self._works[slug].record != seen.records[slug]

    def _due(self, seen: Observation, slug: str, selected: str | None) -> float:
        if self._is_news(seen, slug):
            return 0
        read = self._read[slug]
        if slug == selected or read.activity != seen.evidence[slug].active_at:
            return read.at + _SELECTED
        return read.at + (_RUNNING if seen.records[slug].phase == "started" else _ENDED)

    def _read_worktree(self, seen: Observation, slug: str) -> None:
        if self._is_news(seen, slug):
            self._tip_read_at = 0  # it may have landed
        [work] = changes.survey(self._store, [seen.run.by_slug[slug]], self._git)
        self._changed |= slug not in self._works or self._works[slug].commit != work.commit
        self._works[slug] = work
        self._read[slug] = _Reading(time.monotonic(), seen.evidence[slug].active_at)

    def _compare(self, seen: Observation) -> None:
        run, began = seen.run, time.monotonic()
        if began - self._tip_read_at > _TARGET_EVERY:
            tip = self._git.tip(run.target) if run.target else None
            if (tip := None if tip == run.base else tip) != self._tip:
                self._tip, self._landed, self._changed = tip, {}, True
            self._tip_read_at = began
        if self._changed:
            self._plan(seen)
        began = time.monotonic()
        while self._unchecked and time.monotonic() - began < 0.05:
            pair = self._unchecked.pop()
            works = [self._works[slug] for slug in pair if slug]
            found = predict(self._store, replace(run, target=None) if all(pair) else run, works, self._git)
            self._checked[pair] = _Comparison(self._commits(pair), found)

    def _commits(self, pair: Pair) -> list[str | None]:
        return [self._works[slug].commit if slug else self._tip for slug in pair]

    def _plan(self, seen: Observation) -> None:
        """List what is left to compare, and forget what no longer holds."""
        works = [work for w in seen.run.in_order if (work := self._works.get(w.slug)) and work.files]
        for work in (work for work in works if work.commit not in self._landed):
            holder = landed.holder(self._store, self._git, work.change, seen.run.target)
            self._landed[work.commit] = holder is not None
        works = [work for work in works if not self._landed.get(work.commit)]
        slugs = [work.worker.slug for work in works]
        wanted = [(slug, "") for slug in slugs if self._tip]
        # Neighbours first, so that each worker soon shows a conflict even when thousands of pairs overlap.
        overlaps = sorted(
            set(overlapping([work.paths for work in works])), key=lambda positions: positions[1] - positions[0]
        )
        wanted += [(slugs[one], slugs[other]) for one, other in overlaps]
        # Until a pair has been compared again, its last answer stands.
        self._checked = {pair: self._checked[pair] for pair in wanted if pair in self._checked}
        current = {pair for pair, comparison in self._checked.items() if comparison.commits == self._commits(pair)}
        self._unchecked = [pair for pair in reversed(wanted) if pair not in current]
        self._changed = False

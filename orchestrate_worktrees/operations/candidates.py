"""Which workers a merge is about, and which of those cannot land whatever the others do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from orchestrate_worktrees.core import handoff, reviews
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.text import clipped
from orchestrate_worktrees.core.verdicts import UNCLEAR
from orchestrate_worktrees.operations import landed, own_change, policy, submodule_commits
from orchestrate_worktrees.operations.observe import Observation, observe, with_latest_turn
from orchestrate_worktrees.operations.replaying import Change
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

Kind = Literal[
    "landed", "squashed", "already landed", "no changes", "not completed", "conflict", "failed verify", "left out"
]
LANDS: tuple[Kind, ...] = ("landed", "squashed")
IN_TARGET: tuple[Kind, ...] = (*LANDS, "already landed", "no changes")


@dataclass(frozen=True)
class Verdict:
    worker: str
    outcome: Kind
    reason: str
    files: list[str] = field(default_factory=list)
    output: str | None = None  # of the verify or hook that refused it, or a review's findings


@dataclass(frozen=True)
class Candidate:
    """It has either a change to replay or its verdict."""

    worker: Worker
    change: Change | None = None
    verdict: Verdict | None = None
    is_only_upstream: bool = False  # it has landed, but the target has yet to be pulled
    message: str | None = None  # the user's own
    caveats: list[str] = field(default_factory=list)
    parted: list[str] = field(default_factory=list)  # the seeded files of which only its own lines land


def gather(
    store: Store, git: Git, slugs: Sequence[str], branch: str, onto: str, force: bool, dry_run: bool
) -> list[Candidate]:
    """These workers and all that they depend on, in order; with no slugs, all."""
    seen = observe(store)
    # A worker that was cleaned away lands only when it is named, or another builds on it.
    slugs = slugs or [slug for slug, record in seen.records.items() if record.claimed or not record.result]
    wanted = set(slugs).union(*(seen.run.ancestors[slug] for slug in slugs))
    found = []
    for worker in seen.run.in_order:
        if worker.resolves and seen.records[worker.slug].completed:
            _read(store, git, worker, force, dry_run)
        elif worker.slug in wanted and not worker.resolves:
            is_over = seen.statuses[worker.slug].state == "completed" or seen.records[worker.slug].awaits_answer
            read = _read(store, git, worker, force, dry_run) if is_over else None
            found.append(_judge(store, git, seen, worker, read, branch, onto))
    changed = [each.worker.slug for each in found if each.change or _outcome(each) == "already landed"]
    return found if force else [_held_back(store, seen, each, changed) for each in found]


def _outcome(candidate: Candidate) -> Kind | None:
    return candidate.verdict.outcome if candidate.verdict else None


_Read = tuple[Record, str | None, list[str], list[str]]


def _read(store: Store, git: Git, worker: Worker, force: bool, dry_run: bool) -> _Read | None:
    """Its record, result, caveats and parted files. The result has whatever was done in its worktree since it ended."""
    with store.lock_worker(worker.slug):
        record = with_latest_turn(store, store.record(worker.slug))
        if not (record.completed or record.awaits_answer):
            return None
        space = Workspace(store, worker, record, git)
        if not space.exists:
            return record, space.current(), [], []
        caveats = policy.left_out(store, record, space)
        caveats += [f"verify changed {listed(record.regenerated)}"] if record.regenerated else []
        if dry_run or (record.awaits_answer and not force):
            return record, space.current(), caveats, space.parted
        space.refuse_unresolved()
        record = store.save_record(worker.slug, space.with_result(record))
        return record, record.result, caveats, space.parted


def _judge(
    store: Store, git: Git, seen: Observation, worker: Worker, read: _Read | None, branch: str, onto: str
) -> Candidate:
    slug, state = worker.slug, seen.statuses[worker.slug].state
    record, commit, caveats, parted = read or (seen.records[slug], None, [], [])
    if commit is None:
        state = "running" if state == "completed" else state
        return Candidate(worker, verdict=Verdict(slug, "not completed", f"its state is {state}"))
    candidate = Candidate(worker, caveats=caveats, parted=parted)
    base = own_change.base_of(git, seen.run, worker, record, commit)
    change = Change(worker, record, landed.rest_base(git, record, base, commit, onto), commit)
    if git.changes(base, commit):
        if holder := landed.holder(git, record, base, commit, branch):
            verdict = Verdict(slug, "already landed", f"{holder} has its work")
            return replace(candidate, verdict=verdict, is_only_upstream=holder != branch)
    elif not git.changes(change.base, commit):
        return replace(candidate, verdict=Verdict(slug, "no changes", "it changed nothing"))
    if obstacle := submodule_commits.obstacle(store, git, change):
        return replace(candidate, verdict=Verdict(slug, "left out", obstacle))
    return replace(candidate, change=change, caveats=caveats + submodule_commits.caveats(store, git, change))


def _held_back(store: Store, seen: Observation, candidate: Candidate, changed: list[str]) -> Candidate:
    slug, verdicts = candidate.worker.slug, {slug: record.verdict for slug, record in seen.records.items()}
    if not (candidate.change or seen.records[slug].awaits_answer):
        return candidate
    findings = []
    if objectors := reviews.objectors(seen.run, slug, verdicts, changed):
        why = listed(f"{'it' if w.slug == slug else w.slug} reported {verdicts[w.slug]}" for w in objectors)
        why = why.replace(f"reported {UNCLEAR}", "gave no plain verdict")
        for worker in objectors:
            said = handoff.parse(store.handoff(worker)).sections
            findings += [f"{worker.slug}: {clipped(each, 400)}" for each in (said["findings"] or said["summary"])[:10]]
    elif moved_on := seen.statuses[slug].out_of_date:
        why = f"it is out of date, as it was built on earlier work of {listed(moved_on)}"
    elif seen.records[slug].awaits_answer:
        why = "its last turn has no handoff"
    else:
        return candidate
    reason = f"{why}; `orchestrate merge {slug} --force` lands it all the same"
    return replace(
        candidate, change=None, verdict=Verdict(slug, "left out", reason, output="\n".join(findings) or None)
    )

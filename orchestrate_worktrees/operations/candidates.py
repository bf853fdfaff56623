"""Which workers a merge is about, and which of those cannot land whatever the others do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from orchestrate_worktrees.core import handoff, reviews
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.text import clipped
from orchestrate_worktrees.core.verdicts import UNCLEAR
from orchestrate_worktrees.operations import landed, own_change, policy, submodule_commits
from orchestrate_worktrees.operations.observe import Observation, with_latest_turn
from orchestrate_worktrees.operations.own_change import OwnChange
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
    change: OwnChange | None = None
    verdict: Verdict | None = None
    is_only_upstream: bool = False  # it has landed, but the target has yet to be pulled
    message: str | None = None  # the user's own
    caveats: list[str] = field(default_factory=list)
    parted: list[str] = field(default_factory=list)  # the seeded files of which only its own lines land


class _Result(NamedTuple):
    record: Record
    commit: str | None
    caveats: Sequence[str] = ()
    parted: Sequence[str] = ()


def gather(
    store: Store, seen: Observation, git: Git, slugs: Sequence[str], branch: str, onto: str, force: bool, dry_run: bool
) -> list[Candidate]:
    """These workers and all that they depend on, in order; with no slugs, all."""
    # A worker that was cleaned away lands only when it is named, or another builds on it.
    slugs = slugs or [slug for slug, record in seen.records.items() if record.claimed or not record.result]
    wanted = set(slugs).union(*(seen.run.ancestors[slug] for slug in slugs))
    found = []
    for worker in seen.run.in_order:
        record, state = seen.records[worker.slug], seen.statuses[worker.slug].state
        if worker.resolves and record.completed:
            _final_result(store, git, worker, not dry_run)
        elif worker.slug in wanted and not worker.resolves:
            may_commit = not dry_run and (force or not record.awaits_answer)
            is_over = state == "completed" or record.awaits_answer
            result = _final_result(store, git, worker, may_commit) if is_over else _Result(record, None)
            found.append(_judge(store, git, worker, result, "running" if is_over else state, branch, onto))
    return found


def _final_result(store: Store, git: Git, worker: Worker, may_commit: bool) -> _Result:
    """With whatever was done in its worktree since it ended, which `may_commit` also puts on its branch."""
    with store.lock_worker(worker.slug):
        record = with_latest_turn(store, store.record(worker.slug))
        if not (record.completed or record.awaits_answer):
            return _Result(record, None)
        space = Workspace(store, worker, record, git)
        if not space.exists:
            return _Result(record, space.current())
        caveats = policy.left_out(store, record, space)
        caveats += [f"verify changed {listed(record.regenerated)}"] if record.regenerated else []
        if may_commit:
            space.refuse_unresolved()
            record = store.save_record(worker.slug, space.with_result(record))
        return _Result(record, record.result if may_commit else space.current(), caveats, space.parted)


def _judge(store: Store, git: Git, worker: Worker, result: _Result, state: str, branch: str, onto: str) -> Candidate:
    slug, candidate = worker.slug, Candidate(worker, caveats=list(result.caveats), parted=list(result.parted))
    if result.commit is None:
        return replace(candidate, verdict=Verdict(slug, "not completed", f"its state is {state}"))
    whole = own_change.of(store, git, worker, result.record, result.commit)
    change = landed.rest(git, whole, onto)
    if git.changes(whole.base, whole.commit):
        if holder := landed.holder(store, git, whole, branch):
            verdict = Verdict(slug, "already landed", f"{holder} has its work")
            return replace(candidate, verdict=verdict, is_only_upstream=holder != branch)
    elif not git.changes(change.base, change.commit):
        return replace(candidate, verdict=Verdict(slug, "no changes", "it changed nothing"))
    if obstacle := submodule_commits.obstacle(store, git, change):
        return replace(candidate, verdict=Verdict(slug, "left out", obstacle))
    return replace(candidate, change=change, caveats=candidate.caveats + submodule_commits.caveats(store, git, change))


def held_back(store: Store, seen: Observation, candidate: Candidate, changed: Collection[str]) -> Candidate:
    """The candidate with its verdict, if it lands only by force. `changed` are the workers whose edits land too."""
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

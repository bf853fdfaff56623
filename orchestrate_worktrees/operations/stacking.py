"""Stack workers' results on a commit, one after another, without touching any checkout or ref."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Landing, Record
from orchestrate_worktrees.operations import combining
from orchestrate_worktrees.operations.work import Workspace, commit_message
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

Kind = Literal[
    "landed", "squashed", "already landed", "no changes", "not completed", "conflict", "failed verify", "left out"
]
LANDS: tuple[Kind, ...] = ("landed", "squashed")
IN_TARGET: tuple[Kind, ...] = (*LANDS, "already landed", "no changes")


@dataclass(frozen=True)
class Candidate:
    worker: Worker
    record: Record
    commit: str | None  # None when it has not completed
    state: str = "completed"
    held: str | None = None  # why it lands only with --force
    resolution: tuple[Worker, str] | None = None  # a worker that resolved its conflict, and that one's result
    caveats: list[str] = field(default_factory=list)  # what its worktree holds besides
    parted: list[str] = field(default_factory=list)  # the seeded files of which only its own lines land


@dataclass(frozen=True)
class Verdict:
    worker: str
    outcome: Kind
    reason: str
    files: list[str] = field(default_factory=list)
    output: str | None = None


@dataclass
class Stack:
    head: str
    squashed: list[str]
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    landings: dict[str, Landing] = field(default_factory=dict)
    landed: list[Worker] = field(default_factory=list)


Check = Callable[[Sequence[Worker], str], str | None]


def stack(
    store: Store,
    run: Run,
    git: Git,
    onto: str,
    candidates: Sequence[Candidate],
    squash: bool,
    check: Check | None = None,
) -> Stack:
    """With `check`, each step must pass it, and one that fails is left out."""
    built = Stack(onto, combining.squashed_into(git, run, onto, store.records(run).values()))
    for candidate in candidates:
        worker = candidate.worker
        verdict, head = _step(store, run, git, built, candidate, squash)
        if head and check and (output := check([*built.landed, worker], head)) is not None:
            verdict = Verdict(worker.slug, "failed verify", "verify fails once it is added", output=output)
        elif head and candidate.commit:
            results = {worker.slug: candidate.commit}
            if candidate.resolution:
                results[candidate.resolution[0].slug] = candidate.resolution[1]
            built.landings |= {
                slug: Landing(result, head, verdict.outcome == "squashed") for slug, result in results.items()
            }
            built.squashed += results.values() if verdict.outcome == "squashed" else ()
            built.head = head
            built.landed.append(worker)
        built.verdicts[worker.slug] = replace(verdict, reason=". ".join((verdict.reason, *candidate.caveats)))
    return built


def _step(
    store: Store, run: Run, git: Git, built: Stack, candidate: Candidate, squash: bool
) -> tuple[Verdict, str | None]:
    """Return the verdict, and the new head if there is one."""
    worker, commit, slug = candidate.worker, candidate.commit, candidate.worker.slug
    hold = Verdict(slug, "left out", f"{candidate.held}; `orchestrate merge {slug} --force` lands it all the same")
    if candidate.held and candidate.record.blocked:
        return hold, None
    if commit is None:
        return Verdict(slug, "not completed", f"its state is {candidate.state}"), None
    ours = combining.stand_in(git, built.head, built.squashed)
    own_changes = git.changed_paths(candidate.record.start or run.base, commit)
    if own_changes and git.is_ancestor(commit, ours):
        return Verdict(slug, "already landed", "the target has its work"), None
    if missing := [other for other in worker.depends_on if built.verdicts[other].outcome not in IN_TARGET]:
        return Verdict(slug, "left out", f"it depends on {listed(missing)}, which did not land"), None
    if candidate.held and own_changes:
        return hold, None
    if commit == candidate.record.start or (not own_changes and git.is_ancestor(commit, ours)):
        return Verdict(slug, "no changes", "it changed nothing"), None
    if candidate.resolution:
        resolved = candidate.resolution[1]
        commit = (
            resolved
            if git.is_ancestor(commit, resolved)
            else git.commit(git.tree_of(resolved), [resolved, commit], f"Merge {slug}")
        )
    merged = combining.merge(git, ours, commit, combining.seed_entries(git, candidate.record))
    if merged.conflicts:
        return Verdict(slug, "conflict", f"it conflicts in {listed(merged.conflicts)}", merged.conflicts), None
    if merged.tree == git.tree_of(built.head):
        if not own_changes:
            built.squashed.append(commit)  # it took back an earlier result, which a dependent may still hold
            return Verdict(slug, "no changes", "it changed nothing"), None
        return Verdict(slug, "already landed", "the target has all its changes"), None
    why = "as asked" if squash else _why_squash(store, run, git, built, candidate, commit)
    if why:
        head = git.commit(merged.tree, [built.head], commit_message(worker))
        return Verdict(slug, "squashed", f"one commit, {why}", own_changes), head
    if not git.is_ancestor(built.head, commit) or merged.tree != git.tree_of(commit):
        commit = git.commit(merged.tree, [built.head, commit], f"Merge branch '{worker.branch}'")
    return Verdict(slug, "landed", "with its commits", own_changes), commit


def _why_squash(store: Store, run: Run, git: Git, built: Stack, candidate: Candidate, commit: str) -> str | None:
    arriving = git("rev-list", commit, "--not", built.head).split()
    if not set(arriving).isdisjoint(built.squashed):
        return "because it builds on commits that were squashed or rewritten"
    related = [candidate.worker, *(run.by_slug[slug] for slug in run.ancestors[candidate.worker.slug])]
    related += [candidate.resolution[0]] if candidate.resolution else []
    records = [store.record(worker.slug) for worker in related]
    context = {(c.path, c.new) for record in records for pair in record.context for c in git.changes(*pair)}
    spaces = (Workspace(store, worker, record, git) for worker, record in zip(related, records, strict=True))
    sieves = [space.sieve(commit) for space in spaces if space.has_context]
    if context or sieves:
        cleared = {entry for tree in (commit, built.head) for entry in git.files(tree).items()}
        for change in dict.fromkeys(git.changes_in(arriving)):
            version = (change.path, change.new)
            is_suspect = version not in cleared and any(each.own_part(change).entry != change.new for each in sieves)
            if version in context or is_suspect:
                return f"because its commits hold context in {change.path}"
    return None

"""Make a worker's own change again on another tree: as a whole, and commit by commit."""

from typing import NamedTuple

from orchestrate_worktrees.core import commit_messages
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations import combining, landed, own_change
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system.git import Git, Merge
from orchestrate_worktrees.system.store import Store


class Change(NamedTuple):
    """What is left to land of a worker's work."""

    worker: Worker
    record: Record
    base: str
    commit: str


class Step(NamedTuple):
    """A commit to be. What a worker left uncommitted has no message or author yet."""

    tree: str
    message: str | None = None
    author: tuple[str, ...] = ()  # name, address and date


class OwnCommit(NamedTuple):
    id: str
    parent: str
    message: str | None
    author: tuple[str, ...]


class Applied(NamedTuple):
    merge: Merge
    resolution: tuple[str, str] | None = None  # the worker whose resolution it took, and that one's result


def change_for(store: Store, git: Git, worker: Worker, record: Record, commit: str, tip: str) -> Change:
    base = own_change.base_of(git, store.run(), worker, record, commit)
    return Change(worker, record, landed.rest_base(git, record, base, commit, tip), commit)


def whole(store: Store, git: Git, change: Change, onto: str) -> Applied:
    """Where it conflicts, a resolution stands in for it: what the resolver changed, and not what it began on."""
    merged = combining.apply(git, change.base, change.commit, onto, combining.seed_entries(git, change.record))
    run = store.run()
    for resolver in (
        each for each in reversed(run.workers) if merged.conflicts and each.resolves[1:] == [change.commit]
    ):
        record = store.record(resolver.slug)
        if record.completed and (result := Workspace(store, resolver, record, git).current()):
            base = own_change.base_of(git, run, resolver, record, result)
            if not (resolved := combining.apply(git, base, result, onto, {})).conflicts:
                return Applied(resolved, (resolver.slug, result))
    return Applied(merged)


def own_commits(git: Git, change: Change) -> list[OwnCommit]:
    """Oldest first, and without merges."""
    form, found = "%H%n%P%n%an%n%ae%n%aI%n%B", []
    for row in git.log(form, "--reverse", "--topo-order", "--no-merges", change.commit, f"^{change.base}"):
        commit, parent, name, address, date, message = row.split("\n", 5)
        is_own = message.strip() and not commit_messages.is_ours(change.worker, message)
        found.append(OwnCommit(commit, parent, *((message, (name, address, date)) if is_own else (None, ()))))
    return found


def one_by_one(git: Git, commits: list[OwnCommit], onto: str, outcome: str) -> list[Step] | None:
    """None unless they apply in turn, and come to the tree `outcome`."""
    if not any(commit.message for commit in commits):
        return [Step(outcome)]
    steps: list[Step] = []
    for commit in commits:
        merged = combining.apply(git, commit.parent, commit.id, onto, {}) if commit.parent else None
        if merged is None or merged.conflicts:
            return None
        if merged.tree != onto:
            # What several turns left uncommitted is one commit.
            steps = steps[:-1] if steps and not steps[-1].message and not commit.message else steps
            steps.append(Step(onto := merged.tree, commit.message, commit.author))
    return steps if onto == outcome else None


def as_one(commits: list[OwnCommit], outcome: str) -> Step:
    own = [commit for commit in commits if commit.message]
    return (
        Step(outcome, commit_messages.combined([str(c.message) for c in own]), own[0].author) if own else Step(outcome)
    )


def context_in(store: Store, git: Git, change: Change, commits: list[OwnCommit]) -> str | None:
    """A path at which one of the worker's commits holds context, which its result does not."""
    run = store.run()
    workers = [change.worker, *(run.by_slug[slug] for slug in run.ancestors[change.worker.slug])]
    records = [store.record(worker.slug) for worker in workers]
    context = {(c.path, c.new) for record in records for pair in record.context for c in git.changes(*pair)}
    spaces = (Workspace(store, worker, record, git) for worker, record in zip(workers, records, strict=True))
    sieves = [space.sieve(change.commit) for space in spaces if space.has_context]
    if context or sieves:
        cleared = {entry for tree in (change.commit, change.base) for entry in git.files(tree).items()}
        for each in dict.fromkeys(git.changes_in(commit.id for commit in commits)):
            version = (each.path, each.new)
            is_suspect = version not in cleared and any(sieve.own_part(each).entry != each.new for sieve in sieves)
            if version in context or is_suspect:
                return each.path
    return None

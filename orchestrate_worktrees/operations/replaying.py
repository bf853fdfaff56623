"""Make a worker's own change again on another tree: as a whole, and commit by commit."""

from typing import NamedTuple

from orchestrate_worktrees.core import commit_messages
from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.operations import combining, own_change
from orchestrate_worktrees.operations.own_change import OwnChange
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system.git import Git, Merge
from orchestrate_worktrees.system.store import Store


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
    is_ours: bool  # we made it, of what a turn had left uncommitted


class Applied(NamedTuple):
    merge: Merge
    resolution: tuple[str, str] | None = None  # the worker whose resolution it took, and that one's result


def before_hooks(store: Store, git: Git, tip: str) -> str:
    """The tree of `tip`, with each file as it was before a hook rewrote it in a landing, if unchanged since."""
    landings = (landing for record in store.records(store.run()).values() for landing in record.landings)
    rewritten = {(path, after): before for each in landings for path, (before, after) in each.rewritten.items()}
    entries = git.files(tip).items() if rewritten else ()
    return git.tree_with(git.tree_of(tip), {entry[0]: rewritten[entry] for entry in entries if entry in rewritten})


def whole(store: Store, git: Git, change: OwnChange, onto: str) -> Applied:
    """Where it conflicts, a resolution stands in for it: what the resolver changed, and not what it began on."""
    merged = combining.apply(git, change.base, change.commit, onto, combining.seed_entries(git, change.record))
    if not merged.conflicts:
        return Applied(merged)
    # The user may have squashed an earlier turn by hand.
    for earlier in git.log("%H", "-n", "6", f"{change.commit}^", f"^{change.base}"):
        if combining.has_already(git, change.base, earlier, onto):
            since = combining.apply(git, earlier, change.commit, onto, {})
            if not since.conflicts:
                return Applied(since)
            break
    run = store.run()
    for resolver in (each for each in reversed(run.workers) if each.resolves[1:] == [change.commit]):
        record = store.record(resolver.slug)
        if record.completed and (result := Workspace(store, resolver, record, git).current()):
            base = own_change.base_of(git, run, resolver, record, result)
            if not (resolved := combining.apply(git, base, result, onto, {})).conflicts:
                return Applied(resolved, (resolver.slug, result))
    return Applied(merged)


def own_commits(run: Run, git: Git, change: OwnChange) -> list[OwnCommit]:
    """Oldest first, and without merges. Ours have no message, nor have a predecessor's that it rebased or amended."""
    form, found = "%an%n%ae%n%aI%n%B", []
    workers = [change.worker, *(run.by_slug[slug] for slug in run.ancestors[change.worker.slug])]
    inherited = (
        git.log(form, str(change.record.start), f"^{run.base}", f"^{change.commit}") if change.worker.depends_on else []
    )
    for row in git.log(f"%H%n%P%n{form}", "--reverse", "--topo-order", "--no-merges", change.commit, f"^{change.base}"):
        commit, parent, details = row.split("\n", 2)
        name, address, date, message = details.split("\n", 3)
        if commit_messages.is_ours(workers, message) or not message.strip() or details in inherited:
            found.append(OwnCommit(commit, parent, None, (), commit_messages.is_ours([change.worker], message)))
        else:
            found.append(OwnCommit(commit, parent, message, (name, address, date), False))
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
            steps.append(Step(merged.tree, commit.message, commit.author))
            onto = merged.tree
    return steps if onto == outcome else None


def as_one(commits: list[OwnCommit], outcome: str) -> Step:
    own = [commit for commit in commits if commit.message]
    return (
        Step(outcome, commit_messages.combined([str(c.message) for c in own]), own[0].author) if own else Step(outcome)
    )


def context_in(store: Store, git: Git, change: OwnChange, commits: list[OwnCommit]) -> str | None:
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

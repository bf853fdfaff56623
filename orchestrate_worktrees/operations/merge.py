"""Land completed work: replay it aside, commit and verify it, and only then move the target."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.operations import (
    candidates,
    checking,
    moving,
    own_code,
    resolving,
    saving,
    submodule_commits,
    target,
)
from orchestrate_worktrees.operations.building import Builder, Built
from orchestrate_worktrees.operations.candidates import IN_TARGET, LANDS, Candidate, Verdict
from orchestrate_worktrees.operations.committing import Committer
from orchestrate_worktrees.operations.objects import looking_git, publish, repository_git, session_git
from orchestrate_worktrees.operations.observe import observe
from orchestrate_worktrees.operations.resolving import Stuck
from orchestrate_worktrees.operations.stacking import Stack
from orchestrate_worktrees.operations.target import Move
from orchestrate_worktrees.system import files, seeds
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Options:
    into: str | None = None
    squash: bool = False
    dry_run: bool = False
    resolve: bool = False
    force: bool = False  # land work that is held back
    hooks: bool = True
    message: str | None = None  # for each named worker's one commit
    launcher_command: str | None = None  # for the workers that resolve
    verify: str | None = None  # in place of the plan's; "" for none
    progress: Callable[[str], None] = lambda message: None


@dataclass
class Merged:
    branch: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    move: Move | None = None
    backups: list[Path] = field(default_factory=list)  # where the files that the work superseded are kept
    verified: bool = False
    also_seen: Sequence[str] = ()  # the files that verify saw otherwise than they landed
    refusal: OrchestrateError | None = None  # what ended it early, after some work had landed


def merge(store: Store, slugs: Sequence[str], options: Options) -> Merged:
    """Land these workers and those that they depend on; with no slugs, all."""
    if options.message is not None and not (options.squash and options.message.strip()):
        raise UsageError("-m needs a message, and goes with --squash")
    if options.verify:
        own_code.refuse_named_environment(store.run(), options.verify)
    merged = Merged(_branch(store, options.into))
    with files.locked(store.merge_lock):
        if not options.dry_run:
            moving.recover(store)
        tried: set[str] = set()
        try:
            while True:
                stuck = [each for each in _round(store, slugs, options, merged) if each.worker.slug not in tried]
                if not (stuck and options.resolve) or options.dry_run:
                    break
                tried.add(stuck[0].worker.slug)
                resolving.resolve(store, stuck[0], options.launcher_command, options.progress)
        except OrchestrateError as error:
            if merged.move is None:
                raise
            merged.refusal = error
    return merged


def _branch(store: Store, into: str | None) -> str:
    run = store.run()
    branch = into or run.target
    if branch is None:
        raise UsageError(
            "the session started from a detached HEAD, so it has no branch to land on", "name one with --into"
        )
    if branch.startswith("-") or repository_git(store).attempt("check-ref-format", f"refs/heads/{branch}")[0]:
        raise UsageError(f'"{branch}" is not a valid branch name')
    if not into and not repository_git(store).tip(branch):
        raise OrchestrateError(f"the branch {branch}, which the session started from, is gone", "name one with --into")
    if into and not repository_git(store).tip(into) and repository_git(store).resolve(into):
        raise UsageError(f"{into} is not a local branch", "name one, or a new name to create one")
    if any(worker.branch == branch for worker in run.workers):
        raise UsageError(f"{branch} is a worker's branch", "land on a branch of your own")
    return branch


def _onto(store: Store, run: Run, branch: str) -> tuple[str | None, str]:
    """The branch's tip, and the commit to build on: a new branch starts where the session did."""
    tip = repository_git(store).tip(branch)
    return tip, tip or run.base


def _round(store: Store, slugs: Sequence[str], options: Options, merged: Merged) -> list[Stuck]:
    """Land what can land, and return the conflicts."""
    with ExitStack() as scope:
        git = scope.enter_context(looking_git(store)) if options.dry_run else session_git(store)
        if not options.dry_run:
            scope.enter_context(moving.turn_at(store, merged.branch, options.progress))
        run = store.run()
        old, onto = _onto(store, run, merged.branch)
        seen = observe(store)
        found = candidates.gather(store, seen, git, slugs, merged.branch, onto, options.force, options.dry_run)
        found = [replace(c, message=options.message) if not slugs or c.worker.slug in slugs else c for c in found]

        def plan_move(stack: Stack) -> Move:
            seeded = {path for worker in stack.landed for path in store.record(worker.slug).seeded}
            parted = {path for each in found if each.worker in stack.landed for path in each.parted}
            return target.plan_move(
                git, merged.branch, old, stack.head, seeds.original(store, seeded), run.base, parted
            )

        def hold(candidate: Candidate, landing: Collection[str]) -> Candidate:
            return candidate if options.force else candidates.held_back(store, seen, candidate, landing)

        builder = Builder(
            store, git, merged.branch, onto, found, options.squash, options.verify, hold, options.progress
        )
        built = builder.build(None)
        # This refuses now, rather than after hooks and a long verify.
        if built.stack.landed and (foreseen := plan_move(built.stack)) and not options.dry_run:
            with closing(Committer(store, git, foreseen.checkout, merged.branch, options.hooks)) as committer:
                built = builder.build(committer)
            if built.stack.landed:
                _land(store, built.stack, found, plan_move(built.stack), merged)
                merged.verified = bool(checking.checks_for(run, built.stack.landed, options.verify))
                merged.also_seen = built.also_seen
                committer.after_landing()
    for slug, verdict in built.verdicts.items():
        if slug not in merged.verdicts or merged.verdicts[slug].outcome not in LANDS:
            merged.verdicts[slug] = verdict
    return list(_conflicts(run, found, built))


def _conflicts(run: Run, found: Sequence[Candidate], built: Built) -> Iterator[Stuck]:
    for candidate in found:
        verdict = built.verdicts[slug := candidate.worker.slug]
        if candidate.change and verdict.outcome == "conflict":
            # A predecessor may be held back for want of this very worker.
            has_landed = all(built.verdicts[other].outcome in IN_TARGET for other in run.ancestors[slug])
            onto = built.stack.head if has_landed else built.conflicts_with[slug]
            yield Stuck(candidate.worker, candidate.change.commit, onto, verdict.files)


def _land(store: Store, stack: Stack, found: Sequence[Candidate], move: Move, merged: Merged) -> None:
    publish(store, stack.head)
    for change in (each.change for each in found if each.change and each.worker in stack.landed):
        submodule_commits.bring_along(store, session_git(store), change)
    # Noted first: a landing counts only once its commit is on a branch.
    for slug, landing in stack.landings.items():
        with store.lock_worker(slug):
            record = store.record(slug)
            store.save_record(slug, replace(record, landings=[*record.landings, landing]))
    backup = saving.new_archive(store) / "before-merge.d"
    moving.move(store, move, backup)
    earlier = merged.move or move
    merged.move = replace(move, old=earlier.old, carried=earlier.carried | move.carried)
    merged.backups += [backup] if backup.exists() else []
    for worker in stack.landed:
        store.log_event("landed", worker, f"{move.branch} at {move.new}")
    resolving.retire_failed(store, {landing.result for landing in stack.landings.values()})

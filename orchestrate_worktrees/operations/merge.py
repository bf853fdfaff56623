"""Land completed work: build the merge aside, verify it, and only then move the target."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import Status
from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.operations import checking, moving, policy, resolving, saving, target
from orchestrate_worktrees.operations.objects import looking_git, publish, repository_git, session_git
from orchestrate_worktrees.operations.observe import observe, with_latest_turn
from orchestrate_worktrees.operations.stacking import LANDS, Candidate, Stack, Verdict, stack
from orchestrate_worktrees.operations.target import Move
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import files, seeds
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Options:
    into: str | None = None
    squash: bool = False
    dry_run: bool = False
    resolve: bool = False
    force: bool = False  # land work that is held back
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
    refusal: OrchestrateError | None = None  # what ended it early, after some work had landed


def merge(store: Store, slugs: Sequence[str], options: Options) -> Merged:
    """Land these workers and those that they depend on; with no slugs, all."""
    merged = Merged(_branch(store, options.into))
    with files.locked(store.merge_lock):
        if not options.dry_run:
            moving.recover(store)
        tried: set[str] = set()
        try:
            while True:
                candidates = _round(store, slugs, options, merged)
                stuck = [
                    c
                    for c in candidates
                    if merged.verdicts[c.worker.slug].outcome == "conflict" and c.worker.slug not in tried
                ]
                if not (options.resolve and stuck) or options.dry_run:
                    break
                slug = stuck[0].worker.slug
                tried.add(slug)
                tip = _onto(store, store.run(), merged.branch)[1]
                resolving.resolve(
                    store, stuck[0], tip, merged.verdicts[slug].files, options.launcher_command, options.progress
                )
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


def _round(store: Store, slugs: Sequence[str], options: Options, merged: Merged) -> list[Candidate]:
    with ExitStack() as scope:
        git = scope.enter_context(looking_git(store)) if options.dry_run else session_git(store)
        run = store.run()
        candidates = _candidates(store, slugs, git, options)
        old, onto = _onto(store, run, merged.branch)

        def plan_move(built: Stack) -> Move:
            seeded = {path for worker in built.landed for path in store.record(worker.slug).seeded}
            parted = {path for each in candidates if each.worker in built.landed for path in each.parted}
            return target.plan_move(
                git, merged.branch, old, built.head, seeds.original(store, seeded), run.base, parted
            )

        def check(landing: Sequence[Worker], commit: str) -> str | None:
            if checks := checking.checks_for(run, landing, options.verify):
                options.progress(f"Verifying {merged.branch} with {listed(worker.slug for worker in landing)}…")
            merged.verified = bool(checks)
            return checking.failure(store, run, checks, commit)

        built = stack(store, run, git, onto, candidates, options.squash)
        if built.landed:
            plan_move(built)  # refuse now, rather than after a long verify
        # Usually all of it passes together. Only if not is each worker checked in turn.
        if built.landed and not options.dry_run and (output := check(built.landed, built.head)) is not None:
            together, whole = built.landed, len(built.landed)
            built = stack(
                store,
                run,
                git,
                onto,
                candidates,
                options.squash,
                lambda landing, commit: output if len(landing) == whole else check(landing, commit),
            )
            if not built.landed and checking.failure(
                store, run, checking.checks_for(run, together, options.verify), onto
            ):
                options.progress(
                    f"verify also fails on {merged.branch} without any of this work; --verify replaces it."
                )
        if built.landed and not options.dry_run:
            _land(store, built, plan_move(built), merged)
    for slug, verdict in built.verdicts.items():
        if slug not in merged.verdicts or merged.verdicts[slug].outcome not in LANDS:
            merged.verdicts[slug] = verdict
    return candidates


def _candidates(store: Store, slugs: Sequence[str], git: Git, options: Options) -> list[Candidate]:
    seen = observe(store)
    run = seen.run
    # A worker that was cleaned away lands only when it is named, or another builds on it.
    slugs = slugs or [slug for slug, record in seen.records.items() if record.claimed or not record.result]
    wanted = set(slugs).union(*(run.ancestors[slug] for slug in slugs))
    found = {
        worker.slug: _candidate(store, worker, seen.statuses[worker.slug], git, options)
        for worker in run.in_order
        if worker.slug in wanted or worker.resolves
    }
    candidates = []
    for own in (candidate for candidate in found.values() if not candidate.worker.resolves):
        resolvers = (other for other in reversed(run.workers) if own.commit and other.resolves[1:] == [own.commit])
        resolution = next(((other, result) for other in resolvers if (result := found[other.slug].commit)), None)
        held = None if options.force else _why_held(own.record, seen.statuses[own.worker.slug])
        candidates.append(replace(own, held=held, resolution=resolution))
    return candidates


def _why_held(record: Record, status: Status) -> str | None:
    if record.verdict == "BLOCKED":
        return "it reported BLOCKED"
    if status.out_of_date:
        return f"it is out of date, as it was built on earlier work of {listed(status.out_of_date)}"
    return None


def _candidate(store: Store, worker: Worker, status: Status, git: Git, options: Options) -> Candidate:
    """Its result includes whatever has been done in its worktree since it completed."""
    dry_run, record = options.dry_run, store.record(worker.slug)
    if status.state != "completed" and not (options.force and record.blocked and not worker.resolves):
        return Candidate(worker, record, None, status.state)
    with store.lock_worker(worker.slug):
        record = with_latest_turn(store, store.record(worker.slug))
        if not (record.completed or (options.force and record.blocked)):
            return Candidate(worker, record, None, "running")
        space = Workspace(store, worker, record, git)
        if not space.exists:
            return Candidate(worker, record, space.current())
        caveats, parted = policy.left_out(store, record, space), space.parted
        if not dry_run:
            space.refuse_unresolved()
            record = store.save_record(worker.slug, replace(record, result=space.record_result()))
        return Candidate(worker, record, space.current() if dry_run else record.result, caveats=caveats, parted=parted)


def _land(store: Store, built: Stack, move: Move, merged: Merged) -> None:
    publish(store, built.head)
    # Noted first: a landing counts only once its commit is on a branch.
    for slug, landing in built.landings.items():
        with store.lock_worker(slug):
            record = store.record(slug)
            store.save_record(slug, replace(record, landings=[*record.landings, landing]))
    backup = saving.new_archive(store) / "before-merge.d"
    moving.move(store, move, backup)
    earlier = merged.move or move
    merged.move = replace(move, old=earlier.old, carried=earlier.carried | move.carried)
    merged.backups += [backup] if backup.exists() else []
    for worker in built.landed:
        store.log_event("landed", worker, f"{move.branch} at {move.new}")
    resolving.retire_failed(store, {landing.result for landing in built.landings.values()})

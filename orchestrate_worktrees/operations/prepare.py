"""Check a plan against the repository and the machine. Nothing is created here."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core import globs
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed, slugify
from orchestrate_worktrees.core.paths import folders_of, parents
from orchestrate_worktrees.errors import OrchestrateError, Problem, UsageError
from orchestrate_worktrees.operations import coordination, own_code
from orchestrate_worktrees.operations.checkout import foreign_branch
from orchestrate_worktrees.operations.sessions import DEFAULT_COORDINATION_ROOT, default_name, holds, store_of
from orchestrate_worktrees.operations.workflow import fork_point
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.plan.reading import read_plan
from orchestrate_worktrees.plan.resolve import UNCOMMITTED, new_trace_id, resolve
from orchestrate_worktrees.plan.schema import Plan
from orchestrate_worktrees.plan.seed_paths import through_link
from orchestrate_worktrees.plan.validation import validate
from orchestrate_worktrees.system import copying, environment, files, panes, programs, scanning, seeds, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import discover
from orchestrate_worktrees.system.store import Store

MAX_DEPTH = 3


@dataclass(frozen=True)
class Request:
    """A plan whose keys have been checked, and the session that it is for."""

    plan: Plan
    plan_file: Path | None
    store: Store
    findings: Findings
    parent_id: str | None = None  # of the tool call that asks


@dataclass(frozen=True)
class Prepared:
    store: Store
    run: Run
    replaces: Run | None
    resumes: bool
    warnings: list[str]


def load(path: Path) -> Request:
    return request(read_plan(path), path)


def request(document: Mapping[str, Any], path: Path | None = None) -> Request:
    findings = Findings(str(path or "plan"))
    plan = validate(document, findings)
    programs.require("git")
    try:
        repository = discover(Path(plan.repo_root or "."))
    except UsageError as error:
        findings.error("repoRoot", *error.problems[0])
        findings.raise_errors()
    store = Store(repository, slugify(plan.session_name or "") or default_name(repository))
    if (stored := store.stored_run()) and holds(stored, repository.root):
        store = store_of(repository, store.name)
    return Request(plan, path and Path(os.path.abspath(path)), store, findings)


def prepare(asked: Request, resume: bool = False) -> Prepared:
    store, findings = asked.store, asked.findings.copy()
    stored = store.stored_run()
    replaces = stored if asked.plan.replace_existing and not resume else None
    resumed = None if replaces else stored
    _check_seeds_have_a_source(asked.plan, store, findings)
    run = resolve(asked.plan, resumed or _frame(asked, findings), findings)
    _check_seed_links(run, findings)
    findings.raise_errors()
    own_code.check(store.repository, run, findings)
    findings.raise_errors()
    if resumed:
        run = _continue(asked, resumed, run, findings.warnings)
    return Prepared(store, run, replaces, resumed is not None, [*findings.warnings, *globs.overlaps(run)])


def _roots(asked: Request) -> tuple[Path, Path]:
    plan, root = asked.plan, asked.store.repository.root
    worktree_root = plan.worktree_root or root.parent
    coordination_root = plan.coordination_root or root / DEFAULT_COORDINATION_ROOT
    return Path(worktree_root).resolve(), Path(coordination_root).resolve()


def _frame(asked: Request, findings: Findings) -> Run:
    store, base_ref = asked.store, asked.plan.base_ref or "HEAD"
    git = Git(store.repository.root)
    code, base, _ = git.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{base_ref}^{{commit}}")
    if code:
        hint = "make a first commit" if base_ref == "HEAD" else "name a branch, tag or commit"
        findings.error("baseRef", f'"{base_ref}" is not a commit in {git.folder}', hint)
    worktree_root, coordination_root = _roots(asked)
    for key, folder in (("worktreeRoot", worktree_root), ("coordinationRoot", coordination_root)):
        existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            findings.error(key, f"{existing} is not a folder that you can write to", f"choose another {key}")
    named_branch = base_ref != "HEAD" and not code and git.tip(base_ref)
    target = base_ref if named_branch else git.current_branch()
    tip = target and not code and (base.strip() if base_ref == "HEAD" else git.tip(target))
    review_base = None
    if asked.plan.review_base and not code:
        with findings.at("reviewBase"):
            review_base = fork_point(git, asked.plan.review_base, base.strip())
    caller, depth = _caller(store)
    return Run(
        name=store.name,
        repo_root=str(git.folder),
        worktree_root=str(worktree_root),
        coordination_dir=str(coordination_root / store.name),
        base=base.strip(),
        target=target,
        based_on_target=bool(tip and git.is_ancestor(base.strip(), tip)),
        trace_id=new_trace_id(),
        parent_id=asked.parent_id or caller,
        caller_id=caller,
        depth=depth,
        review_base=review_base,
        seeds={UNCOMMITTED: scanning.uncommitted(git)} if asked.plan.seed_changes else {},
        kept_in=str(store.folder),
        created_at=time.time(),
        plan_file=str(asked.plan_file) if asked.plan_file else None,
    )


def _caller(store: Store) -> tuple[str | None, int]:
    """The worker from inside which we are run, and so how deeply a new session would be nested."""
    caller, level = os.environ.get(environment.TRACE_ID), os.environ.get(environment.DEPTH, "")
    depth = int(level) if level.isdecimal() else 0
    # Some agents start their MCP servers with a bare environment.
    for other in Store.all_in(store.repository) if not caller and (store.repository.root / ".git").is_file() else ():
        if (run := other.stored_run()) and (
            inside := [w for w in run.workers if w.worktree == str(store.repository.root)]
        ):
            caller, depth = inside[0].trace_id, run.depth + 1
    if depth >= MAX_DEPTH:
        raise OrchestrateError(
            f"workers are nested {depth} deep here, which is the depth limit", "do this task yourself"
        )
    return caller, depth


def _check_seeds_have_a_source(plan: Plan, store: Store, findings: Findings) -> None:
    root = store.repository.root
    if any(each.seed_paths for each in (plan, *plan.workers)) and Git(root).is_bare():
        hint = "set repoRoot to the worktree that has those files, or launch from there"
        findings.error("seedPaths", f"seeds need a checkout, and {root} is a bare repository", hint)
        findings.raise_errors()


def _check_seed_links(run: Run, findings: Findings) -> None:
    """The base commit may have a link where the checkout has a folder."""
    above = {parent: path for paths in run.seeds.values() for path in paths for parent in parents(path)}
    if above and run.base:
        for entry in Git(Path(run.repo_root)).entries("ls-tree", "-r", "-z", run.base, *seeds.pathspec(above)):
            if entry.startswith("120000") and (link := entry.partition("\t")[2]) in above:
                findings.error(f'seedPaths "{above[link]}"', *through_link(above[link], link).problems[0])


def _continue(asked: Request, stored: Run, planned: Run, warnings: list[str]) -> Run:
    """Bring the plan's changes into a session that exists."""
    records = asked.store.records(stored)
    workers = []
    for worker in planned.workers:
        if old := stored.by_slug.get(worker.slug):
            worker = replace(worker, trace_id=old.trace_id)
            if (ran := records[worker.slug].definition) and (changed := _differences(ran, worker)):
                warnings.append(
                    f"{worker.slug} has already started, and its definition has changed since ({listed(changed)}). "
                    f"The change applies when it next starts, as with `orchestrate retry {worker.slug}`; "
                    "for a new job, clean the session first or choose another sessionName"
                )
        workers.append(worker)
    dropped = [
        old
        for old in stored.workers
        if old.slug not in planned.by_slug and (records[old.slug].claimed or not old.planned)
    ]
    if gone := [old.slug for old in dropped if old.planned]:
        warnings.append(f"no longer in the plan, but kept with their work: {listed(gone)}")
    present = {worker.slug for worker in workers + dropped}
    workers += [replace(old, depends_on=[slug for slug in old.depends_on if slug in present]) for old in dropped]
    roots = (Path(stored.worktree_root), Path(stored.coordination_dir).parent)
    given = (asked.plan.worktree_root, asked.plan.coordination_root)
    if any(key and new != old for key, new, old in zip(given, _roots(asked), roots, strict=True)):
        warnings.append("the session keeps the folders that it was launched with; clean it to move them")
    return replace(planned, workers=workers)


def _differences(old: Worker, new: Worker) -> list[str]:
    names = (field.name for field in fields(Worker) if field.compare)
    return [name.replace("_", " ") for name in names if getattr(old, name) != getattr(new, name)]


def refuse_outdated(store: Store, worker: Worker) -> None:
    """Whoever fixes a worker in the plan and retries it does not mean to run the old one again."""
    run = store.run()
    if not run.plan_file or (files.modified_at(run.plan_file) or 0) <= (
        files.modified_at(store.folder / "run.json") or 0
    ):
        return
    try:
        asked = request({**read_plan(Path(run.plan_file)), "repoRoot": run.repo_root}, Path(run.plan_file))
        planned = prepare(asked, resume=True).run.by_slug.get(worker.slug) if asked.store.name == store.name else None
    except OrchestrateError:
        return
    if planned and (changed := _differences(worker, planned)):
        raise OrchestrateError(
            f"the plan has changed {worker.slug} ({listed(changed)}), and the session does not know yet",
            f"run `orchestrate-worktrees {shlex.quote(run.plan_file)} --execute --resume`, and then retry",
        )


def check_machine(prepared: Prepared) -> None:
    """Refuse if tmux is unfit, or if anything that we would create belongs to someone else."""
    programs.require("tmux")
    OrchestrateError.raise_any(list(_collisions(prepared)))


def _collisions(prepared: Prepared) -> Iterator[Problem]:
    store, run = prepared.store, prepared.run
    stored = store.stored_run()
    ours = [worker for worker in stored.workers if store.record(worker.slug).claimed] if stored else []
    our_branches, our_folders = {worker.branch for worker in ours}, {worker.worktree for worker in ours}
    git = Git(store.repository.root)
    branches, registered = git.branches(), worktrees.checkouts(git)
    above_branches = folders_of(branches)
    for worker in run.workers:
        path = Path(worker.worktree)
        if worker.branch not in our_branches and (worker.branch in branches or worker.branch in above_branches):
            yield from foreign_branch(worker).problems
        if worker.worktree not in our_folders and (path in registered or not copying.is_vacant(path)):
            yield from worktrees.foreign_folder(path).problems
    if problem := coordination.foreign(store, run, stored):
        yield problem
    try:
        listing = panes.locate(store)[1]
        if not stored:
            panes.refuse_foreign(store, listing)
    except OrchestrateError as error:
        yield from error.problems

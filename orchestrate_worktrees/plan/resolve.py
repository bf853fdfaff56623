"""Resolve a validated plan into a `Run`, checking all that needs no git."""

import graphlib
import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from orchestrate_worktrees.core import globs, placeholders
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import slugify, suggestion
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.plan import launchers, role_files, seed_paths
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.plan.reading import read_text
from orchestrate_worktrees.plan.schema import Plan, WorkerPlan

UNCOMMITTED = ""  # the entry of `Run.seeds` for seedChanges, which no entry of seedPaths can be


def new_trace_id() -> str:
    return os.urandom(16).hex()


def resolve(plan: Plan, frame: Run, findings: Findings) -> Run:
    """`frame` has the session's name, roots and base, and the seeds that it has matched before."""
    run = replace(frame, seeds=dict(frame.seeds), workers=[])
    defaults = replace(
        _named_worker(run, "merge", "merge.check"),  # no slug has a dot
        trace_id=f"{run.trace_id}-merge",
        seed_paths=_unique(_seeds(run, plan.seed_paths, "seedPaths", findings) + run.seeds.get(UNCOMMITTED, [])),
        env=plan.env,
        setup=_command(plan.setup),
        verify=_command(plan.verify),
        timeout=plan.timeout,
        retries=plan.retries or 0,
    )
    defaults = launchers.for_plan(defaults, plan, findings)
    run = replace(
        run,
        budget_usd=plan.budget_usd,
        rounds=plan.rounds,
        notify=_command(plan.notify),
        workflow=plan.workflow,
        description=plan.description,
        max_parallel=plan.max_parallel,
        defaults=defaults,
    )
    with findings.at("notify"):
        placeholders.render(run.notify or "", {})
    slugs = _slugs(plan, findings)
    find_role = cache(partial(role_files.find, repo_root=run.repo_root))
    workers = []
    for index, (given, slug) in enumerate(zip(plan.workers, slugs, strict=True)):
        place = f"workers[{index}]"
        if findings.has_error(place):
            continue
        worker = replace(
            _named_worker(run, (given.name or "").strip() or slug, slug),
            task=_task(run, given, place, findings),
            seed_paths=_unique(defaults.seed_paths + _seeds(run, given.seed_paths, f"{place}.seedPaths", findings)),
            env=plan.env | given.env,
            setup=_command(_own_or(given.setup, plan.setup)),
            verify=_command(_own_or(given.verify, plan.verify)),
            commit_message=_own_or(given.commit_message, plan.commit_message) or None,
            timeout=given.timeout or plan.timeout,
            retries=defaults.retries if given.retries is None else given.retries,
            depends_on=_dependencies(given, slugs, place, findings),
            owns=[glob for written in given.owns for glob in globs.alternatives(written)],
            requires_approval=given.requires_approval,
        )
        role = None
        with findings.at(f"{place}.role"):
            role = find_role(given.role) if given.role else None
        worker = launchers.for_worker(worker, defaults, given, role, place, findings)
        if worker.read_only and not given.verify:
            worker = replace(worker, verify=None)
        _check_commands(run, worker, given, place, findings)
        workers.append(worker)
    _check_cycles(workers, slugs, findings)
    launchers.check_budget(plan, workers, findings)
    if workers and all(worker.read_only for worker in workers):
        # Nobody changes the code, so once is enough.
        needed = {slug for worker in workers for slug in worker.depends_on}
        last = max(range(len(workers)), key=lambda index: (workers[index].slug not in needed, index))
        workers[last] = replace(workers[last], verify=workers[last].verify or defaults.verify)
    return replace(run, workers=workers)


def derived_worker(run: Run, model: Worker, slug: str) -> Worker:
    """A worker that we add to a session, which runs the way `model` does."""
    named = _named_worker(run, slug, slug)
    identity = {key: getattr(named, key) for key in ("name", "slug", "branch", "worktree", "folder", "trace_id")}
    return replace(model, **identity, depends_on=[], owns=[], requires_approval=False, planned=False)


def _named_worker(run: Run, name: str, slug: str) -> Worker:
    return Worker(
        name=name,
        slug=slug,
        task="",
        branch=f"orchestrator-{run.name}-{slug}",
        worktree=os.path.join(run.worktree_root, f"{Path(run.repo_root).name}-{run.name}-{slug}"),
        folder=os.path.join(run.coordination_dir, slug),
        trace_id=new_trace_id(),
    )


def _own_or(own: str | None, shared: str | None) -> str | None:
    return shared if own is None else own


def _command(text: str | None) -> str | None:
    return text if text and text.strip() else None


def _unique(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _slugs(plan: Plan, findings: Findings) -> list[str]:
    slugs = [slugify(given.name or "") or f"worker-{index + 1}" for index, given in enumerate(plan.workers)]
    first: dict[str, int] = {}
    for index, slug in enumerate(slugs):
        if first.setdefault(slug, index) != index:
            findings.error(
                f"workers[{index}].name", f'workers[{first[slug]}] has the same slug, "{slug}"', "rename one"
            )
    return slugs


def _task(run: Run, given: WorkerPlan, place: str, findings: Findings) -> str:
    task = given.task or ""
    if given.task_file:
        with findings.at(f"{place}.taskFile"):
            if task:
                raise UsageError("a worker has either a task or a taskFile", "remove one")
            task = read_text(Path(run.repo_root, given.task_file))
            if not task.strip() or "\0" in task:
                raise UsageError(f"{given.task_file} holds no text", "write the task in it")
    elif not task.strip() and not findings.has_error(f"{place}.taskFile"):
        findings.error(f"{place}.task", "the worker has no task", 'add "task" or "taskFile"')
    return task.strip()


def _seeds(run: Run, entries: list[str], place: str, findings: Findings) -> list[str]:
    ours = [Path(run.coordination_dir).parent]
    for index, entry in enumerate(entries):
        if entry.strip() and entry not in run.seeds:
            with findings.at(f"{place}[{index}]"):
                run.seeds[entry] = seed_paths.expand(entry, Path(run.repo_root), ours)
    return _unique([path for entry in entries if entry for path in run.seeds.get(entry, [])])


def _dependencies(given: WorkerPlan, slugs: list[str], place: str, findings: Findings) -> list[str]:
    wanted = {slugify(name): name for name in given.depends_on}
    for index, (slug, name) in enumerate(wanted.items()):
        if slug not in slugs:
            where = f"{place}.dependsOn" + (f"[{index}]" if len(wanted) > 1 else "")
            findings.error(where, f'no worker is named "{name}"', suggestion(slug, slugs))
    return [slug for slug in wanted if slug in slugs]


def _check_commands(run: Run, worker: Worker, given: WorkerPlan, place: str, findings: Findings) -> None:
    values = placeholders.values_for(run, worker)
    for key, own, command in (
        ("launcherCommand", given.launcher_command, worker.command),
        ("setup", given.setup, worker.setup),
        ("verify", given.verify, worker.verify),
    ):
        with findings.at(f"{place}.{key}" if own else key):
            placeholders.render(command or "", values)
    if len(os.fsencode(Path(worker.worktree).name)) > 240:
        findings.error(f"{place}.name", "the worktree's folder name would be too long", "shorten the names")


def _check_cycles(workers: list[Worker], slugs: list[str], findings: Findings) -> None:
    graph = {worker.slug: worker.depends_on for worker in workers}
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            place = f"workers[{slugs.index(cycle[0])}].dependsOn"
            findings.error(place, f"these form a cycle: {' -> '.join(cycle)}", "remove one of the dependencies")
            del graph[cycle[0]]

"""Hand a task to one worker, and bring back a short result."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core import handoff, wording
from orchestrate_worktrees.core.delegation import Result
from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.recommendation import undone_seeds
from orchestrate_worktrees.core.state import LIVE
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import changes, clean, launch, prepare, snapshot, uncommitted, workflow
from orchestrate_worktrees.operations.objects import looking_git
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.prepare import Request
from orchestrate_worktrees.operations.saving import KEPT_FILES
from orchestrate_worktrees.operations.wait import wait
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.plan.workflows import Defaults
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import Store, load_json, save_json


def request(task: str, role: str | None, defaults: Defaults, parent_id: str | None = None) -> Request:
    return replace(prepare.request(workflow.delegation_plan_for(task, role, defaults)), parent_id=parent_id)


def identity(run: Run) -> tuple[str | None, ...]:
    """What makes two delegations the same. Asking another model, or with other rights, is another question."""
    w = run.workers[0]
    return run.repo_root, w.task, w.role, w.command, w.harness, w.model, w.permissions, w.verify


def running_twin(repository: Repository, wanted: Run) -> Store | None:
    for other in Store.all_in(repository):
        with suppress(OrchestrateError):  # it may be cleaning up after itself
            run = other.run()
            # A worker that passes its own task on must not wait for itself.
            same = (
                run.is_delegation and identity(run) == identity(wanted) and run.workers[0].trace_id != wanted.caller_id
            )
            if same and observe(other).statuses[run.workers[0].slug].state in LIVE:
                return other
    return None


def start(asked: Request, warn: Callable[[str], None] = lambda message: None) -> Store:
    """Return the delegation's session: another than the one asked for if that task is already running."""
    repository, wanted = asked.store.repository, prepare.prepare(asked).run
    repository.make_home()
    # 256 locks serve all tasks; two that share one only take turns to launch.
    with files.locked(repository.lock(f"delegate.{hashlib.sha256(wanted.workers[0].task.encode()).hexdigest()[:2]}")):
        return running_twin(repository, wanted) or launch.launch(asked, listener=launch.Listener(warning=warn)).store


def finished(store: Store) -> Result | None:
    """The result of a delegation that has cleaned up after itself."""
    if not _result_lock(store).exists():
        return None
    # Between the session's removal and the saving of its result, there is neither.
    with files.locked(_result_lock(store)):
        return _saved_result(store)


def collect(
    store: Store, on_change: Callable[[Observation], None] = lambda seen: None, past_people: bool = False
) -> Result:
    """Wait until the worker ends or needs a person; the result's state says which."""
    try:
        ended = wait(store, past_people=past_people, on_change=on_change).ending in ("completed", "unsuccessful")
        with files.locked(_result_lock(store)):
            return _saved_result(store) or _result(store, ended)
    except (OrchestrateError, OSError):
        if result := finished(store):  # another caller has collected it
            return result
        raise


def _result_lock(store: Store) -> Path:
    return store.repository.lock(f"{store.name}.result")


def _saved_result(store: Store) -> Result | None:
    path = _result_file(store)
    return Result(**load_json(path)) if path.exists() and not store.stored_run() else None


def _result_file(store: Store) -> Path:
    return store.repository.saved / store.name / "result.json"


def _result(store: Store, ended: bool) -> Result:
    seen = observe(store)
    worker = seen.run.workers[0]
    entry, record = snapshot.of_observation(store, seen)["workers"][0], seen.records[worker.slug]
    said = {
        key: [item for item in items if not wording.is_nothing(item)]
        for key, items in entry["outputs"].items()
        if isinstance(items, list)
    }
    with looking_git(store) as git:
        [work] = changes.survey(store, [worker], git)
        space = Workspace(store, worker, record, git)
        untouched = not work.error and work.commit == work.start and not record.unseeded
        is_readable = space.exists and not work.error
        made = [*uncommitted.outside_git(store, seen.run, record, space), *space.withheld] if is_readable else []
        if untouched and space.exists:
            untouched = not space.scan.repositories and all(path in space.private for path in space.scan.withheld)
    undone = undone_seeds("The worker", record, work.paths)
    risks = [f"Risk: {item}" for item in said["remainingRisks"]]
    other = handoff.parse(store.handoff(worker)).other
    result = Result(
        session=store.name,
        state=entry["state"],
        reason=entry["runtime"]["reason"],
        verdict=entry["outputs"]["verdict"],
        conclusion=undone + said["summary"] + said["findings"] + said["recommendations"] + other + risks,
        sources=said["sources"],
        unconfirmed=said["unconfirmed"] + said["openQuestions"] + entry["runtime"]["policyEvents"],
        files_changed=[file["path"] for file in work.files],
        branch=worker.branch if record.claimed else None,
        usage=entry["runtime"]["usage"],
        handoff_file=worker.handoff_file,
        log_file=worker.log_file if record.launch else "",
        trace_id=seen.run.trace_id,
        parent_id=seen.run.parent_id,
        kept_files=made,
        kept_in=worker.worktree if made else None,
    )
    # One that was interrupted or stopped may yet be retried.
    if ended and untouched and result.state in ("completed", "failed"):
        with suppress(OrchestrateError):  # it stays, if anything in it cannot be saved
            saved = clean.clean(store, seen.run.workers)
            handoff_file, log_file = (
                path.replace(worker.folder, saved[0].folder) if saved else ""
                for path in (result.handoff_file, result.log_file)
            )
            result = replace(result, branch=None, handoff_file=handoff_file, log_file=log_file)
            if made:
                result = replace(result, kept_in=f"{saved[0].folder}/{KEPT_FILES}")
            save_json(_result_file(store), result)
    return result

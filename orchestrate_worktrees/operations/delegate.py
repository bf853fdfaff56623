"""Hand a task to one worker, and bring back a short result."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.delegation import Result
from orchestrate_worktrees.core.state import LIVE
from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.operations import changes, clean, launch, prepare, snapshot
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.prepare import Request
from orchestrate_worktrees.operations.wait import wait
from orchestrate_worktrees.operations.work import Workspace, looking_git
from orchestrate_worktrees.plan import workflows
from orchestrate_worktrees.plan.workflows import Defaults
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store, load_json, save_json


def request(task: str, role: str | None, defaults: Defaults, parent_id: str | None = None) -> Request:
    if not task.strip():
        raise UsageError("the task is empty", "say what is to be done, and what to report")
    return replace(prepare.request(workflows.delegation_plan(task.strip(), role, defaults)), parent_id=parent_id)


def start(asked: Request, warn: Callable[[str], None] = lambda message: None) -> Store:
    """Return the delegation's session: another than the one asked for if that task is already running."""
    repository, wanted = asked.store.repository, prepare.prepare(asked).run
    repository.make_home()
    # 256 locks serve all tasks; two that share one only take turns to launch.
    with files.locked(repository.lock(f"delegate.{hashlib.sha256(wanted.workers[0].task.encode()).hexdigest()[:2]}")):
        for other in Store.all_in(repository):
            with suppress(OrchestrateError):  # it may be cleaning up after itself
                run = other.run()
                same = run.is_delegation and (run.repo_root, run.workers[0].task, run.workers[0].role) == (
                    wanted.repo_root,
                    wanted.workers[0].task,
                    wanted.workers[0].role,
                )
                if same and observe(other).statuses[run.workers[0].slug].state in LIVE:
                    return other
        return launch.launch(asked, listener=launch.Listener(warning=warn)).store


def finished(store: Store) -> Result | None:
    """The result of a delegation that has cleaned up after itself."""
    path = _result_file(store)
    return Result(**load_json(path)) if path.exists() else None


def collect(
    store: Store, on_change: Callable[[Observation], None] = lambda seen: None, past_people: bool = False
) -> Result:
    """Wait until the worker ends or needs a person; the result's state says which."""
    try:
        ended = wait(store, past_people=past_people, on_change=on_change).ending in ("completed", "unsuccessful")
        with files.locked(store.repository.lock("delegate.results")):
            return finished(store) or _result(store, ended)
    except (OrchestrateError, OSError):
        # Another caller may have collected it.
        with files.locked(store.repository.lock("delegate.results")):
            if result := finished(store):
                return result
        raise


def _result_file(store: Store) -> Path:
    return store.repository.home / "saved" / store.name / "result.json"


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
        untouched = not work.error and work.commit == work.start
        if untouched and space.exists:
            untouched = not space.scan.repositories and all(path in space.private for path in space.scan.withheld)
    verdict = entry["outputs"]["verdict"]
    conclusion = [
        *([f"Verdict: {verdict}"] if verdict else []),
        *said["summary"],
        *said["findings"],
        *said["recommendations"],
    ]
    result = Result(
        session=store.name,
        state=entry["state"],
        reason=entry["runtime"]["reason"],
        conclusion=conclusion,
        sources=said["sources"],
        unconfirmed=said["unconfirmed"] + said["openQuestions"] + entry["runtime"]["policyEvents"],
        files_changed=[file["path"] for file in work.files],
        branch=worker.branch if record.claimed else None,
        usage=entry["runtime"]["usage"],
        handoff_file=worker.handoff_file,
        trace_id=seen.run.trace_id,
        parent_id=seen.run.parent_id,
    )
    # One that was interrupted or stopped may yet be retried.
    if ended and untouched and result.state in ("completed", "failed"):
        with suppress(OrchestrateError):  # it stays, if anything in it cannot be saved
            saved = clean.clean(store, seen.run.workers)
            result = replace(result, branch=None, handoff_file=f"{saved[0].folder}/handoff.md" if saved else "")
            save_json(_result_file(store), result)
    return result

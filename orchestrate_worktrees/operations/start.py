"""Start a worker: its worktree, its brief, its pane."""

import os
import shlex
import time
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core import placeholders
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Outcome, Record, Stage
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import briefing, coordination, leftovers
from orchestrate_worktrees.operations.checkout import Batch, ensure_worktree
from orchestrate_worktrees.operations.conclude import conclude, describe
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.predecessors import Conflicting
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import environment, files, panes, path_stage, ports, python_stage, scripts, worktrees
from orchestrate_worktrees.system.store import Store

PANE_PATIENCE = 30


def start(store: Store, run: Run, worker: Worker, decided_on: Record, batch: Batch) -> None:
    with store.lock_worker(worker.slug):
        record = store.record(worker.slug)
        if record != decided_on:
            return
        try:
            _start(store, run, worker, record, batch)
        except panes.SessionGone:
            raise
        except (OrchestrateError, OSError) as error:
            record = replace(store.record(worker.slug), stage="prepare")
            is_resolvable = isinstance(error, Conflicting) and error.slug in run.by_slug
            fix = f" To resolve that: orchestrate retry {worker.slug} --resolve." if is_resolvable else ""
            conclude(store, run, worker, record, Outcome("failed", f"It could not start: {describe(error)}.{fix}"))


def _start(store: Store, run: Run, worker: Worker, record: Record, batch: Batch) -> None:
    has_stood = record.ready  # so it may hold a person's edits
    if record.claimed:
        leftovers.end(store, worker, record)
        intact = worktrees.is_worktree(store.repository, path := Path(worker.worktree))
        worktrees.remove_stale_locks(store.repository, worker.branch, path if intact else None)
    # Marked, so that a checkout which outlives a killed launch can be found and ended.
    git = repository_git(store).with_env(**{environment.LAUNCH_MARK: panes.launch_tag(worker, 0)})
    record = ensure_worktree(store, run, worker, replace(record, lingering=None, turn=0), git, batch)
    batch.session_open()
    record = replace(record, port=ports.reserve(store.repository, record.port), started_at=time.time())
    if record.work_done:
        if worker.verify:
            open_pane(store, run, worker, replace(record, definition=worker), {"verify": worker.verify})
        else:
            conclude(
                store, run, worker, replace(record, stage="work"), Outcome("completed", "Its command had finished.", 0)
            )
        return
    stages: dict[Stage, str] = {}
    if worker.setup and not record.set_up:
        stages["setup"] = worker.setup
        record = (
            Workspace(store, worker, record).with_work_marked()
            if has_stood or record.launch or worker.resolves
            else record
        )
    stages["work"] = worker.command or ""
    if worker.verify:
        stages["verify"] = worker.verify
    briefing.write(store, run, worker, record)
    record = replace(record, attempt=record.attempt + 1, definition=worker, checkout_state=batch.checkout_state())
    open_pane(store, run, worker, record, stages)


def open_pane(store: Store, run: Run, worker: Worker, record: Record, stages: dict[Stage, str]) -> None:
    """The record comes first: if we die here, the next step sees a launch that never began, and calls it off."""
    # Until `enter` has marked the work, a launch that only verifies has nothing of verify's to account for.
    first: Stage = "setup" if "setup" in stages else "work" if "work" in stages else "commit"
    record = replace(record, phase="started", stage=first, outcome=None, declared=None)
    highest = max(record.launch, record.other_launch)
    record = replace(record, launch=highest + 1, other_launch=highest)
    folder = store.launch_folder(worker.slug, record.launch)
    store.repository.make_folder(Path(folder))
    values = placeholders.values_for(run, worker, record.port)
    agent = "exec " + shlex.join(scripts.internal(store, "agent", worker.slug))
    commands = {stage: placeholders.render(command, values) or agent for stage, command in stages.items()}
    argv = scripts.write_pane(
        store,
        worker,
        record.launch,
        {stage: in_worktree(store, run, worker, command) for stage, command in commands.items()},
        variables(run, worker, values),
    )
    coordination.make_folder(store, run, worker)
    store.save_record(worker.slug, record)
    try:
        panes.open_worker(store, run, worker, record.launch, argv, keep=record.lingering)
        if not files.wait_until(lambda: os.path.exists(f"{folder}/begun"), PANE_PATIENCE):
            raise OrchestrateError("its pane did not run our script")
    except panes.SessionGone:
        raise
    except OrchestrateError:
        # tmux may have started it even so, as when Ctrl-C ended only the client.
        if files.create_once(f"{folder}/begun"):
            raise
    store.log_event("started", worker, f"attempt {record.attempt}")


def in_worktree(store: Store, run: Run, worker: Worker, command: str) -> str:
    """The shell script for any command that runs in a worktree of ours."""
    command = python_stage.wrap(command, worker, store.python_folder(worker.slug), run.repo_root)
    return path_stage.wrap(command, worker, run.repo_root)


def variables(run: Run, worker: Worker, values: dict[str, str]) -> dict[str, str]:
    own = {name: placeholders.render_plain(value, values) for name, value in worker.env.items()}
    return (
        own
        | placeholders.variables(values)
        | {environment.TRACE_ID: worker.trace_id, environment.DEPTH: str(run.depth + 1)}
    )

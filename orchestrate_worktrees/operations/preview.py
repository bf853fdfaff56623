"""What a launch would do."""

import shlex
from typing import Any

from orchestrate_worktrees.core import placeholders
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.operations.prepare import Prepared


def preview(prepared: Prepared) -> dict[str, Any]:
    run, store = prepared.run, prepared.store
    fresh = [worker for worker in run.in_order if not (prepared.resumes and store.record(worker.slug).claimed)]
    old = prepared.replaces.workers if prepared.replaces else []
    return {
        "planFile": run.plan_file,
        "sessionName": run.name,
        "repoRoot": run.repo_root,
        "coordinationDir": run.coordination_dir,
        "baseCommit": run.base,
        "resumes": prepared.resumes,
        "workers": [_worker(run, worker) for worker in run.workers],
        "commands": [shlex.join(command) for command in _commands(run, fresh, prepared.resumes)],
        "replaces": [
            {"workerName": worker.name, "branchName": worker.branch, "worktreePath": worker.worktree}
            for worker in old
            if store.record(worker.slug).claimed
        ],
        "warnings": prepared.warnings,
    }


def _launch_command(run: Run, worker: Worker) -> str:
    if worker.harness:
        return _harness_command(run, worker)
    return placeholders.render(worker.command or "", placeholders.values_for(run, worker))


def _harness_command(run: Run, worker: Worker) -> str:
    from orchestrate_worktrees import harnesses
    from orchestrate_worktrees.harnesses.common import Request

    places = (worker.worktree, run.coordination_dir, "<private folder>")
    request = Request(f"<{worker.task_file}>", *places, {}, worker.permissions, worker.model, worker.harness_args)
    harness = harnesses.load(worker.harness or "")
    if worker.mode == "interactive":
        return shlex.join(harness.interactive(request)[0].argv)
    return f"{shlex.join(harness.headless(request)[0].argv)} < {shlex.quote(worker.task_file)}"


def _worker(run: Run, worker: Worker) -> dict[str, Any]:
    return {
        "workerName": worker.name,
        "branchName": worker.branch,
        "worktreePath": worker.worktree,
        "seedPaths": worker.seed_paths,
        "taskFilePath": worker.task_file,
        "handoffFilePath": worker.handoff_file,
        "launchCommand": _launch_command(run, worker),
        "harness": worker.harness,
        "dependsOn": worker.depends_on,
    }


def _commands(run: Run, workers: list[Worker], resumes: bool) -> list[list[str]]:
    """The commands that a person would run to the same effect; --verbose shows our own."""
    commands = (
        [] if resumes else [["tmux", "new-session", "-d", "-s", run.name, "-n", "orchestrator", "-c", run.repo_root]]
    )
    for worker in workers:
        start = f"<the results of {', '.join(worker.depends_on)}>" if worker.depends_on else run.base
        commands.append(["git", "worktree", "add", "-b", worker.branch, worker.worktree, start])
        commands.append(
            ["tmux", "split-window", "-t", f"={run.name}:", "-c", worker.worktree, _launch_command(run, worker)]
        )
    return commands

"""Run a plan's verify command on a combined result, in a worktree made for the purpose."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core import placeholders, text
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.operations import coordination
from orchestrate_worktrees.operations.objects import publish, repository_git
from orchestrate_worktrees.operations.start import in_worktree, variables
from orchestrate_worktrees.system import copying, environment, files, ports, processes, scripts, seeds, worktrees
from orchestrate_worktrees.system.store import Store

_ABOUT_A_WORKER = re.compile(r"(\{|ORCHESTRATE_)(worker_|task|handoff_file|status_file)", re.IGNORECASE)


def checks_for(run: Run, landing: Sequence[Worker], instead: str | None = None) -> list[Worker]:
    """The plan's own verify; failing that, those of the workers that no other verified one builds on."""
    verify = run.defaults.verify if instead is None else instead
    if instead is not None and not instead.strip():
        return []
    if verify:
        everyone = (run.defaults, *landing)
        setups = [f"(\n{setup}\n)" for setup in dict.fromkeys(worker.setup for worker in everyone) if setup]
        shared: dict[str, Any] = {
            "verify": verify,
            "setup": run.defaults.setup if len(setups) == 1 and run.defaults.setup else " && ".join(setups),
            "seed_paths": list(dict.fromkeys(path for worker in everyone for path in worker.seed_paths)),
        }
        # A command such as `pytest tests/{worker_slug}` means nothing without a worker.
        subjects = landing if _ABOUT_A_WORKER.search(verify) else [run.defaults]
        return [replace(subject, **shared) for subject in subjects]
    built_on = set[str]().union(*(run.ancestors[worker.slug] for worker in landing if worker.verify))
    return [worker for worker in landing if worker.verify and worker.slug not in built_on]


def failure(store: Store, run: Run, checks: Sequence[Worker], commit: str) -> str | None:
    """Return the end of the output of the first check that fails on `commit`."""
    if checks:
        publish(store, commit)
    for check in checks:
        check = replace(check, worktree=run.defaults.worktree)
        port = ports.reserve(store.repository)
        try:
            _check_out(store, run, check, commit)
            if not all(_passes(store, run, check, command, port) for command in (check.setup, check.verify) if command):
                return text.last_lines(text.from_terminal(files.tail(run.defaults.log_file)))
        finally:
            tidy(store, run)
            ports.release(store.repository, port)
    return None


def tidy(store: Store, run: Run) -> None:
    """Remove what a check left, even one whose merge was killed. Its worktree never holds work."""
    if (claim := store.folder / "checking").exists():
        processes.end_all(run.defaults.trace_id)
        worktrees.remove(store.repository, Path(run.defaults.worktree))
        copying.remove(store.python_folder(run.defaults.slug))
        claim.unlink()


def _check_out(store: Store, run: Run, check: Worker, commit: str) -> None:
    tidy(store, run)
    path = Path(check.worktree)
    if not copying.is_vacant(path):
        raise worktrees.foreign_folder(path)
    (store.folder / "checking").touch()
    git = repository_git(store).with_env(**{environment.LAUNCH_MARK: run.defaults.trace_id})
    worktrees.add(store.repository, git, path, commit, "--detach")
    # The work may need lines of a draft that do not land with it, and then it must not pass.
    seeds.plant(store, run, check.seed_paths, path, git.changes(run.base, commit), with_drafts=False)
    coordination.make_folder(store, run, run.defaults)
    files.write(run.defaults.log_file, "")


def _passes(store: Store, run: Run, check: Worker, command: str, port: int) -> bool:
    values = placeholders.values_for(run, check, port)
    script = store.folder / "check.sh"
    checker = replace(check, slug=run.defaults.slug)  # it must not get the Python environment of a worker's
    files.write(script, in_worktree(store, run, checker, placeholders.render(command, values)) + "\n")
    env = environment.of_caller() | variables(run, check, values)
    env |= {environment.LAUNCH_MARK: run.defaults.trace_id, "PWD": check.worktree}
    with open(run.defaults.log_file, "ab", buffering=0) as log:
        process = subprocess.Popen(
            [*scripts.shell(), script],
            cwd=check.worktree,
            env=env,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            code = process.wait(check.timeout)
            verdict = f"exited with code {code}"
        except subprocess.TimeoutExpired:
            code, verdict = 1, f"timed out after {check.timeout:g} seconds"
        finally:
            if process.poll() is None:
                processes.end_all(run.defaults.trace_id, [process.pid])
                process.wait()
        if code:
            log.write(os.fsencode(f"{scripts.BANNER} `{command}` {verdict}\n"))
    return code == 0

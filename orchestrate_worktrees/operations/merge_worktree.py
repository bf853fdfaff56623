"""The worktree in which `merge` runs hooks and verify. It never holds work."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrate_worktrees.core import placeholders, text
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.operations import coordination
from orchestrate_worktrees.operations.objects import publish, repository_git
from orchestrate_worktrees.operations.start import in_worktree, variables
from orchestrate_worktrees.system import copying, environment, files, lines, ports, processes, scripts, seeds, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


def equipped_for(run: Run, subject: Worker, landing: Sequence[Worker]) -> Worker:
    """`subject`, with the seeds and setup of the plan and of all these workers."""
    everyone = (run.defaults, *landing)
    setups = [f"(\n{setup}\n)" for setup in dict.fromkeys(worker.setup for worker in everyone) if setup]
    return replace(
        subject,
        setup=run.defaults.setup if len(setups) == 1 and run.defaults.setup else " && ".join(setups),
        seed_paths=list(dict.fromkeys(path for worker in everyone for path in worker.seed_paths)),
    )


@dataclass(frozen=True)
class MergeWorktree:
    store: Store
    worker: Worker  # whose settings and placeholders its commands get
    git: Git
    port: int

    def failure_of(self, command: str | None) -> str | None:
        """Run one of the plan's commands. If it fails, return the end of its output."""
        values = placeholders.values_for(self.store.run(), self.worker, self.port)
        if not command or (code := self.run(placeholders.render(command, values))) == 0:
            return None
        how = f"timed out after {self.worker.timeout:g} seconds" if code is None else f"exited with code {code}"
        return f"{self.output}\n{scripts.BANNER} `{command}` {how}".lstrip()

    @property
    def output(self) -> str:
        """The end of what the last command printed."""
        return text.last_lines(text.from_terminal(files.tail(self.store.run().defaults.log_file)))

    def run(self, command: str, may_prompt: bool = False) -> int | None:
        """Return its exit code, or None if it timed out. `may_prompt` leaves it the terminal, for a passphrase."""
        store, run, worker = self.store, self.store.run(), self.worker
        script = store.folder / "check.sh"
        as_merge = replace(worker, slug=run.defaults.slug)  # it must not get the Python environment of a worker's
        files.write(script, in_worktree(store, run, as_merge, command) + "\n")
        env = environment.of_caller() | variables(run, worker, placeholders.values_for(run, worker, self.port))
        env |= {environment.LAUNCH_MARK: run.defaults.trace_id, "PWD": worker.worktree}
        coordination.make_folder(store, run, run.defaults)
        files.write(run.defaults.log_file, "")
        with open(run.defaults.log_file, "ab") as log:
            process = subprocess.Popen(
                [*scripts.shell(), script],
                cwd=worker.worktree,
                env=env,
                start_new_session=not may_prompt,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            return process.wait(worker.timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                processes.end_all(run.defaults.trace_id, [process.pid])
                process.wait()


@contextmanager
def opened(store: Store, worker: Worker, commit: str, branch: str = "") -> Iterator[MergeWorktree]:
    """`commit`, checked out with the worker's seeds, and on a new branch if one is named. Its setup has not run yet."""
    run = store.run()
    publish(store, commit)
    tidy(store, run)
    if not copying.is_vacant(path := Path(run.defaults.worktree)):
        raise worktrees.foreign_folder(path)
    port = ports.reserve(store.repository)
    try:
        files.write(store.folder / "checking", "" if repository_git(store).tip(branch or "HEAD") else branch)
        git = repository_git(store).with_env(**{environment.LAUNCH_MARK: run.defaults.trace_id})
        worktrees.add(store.repository, git, path, commit, *(["--no-track", "-b", branch] if branch else ["--detach"]))
        newer = git.changes(run.base, commit)
        if any(each.kind != "D" and not os.path.lexists(path / each.path) for each in newer):
            git.at(path).with_hooks()("sparse-checkout", "disable")  # or some of the work would go unchecked
        if worker.seed_paths:
            seeds.plant(store, run, worker.seed_paths, path, newer)
            _take_out_drafts(git.at(path))
        yield MergeWorktree(store, replace(worker, worktree=str(path)), git.at(path), port)
    finally:
        tidy(store, run)
        ports.release(store.repository, port)


def _take_out_drafts(git: Git) -> None:
    """The work may need the user's uncommitted lines, which do not land with it. Only a credential may stay."""
    drafts = []
    for path in git.entries("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all"):
        committed = git.attempt("cat-file", "--filters", f"HEAD:{path}")[1]
        file = git.folder / path
        if not (file.is_file() and lines.adds_credential(committed, os.fsdecode(file.read_bytes()))):
            drafts.append(path)
    git("checkout-index", "--force", "-z", "--stdin", stdin="".join(f"{path}\0" for path in drafts))


def tidy(store: Store, run: Run) -> None:
    """Remove it, even if its merge was killed."""
    if (claim := store.folder / "checking").exists():
        processes.end_all(run.defaults.trace_id)
        worktrees.remove(store.repository, Path(run.defaults.worktree))
        copying.remove(store.python_folder(run.defaults.slug))
        if branch := files.read(claim):
            worktrees.remove_stale_locks(store.repository, branch)
            repository_git(store)("update-ref", "-d", f"refs/heads/{branch}")
        claim.unlink()

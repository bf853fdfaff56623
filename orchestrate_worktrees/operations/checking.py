"""Run a plan's verify command on a commit that is about to land."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.operations import merge_worktree
from orchestrate_worktrees.operations.objects import session_git
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.store import Store

_ABOUT_A_WORKER = re.compile(r"(\{|ORCHESTRATE_)(worker_|task|handoff_file|status_file)", re.IGNORECASE)


class Checked(NamedTuple):
    failure: str | None = None  # the end of the output
    regenerated: Sequence[Change] = ()  # what verify changed in tracked files, so it has passed on another tree
    also_seen: Sequence[str] = ()  # what seeds and setup changed or added, unless git ignores it


def checks_for(run: Run, landing: Sequence[Worker], instead: str | None = None) -> list[Worker]:
    """The plan's own verify; failing that, those of the workers that no other verified one builds on."""
    verify = run.defaults.verify if instead is None else instead
    if instead is not None and not instead.strip():
        return []
    if verify:
        # A command such as `pytest tests/{worker_slug}` means nothing without a worker.
        subjects = landing if _ABOUT_A_WORKER.search(verify) else [run.defaults]
        return [replace(merge_worktree.equipped_for(run, subject, landing), verify=verify) for subject in subjects]
    built_on = set[str]().union(*(run.ancestors[worker.slug] for worker in landing if worker.verify))
    return [worker for worker in landing if worker.verify and worker.slug not in built_on]


def run_all(store: Store, checks: Sequence[Worker], commit: str) -> Checked:
    """Each runs in a new worktree, until one fails."""
    regenerated: list[Change] = []
    also_seen: list[str] = []
    for check in checks:
        with merge_worktree.opened(store, check, commit) as worktree:
            if failure := worktree.failure_of(check.setup):
                return Checked(failure)
            git = session_git(store).at(worktree.git.folder)
            context = [path for _, path in git.status("-unormal", "--ignore-submodules=all")]
            also_seen += context
            if failure := worktree.failure_of(check.verify):
                return Checked(failure)
            regenerated += [change for change in _edits(git, commit) if change.path not in context]
    return Checked(None, regenerated, list(dict.fromkeys(also_seen)))


def _edits(git: Git, commit: str) -> list[Change]:
    """How the files of `commit` differ in the worktree."""
    how = ("--name-only", "-z", "--no-renames", "--ignore-submodules=all", "--diff-filter=a")
    if not (paths := git.entries("diff", *how, commit, "--")):
        return []
    with git.index_of(commit) as index:
        index("update-index", "--remove", "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths))
        return git.changes(commit, index("write-tree"))

"""Refuse a plan whose commands would run the checkout's code, where we cannot lead them to the worktree's."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from orchestrate_worktrees.core import placeholders
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.paths import is_under
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.system import editable, files, links
from orchestrate_worktrees.system.repository import Repository

_OPTIONS = r"(?: +-\S+(?: +[^-\s]\S*)?)*"
_INSTALLS = re.compile(rf"\b(npm|pnpm|yarn|bun){_OPTIONS} +(ci|i|install)\b|\byarn( +-\S+)* *($|[;&|)\n])")


def check(repository: Repository, run: Run, findings: Findings) -> None:
    _check_environments(run, findings)
    # The user may launch from a worktree of their own, which may lie in the main checkout too.
    main = repository.common.parent if repository.common.name == ".git" else repository.root
    for checkout in dict.fromkeys((main, repository.root)):
        _check_node_modules(run, checkout, findings)


def refuse_named_environment(run: Run, command: str) -> None:
    if "PYTHONPATH" in run.defaults.env or "PYTHONPATH=" in command:
        return  # that comes before an editable install
    if folder := editable.named_in(placeholders.render(command, {"repo_root": run.repo_root}), run.repo_root):
        raise UsageError(
            f"{folder} has an editable install of {run.repo_root}, so this would not run the worker's code",
            "name the program without its folder, and activate that environment before you launch",
        )


def _check_environments(run: Run, findings: Findings) -> None:
    places: dict[str, str] = {}
    for worker in (worker for worker in (run.defaults, *run.workers) if "PYTHONPATH" not in worker.env):
        for key, command in (("setup", worker.setup), ("verify", worker.verify)):
            places.setdefault(command or "", key if worker is run.defaults else f"{worker.slug}'s {key}")
    for command, place in places.items():
        with findings.at(place):
            refuse_named_environment(run, command)


def _check_node_modules(run: Run, checkout: Path, findings: Findings) -> None:
    """For what a worktree lacks, Node looks in each folder above it."""
    root = Path(run.worktree_root)
    for folder in (folder for folder in (root, *root.parents) if folder.is_relative_to(checkout)):
        link = links.into_code(folder / links.NODE_MODULES, checkout)
        if link and not all(worker.read_only or _has_own_modules(run, worker) for worker in run.workers):
            findings.error(
                "worktreeRoot",
                f"from {root}, Node would find {link}, and run the checkout's code instead of the worker's",
                f'choose a worktreeRoot outside {checkout}, add "node_modules" to seedPaths, or install in setup',
            )


def _has_own_modules(run: Run, worker: Worker) -> bool:
    if is_under(links.NODE_MODULES, worker.seed_paths):
        return True
    # What the worker's own command installs is not there when a merge is verified.
    texts = chain([worker.setup, worker.verify or worker.command], _scripts_of(worker.setup or "", run.repo_root))
    return any(_INSTALLS.search(text or "") for text in texts)


def _scripts_of(command: str, checkout: str) -> Iterator[str]:
    for word in re.findall(r"[\w./-]+", command):
        if os.path.isfile(path := f"{checkout}/{'Makefile' if word == 'make' else word}"):
            yield files.tail(path)

"""Run a worktree's commands in its own Python environment, which `own_python` makes."""

import os
import re
import shlex
from pathlib import Path

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.system import own_python

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt")


def wrap(command: str, worker: Worker, home: Path, checkout: str) -> str:
    """The shell decides, as only it knows which Python the command would get. `home` is where to keep it."""
    arguments = shlex.join([own_python.__file__, str(home), checkout, worker.worktree])
    enter = f'eval "$("$(command -v python3 || command -v python || echo true)" -I {arguments})"'
    if not _may_install(worker):
        enter = f'[ -z "${{VIRTUAL_ENV-}}${{CONDA_PREFIX-}}" ] || {enter}'
    return f"{enter}; {command}"  # on one line, so that the command's errors have the right line numbers


def _may_install(worker: Worker) -> bool:
    """With no environment active, other workers are spared the time that it takes to make one."""
    if worker.harness or re.search(r"\bpip3?\b", f"{worker.setup} {worker.command} {worker.verify}"):
        return True
    root = Path(worker.worktree)
    return any(os.path.exists(folder / name) for folder in (root, *root.glob("*/")) for name in _PROJECT_FILES)

"""Run a worktree's commands in its own Python environment, which `own_python` makes."""

import os
import shlex
from pathlib import Path

from orchestrate_worktrees.system import own_python

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt")


def wrap(command: str, home: Path, checkout: str, worktree: str) -> str:
    """The shell decides, as only it knows which Python the command would get. `home` is where to keep it."""
    arguments = shlex.join([own_python.__file__, str(home), checkout, worktree])
    enter = f'eval "$("$(command -v python3 || command -v python || echo true)" -I {arguments})"'
    if not _is_python_project(Path(worktree)):
        enter = f'[ -z "${{VIRTUAL_ENV-}}${{CONDA_PREFIX-}}" ] || {enter}'
    return f"{enter}; {command}"  # on one line, so that the command's errors have the right line numbers


def _is_python_project(root: Path) -> bool:
    return any(os.path.exists(folder / name) for folder in (root, *root.glob("*/")) for name in _PROJECT_FILES)

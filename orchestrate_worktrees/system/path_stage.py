"""Run a worktree's commands with search paths that lead to it, which `own_paths.sh` arranges."""

import shlex
from pathlib import Path

from orchestrate_worktrees.core.model import Worker

_SCRIPT = Path(__file__).with_name("own_paths.sh")
# Each tells a tool where to find a project's code, or what was built from it.
_TO_CODE = (
    *("PYTHONPATH", "MYPYPATH", "UV_PROJECT", "PIPENV_PIPFILE"),
    *("NODE_PATH", "RUBYLIB", "BUNDLE_GEMFILE", "PERL5LIB", "PERLLIB", "CLASSPATH", "COMPOSER"),
    *("GOWORK", "CARGO_TARGET_DIR", "JULIA_PROJECT", "JULIA_LOAD_PATH", "CDPATH"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH"),
)


def wrap(command: str, worker: Worker, checkout: str) -> str:
    """The shell does it, because the caller's environment must not be written down."""
    # Where the worktree lacks the path, PATH still finds the user's tools, and the plan's `env` what it asks for.
    always = [name for name in _TO_CODE if name not in worker.env]
    if_there = ["PATH", *(name for name in _TO_CODE if name in worker.env)]
    enter = shlex.join(["_own_paths", checkout, worker.worktree, " ".join(always), " ".join(if_there)])
    return f". {shlex.quote(str(_SCRIPT))} || exit; {enter}; {command}"  # on one line, to keep its line numbers

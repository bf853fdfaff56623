"""The caller's environment, which the tmux session keeps in memory for its workers."""

import resource
from collections.abc import Callable
from typing import TypeVar

from orchestrate_worktrees.core.agents import PARENT_VARIABLES
from orchestrate_worktrees.system import files, programs

LAUNCH_MARK = "ORCHESTRATE_LAUNCH"  # inherited by all that a worker starts, so that we can find it
TRACE_ID = "ORCHESTRATE_TRACE_ID"
DEPTH = "ORCHESTRATE_DEPTH"
UMASK = "ORCHESTRATE_CALLER_UMASK"
OPEN_FILES = "ORCHESTRATE_CALLER_OPEN_FILES"
# tmux overwrites these in each new pane, so they travel under other names as well.
CARRIED = {"PATH": "ORCHESTRATE_CALLER_PATH", "SHELL": "ORCHESTRATE_CALLER_SHELL"}

_OF_A_TERMINAL = (
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PWD",
    "SHELLOPTS",
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "_",
)

T = TypeVar("T")


def started_with(ask: Callable[[], T]) -> T | None:
    """Call a process's `environ` or `cmdline`. None if it has gone, or will not say."""
    import psutil

    for _ in range(3):
        try:
            return ask()
        except psutil.Error:
            break
        except (SystemError, OSError):  # now and then on macOS; which of the two depends on psutil's version
            continue
    return None


def of_caller() -> dict[str, str]:
    from orchestrate_worktrees.core import placeholders  # status imports this module, and has no use for that one

    mirrored = placeholders.variables(dict.fromkeys(placeholders.NAMES, ""))
    of_a_parent_worker = (LAUNCH_MARK, TRACE_ID, DEPTH, *CARRIED.values(), *mirrored)
    env = {name: value for name, value in programs.inherited().items() if name not in of_a_parent_worker}
    for name in (*PARENT_VARIABLES, *(["AGENT"] if "OPENCODE" in env else [])):
        env.pop(name, None)
    if "LC_CTYPE" in env:
        import psutil

        # Python adds this to its own environment when it starts in the C locale.
        if "LC_CTYPE" not in (started_with(psutil.Process().environ) or env):
            del env["LC_CTYPE"]
    return env


def for_session() -> dict[str, str]:
    env = {name: value for name, value in of_caller().items() if name not in _OF_A_TERMINAL}
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    settings = {UMASK: f"{files.UMASK:03o}", OPEN_FILES: "unlimited" if limit == resource.RLIM_INFINITY else str(limit)}
    return env | settings | {alias: env[name] for name, alias in CARRIED.items() if name in env}

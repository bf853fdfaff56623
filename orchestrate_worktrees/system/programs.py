"""Run the programs that we depend on, and check that they are new enough."""

import os
import re
import resource
import shlex
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from orchestrate_worktrees.errors import OrchestrateError

CORES = min(os.cpu_count() or 1, 8)  # how many checkouts are written at once

_MINIMUM = {"git": ("2.38", "--version"), "tmux": ("3.2a", "-V")}

# Set inside hooks and by parent sessions; each would redirect our commands, and the workers'.
REDIRECTS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)

listeners: list[Callable[[str], None]] = []  # told of each git and tmux command


def at_once(wanted: int) -> int:
    """How many threads may run programs, each with its pipes and locks, within `ulimit -n`."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return wanted if limit < 0 else max(1, min(wanted, limit // 16))


def inherited() -> dict[str, str]:
    """Our environment, for the programs that we start. It is a copy, as ours may be that of someone's own program."""
    return {name: value for name, value in os.environ.items() if name not in REDIRECTS}


def announce(command: Sequence[str]) -> None:
    for listener in listeners:
        listener(shlex.join(command))


def run(command: Sequence[str], stdin: str = "", **options: Any) -> tuple[int, str, str]:
    """Return the exit code, the output and the error output."""
    announce(command)
    options.setdefault("env", inherited())
    try:
        done = subprocess.run(command, input=os.fsencode(stdin), capture_output=True, **options)
    except FileNotFoundError as error:
        if error.filename != command[0]:
            raise
        raise _missing(command[0]) from None
    except subprocess.TimeoutExpired:
        raise OrchestrateError(f"{command[0]} did not answer", "try again") from None
    return done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr).strip()


def require(program: str) -> str:
    """Return the program's version line."""
    minimum, flag = _MINIMUM[program]
    line = run([program, flag])[1].strip()
    if (found := _version(line)) and found < _version(minimum):
        raise OrchestrateError(f"{line} is too old: {program} {minimum} or newer is needed", f"upgrade {program}")
    return line


def _version(text: str) -> tuple[int, ...]:
    """Empty for a build without a number, such as "tmux master"."""
    match = re.search(r"(\d+)\.(\d+)([a-z]?)", text)
    return (int(match[1]), int(match[2]), ord(match[3] or " ")) if match else ()


def _missing(program: str) -> OrchestrateError:
    version = f" {_MINIMUM[program][0]} or newer" if program in _MINIMUM else ""
    return OrchestrateError(
        f"{program} is not installed, or not on PATH",
        f"install {program}{version}, for example with `brew install {program}` or `sudo apt install {program}`",
    )

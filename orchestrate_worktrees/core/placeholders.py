"""The `{placeholders}` of a plan's commands, and the environment variables that mirror them."""

import re
from collections.abc import Mapping

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import near_miss
from orchestrate_worktrees.core.quoting import Scanner, single_quoted
from orchestrate_worktrees.errors import UsageError

NAMES = (
    "worker_name",
    "worker_slug",
    "session_name",
    "repo_root",
    "worktree_path",
    "branch_name",
    "task_file",
    "handoff_file",
    "status_file",
    "task",
    "port",
)
# Linux refuses a single argument of 128 KiB.
MAX_TASK_BYTES = 100_000

_FORMS = {name + suffix: (name, suffix) for name in NAMES for suffix in ("", "_sh", "_raw")}
_SYNTAX = re.compile(r"""['"`()\\#\n]""")
_BRACED = re.compile(r"(?<!\$)\{([A-Za-z][A-Za-z0-9_-]*)\}")


def values_for(run: Run, worker: Worker, port: int | None = None) -> dict[str, str]:
    values = {
        "worker_name": worker.name,
        "worker_slug": worker.slug,
        "session_name": run.name,
        "repo_root": run.repo_root,
        "worktree_path": worker.worktree,
        "branch_name": worker.branch,
        "task_file": worker.task_file,
        "handoff_file": worker.handoff_file,
        "status_file": worker.status_file,
        "task": worker.task,
    }
    return values | {"port": str(port)} if port else values


def variables(values: Mapping[str, str]) -> dict[str, str]:
    return {f"ORCHESTRATE_{name.upper()}": value for name, value in values.items() if name != "task"}


def render(command: str, values: Mapping[str, str]) -> str:
    """Fill in a shell command. A placeholder that has no value yet stays as it is."""
    scanner = Scanner(command)

    def fill(match: re.Match[str]) -> str:
        if not scanner.advance_to(match.start()):
            return match[0]
        scanner.skip_to(match.end())
        if match[1] not in _FORMS:
            _refuse_near_miss(match[1])
            return match[0]
        name, suffix = _FORMS[match[1]]
        if suffix != "_raw" and (name == "task" or _SYNTAX.search(values.get(name, ""))):
            _refuse_misread(name, scanner.misread())
        if name not in values:
            return match[0]
        value = values[name]
        if name == "task" and len(value.encode(errors="replace")) > MAX_TASK_BYTES:
            raise UsageError(
                f"the task is too long for a command line (the limit for {{task}} is {MAX_TASK_BYTES:,} bytes)",
                "have the command read {task_file} instead",
            )
        if suffix == "_raw":
            return value
        return scanner.nested(single_quoted(value)) if suffix == "_sh" else scanner.literal(value)

    return _BRACED.sub(fill, command)


def render_plain(text: str, values: Mapping[str, str]) -> str:
    """Fill in text that no shell reads, such as the value of a variable."""
    return _BRACED.sub(lambda match: values.get(match[1], match[0]), text)


def _refuse_misread(name: str, place: str | None) -> None:
    """Under any bash, since a plan that is written on Linux is also run on a Mac."""
    if place:
        raise UsageError(
            f"{{{name}}} stands {place}, where the bash of macOS would run its text as commands",
            f'begin the command with `{name}={{{name}}};` and write "${name}" there '
            f"(in a heredoc: ${name}, and no quotes around the delimiter)",
        )


def _refuse_near_miss(word: str) -> None:
    if guess := near_miss(word, _FORMS):
        raise UsageError(
            f"{{{word}}} is not a placeholder",
            f"did you mean {{{guess}}}? To keep the braces, split them with quotes or a space",
        )

"""Keep tool calls within what the server was started with."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from orchestrate_worktrees.core.agents import Permissions
from orchestrate_worktrees.errors import Problem, UsageError
from orchestrate_worktrees.plan.reading import camel_case
from orchestrate_worktrees.plan.workflows import Defaults

_LEVELS = get_args(Permissions)
# Keys through which no shell command, variable or place outside the repository can be given.
_HARMLESS = {
    *("$schema", "description", "sessionName", "baseRef", "reviewBase", "maxParallel", "rounds", "workers"),
    *("name", "task", "taskFile", "role", "dependsOn", "owns", "requiresApproval", "seedPaths", "seedChanges"),
    *("harness", "model", "permissions", "timeout", "retries"),
}
_HINT = "whoever starts `orchestrate mcp` decides this, with its options or with --plan"


def for_call(defaults: Defaults, **asked: Any) -> Defaults:
    given = {key: value for key, value in asked.items() if value is not None}
    UsageError.raise_any(_excesses(given, "", defaults))
    return replace(defaults, **given)


def for_plan(defaults: Defaults, plan: Mapping[str, Any], root: Path) -> dict[str, Any]:
    """A plan from a tool call, on top of the server's options."""
    top = {camel_case(key): value for key, value in plan.items() if value is not None}
    problems = _excesses(top, "", defaults)
    for index, worker in enumerate(top["workers"] if isinstance(top.get("workers"), list) else ()):
        own = {camel_case(key): value for key, value in worker.items()} if isinstance(worker, dict) else {}
        problems += _excesses(own, f"workers[{index}].", defaults)
        if not (root / str(own.get("taskFile", ""))).resolve().is_relative_to(root):
            problems.append(Problem(f"workers[{index}].taskFile is outside the repository", "give the task as text"))
    UsageError.raise_any(problems)
    return defaults.keys() | top


def _excesses(given: Mapping[str, Any], prefix: str, defaults: Defaults) -> list[Problem]:
    fixed, ceiling = defaults.keys(), defaults.permissions or "edit"
    refused = [key for key, value in given.items() if key not in _HARMLESS and value != fixed.get(key)]
    refused += ["harness"] if given.get("harness") and defaults.launcher_command else []
    problems = [Problem(f"{prefix}{key} cannot be set from a tool call", _HINT) for key in refused]
    if (level := given.get("permissions")) in _LEVELS and _LEVELS.index(level) > _LEVELS.index(ceiling):
        problems.append(Problem(f'{prefix}permissions cannot be raised above "{ceiling}" from a tool call', _HINT))
    return problems

"""Keep tool calls within what the server was started with."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from orchestrate_worktrees.core.agents import Permissions
from orchestrate_worktrees.core.durations import parse_duration
from orchestrate_worktrees.errors import Problem, UsageError
from orchestrate_worktrees.plan.reading import camel_case
from orchestrate_worktrees.plan.workflows import Defaults

_LEVELS = get_args(Permissions)
# Keys through which no shell command, variable or place outside the repository can be given.
_HARMLESS = {
    *("$schema", "description", "sessionName", "baseRef", "reviewBase", "maxParallel", "rounds", "workers"),
    *("name", "task", "taskFile", "role", "dependsOn", "owns", "requiresApproval", "seedPaths", "seedChanges"),
    *("harness", "model", "permissions", "timeout", "retries", "commitMessage"),
}
_HINT = "whoever starts `orchestrate mcp` decides this, with its options or with --plan"


def check_commands(defaults: Defaults) -> None:
    for command in (defaults.launcher_command, defaults.setup, defaults.verify):
        if raw := re.search(r"\{(task|worker_name)_raw\}", command or ""):
            raise UsageError(f"{raw[0]} would let a tool call's text run as a shell command", f"write {{{raw[1]}}}")


def for_call(defaults: Defaults, asked: Mapping[str, Any]) -> Defaults:
    given = _given(asked)
    UsageError.raise_any(_excesses(given, "", defaults))
    return replace(_beneath(defaults, given), **given)


def for_plan(defaults: Defaults, plan: Mapping[str, Any], root: Path, at_once: int) -> dict[str, Any]:
    """A plan from a tool call, on top of the server's options."""
    top = _given(plan)
    problems = _excesses(top, "", defaults)
    if isinstance(top.get("workers"), list):
        # What is checked is what runs, however its keys were spelt.
        top["workers"] = [_given(worker) if isinstance(worker, dict) else None for worker in top["workers"]]
        for index, worker in enumerate(top["workers"]):
            problems += _excesses(worker or {}, f"workers[{index}].", defaults)
            if worker and not (root / str(worker.get("taskFile", ""))).resolve().is_relative_to(root):
                problems.append(
                    Problem(f"workers[{index}].taskFile is outside the repository", "give the task as text")
                )
    UsageError.raise_any(problems)
    if _exceeds(top.get("maxParallel", at_once + 1), at_once):
        top["maxParallel"] = at_once
    return over(defaults, top)


def over(defaults: Defaults, plan: Mapping[str, Any]) -> dict[str, Any]:
    given = _given(plan)
    return _beneath(defaults, given).keys() | given


def _given(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {camel_case(key): value for key, value in keys.items() if value is not None}


def _beneath(defaults: Defaults, given: Mapping[str, Any]) -> Defaults:
    """Without the options that were meant for another way of running workers."""
    if given.get("launcherCommand"):
        return replace(defaults, harness=None)
    if harness := given.get("harness"):
        model = defaults.model if defaults.harness in (None, harness) else None
        return replace(defaults, launcher_command=None, model=model)
    return defaults


def _excesses(given: Mapping[str, Any], prefix: str, defaults: Defaults) -> list[Problem]:
    fixed, ceiling = defaults.keys(), defaults.permissions or "edit"
    refused = [key for key, value in given.items() if key not in _HARMLESS and value != fixed.get(key)]
    refused += ["harness"] if given.get("harness") and defaults.launcher_command else []
    problems = [Problem(f"{prefix}{key} cannot be set from a tool call", _HINT) for key in refused]
    if (level := given.get("permissions")) in _LEVELS and _LEVELS.index(level) > _LEVELS.index(ceiling):
        problems.append(Problem(f'{prefix}permissions cannot be raised above "{ceiling}" from a tool call', _HINT))
    for key in ("timeout", "rounds"):
        if key in given and key in fixed and _exceeds(given[key], fixed[key]):
            problems.append(Problem(f"{prefix}{key} cannot be raised above {fixed[key]:g} from a tool call", _HINT))
    return problems


def _exceeds(value: Any, most: float) -> bool:
    """What is not plainly within the limit is over it."""
    try:
        return not (parse_duration(value) if isinstance(value, str) else value) <= most
    except (TypeError, ValueError):
        return True

"""Build the ordinary plan behind a workflow or a delegation."""

import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from orchestrate_worktrees.core.names import slugify
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.plan.reading import camel_case

CHAINS = {
    "feature": "planner,tdd-guide,code-reviewer,security-reviewer",
    "bugfix": "planner,tdd-guide,code-reviewer",
    "refactor": "architect,code-reviewer,tdd-guide",
    "security": "security-reviewer,code-reviewer,architect",
    "review": "code-reviewer+security-reviewer+architect",
}
DELEGATION_TIMEOUT = 30 * 60


@dataclass(frozen=True)
class Defaults:
    """The options that workflows, `delegate` and `mcp` share. Each sets the plan's key of the same name."""

    harness: str | None = None
    launcher_command: str | None = None
    model: str | None = None
    permissions: str | None = None
    allow_commands: list[str] = field(default_factory=list)
    setup: str | None = None
    verify: str | None = None
    timeout: float | None = None
    seed_paths: list[str] = field(default_factory=list)
    base_ref: str | None = None
    rounds: int | None = None
    budget_usd: float | None = None
    repo_root: str | None = None

    def keys(self) -> dict[str, Any]:
        return {camel_case(name): value for name, value in vars(self).items() if value not in (None, [])}


def session_name(kind: str, task: str) -> str:
    words = slugify(task[:200]).removeprefix(f"{kind}-")[:25]
    return "-".join(filter(None, (kind, words.rpartition("-")[0] if len(words) == 25 else words, os.urandom(3).hex())))


def steps(chain: str) -> list[list[str]]:
    found = [[slugify(role) for role in step.split("+")] for step in chain.split(",")]
    if not all(map(all, found)):
        raise UsageError(
            f'"{chain}" is not a list of roles', "write planner,tdd-guide for in turn, and a+b for at once"
        )
    return found


def workflow_plan(kind: str, chain: str, task: str, defaults: Defaults) -> dict[str, Any]:
    workers: list[dict[str, Any]] = []
    before: list[str] = []
    used: Counter[str] = Counter()
    for step in steps(chain):
        names = []
        for role in step:
            used[role] += 1
            names.append(role if used[role] == 1 else f"{role}-{used[role]}")
            workers.append({"name": names[-1], "role": role, "task": task} | ({"dependsOn": before} if before else {}))
        before = names
    head = {"sessionName": session_name(kind, task), "workflow": kind, "description": task, "seedChanges": True}
    return head | defaults.keys() | {"workers": workers}


def delegation_plan(task: str, role: str | None, defaults: Defaults) -> dict[str, Any]:
    head = {"sessionName": session_name("delegate", task), "workflow": "delegate", "description": task}
    worker = {"name": role or "worker", "task": task} | ({"role": role} if role else {})
    return head | {"seedChanges": True, "timeout": DELEGATION_TIMEOUT} | defaults.keys() | {"workers": [worker]}

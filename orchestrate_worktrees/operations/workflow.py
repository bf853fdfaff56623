"""Fit a workflow's plan to the repository: what a review is to look at."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrate_worktrees.errors import OrchestrateError, UsageError
from orchestrate_worktrees.plan import role_files, workflows
from orchestrate_worktrees.plan.workflows import Defaults
from orchestrate_worktrees.system import scanning
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import discover

_MAIN = ("main", "master")
_REMOTE_MAIN = ("origin/HEAD", "origin/main", "origin/master")


def plan_for(kind: str, chain: str, task: str, defaults: Defaults) -> dict[str, Any]:
    _require(task)
    git = _git(defaults)
    roles = [role_files.find(name, str(git.folder)) for step in workflows.steps(chain) for name in step]
    if kind not in ("review", "security") and not all(role.read_only for role in roles):
        return workflows.workflow_plan(kind, chain, task, defaults)
    # Reviewers work at HEAD, and --base says how far back they look.
    base = defaults.base_ref or _nearest_base(git)
    plan = workflows.workflow_plan(kind, chain, task, replace(defaults, base_ref=None))
    if base:
        plan = {"reviewBase": base} | plan
    if kind == "review" and not scanning.uncommitted(git) and not (base and git.changes(fork_point(git, base), "HEAD")):
        since = f"nothing has changed since {base}" if base else "there is no other branch to compare with"
        raise OrchestrateError(
            f"there is nothing to review: no change is uncommitted, and {since}",
            "to review commits, use --base, as in --base HEAD~3",
        )
    return plan


def delegation_plan_for(task: str, role: str | None, defaults: Defaults) -> dict[str, Any]:
    _require(task)
    plan = workflows.delegation_plan(task.strip(), role, defaults)
    if defaults.base_ref and is_read_only(role, defaults):
        plan["reviewBase"] = plan.pop("baseRef")
    return plan


def is_read_only(role: str | None, defaults: Defaults) -> bool:
    return bool(role and role_files.find(role, str(_git(defaults).folder)).read_only)


def _require(task: str) -> None:
    if not task.strip():
        raise UsageError("the task is empty", "say what is to be done")


def _git(defaults: Defaults) -> Git:
    return Git(discover(Path(defaults.repo_root or ".")).root)


def fork_point(git: Git, base: str, head: str = "HEAD") -> str:
    code, commit, _ = git.attempt("merge-base", "--end-of-options", base, head)
    if code:
        raise UsageError(f'"{base}" is not a commit that shares history with {head}', "name a branch, tag or commit")
    return commit.strip()


def _nearest_base(git: Git) -> str | None:
    usual = _REMOTE_MAIN if git.current_branch() in _MAIN else _MAIN + _REMOTE_MAIN
    found = [name for name in usual if git.attempt("merge-base", name, "HEAD")[0] == 0]
    return min(found, key=lambda name: int(git("rev-list", "--count", f"{name}..HEAD", "--")), default=None)

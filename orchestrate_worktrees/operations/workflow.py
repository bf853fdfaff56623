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

_USUAL_BASES = ("main", "master", "origin/HEAD", "origin/main", "origin/master")


def plan_for(kind: str, chain: str, task: str, defaults: Defaults) -> dict[str, Any]:
    if not task.strip():
        raise UsageError("the task is empty", "say what is to be done")
    git = Git(discover(Path(defaults.repo_root or ".")).root)
    roles = [role_files.find(name, str(git.folder)) for step in workflows.steps(chain) for name in step]
    if kind not in ("review", "security") and not all(role.read_only for role in roles):
        return workflows.workflow_plan(kind, chain, task, defaults)
    # Reviewers work at HEAD, and --base says how far back they look.
    base = defaults.base_ref or _nearest_base(git)
    plan = workflows.workflow_plan(kind, chain, task, replace(defaults, base_ref=None))
    if base:
        plan = {"reviewBase": base} | plan
    if kind == "review" and not scanning.uncommitted(git) and not (base and git.changes(fork_point(git, base), "HEAD")):
        since = f"nothing has changed since {base}" if base else "this is the main branch"
        raise OrchestrateError(
            f"there is nothing to review: no change is uncommitted, and {since}",
            "to review commits, use --base, as in --base HEAD~3",
        )
    return plan


def fork_point(git: Git, base: str, head: str = "HEAD") -> str:
    code, commit, _ = git.attempt("merge-base", "--end-of-options", base, head)
    if code:
        raise UsageError(f'"{base}" is not a commit that shares history with {head}', "name a branch, tag or commit")
    return commit.strip()


def _nearest_base(git: Git) -> str | None:
    current = git.current_branch()
    found = [name for name in _USUAL_BASES if name != current and git.attempt("merge-base", name, "HEAD")[0] == 0]
    return min(found, key=lambda name: int(git("rev-list", "--count", f"{name}..HEAD", "--")), default=None)

"""Settle what runs each worker: a shell command or an agent CLI."""

import shutil
from dataclasses import replace

from orchestrate_worktrees.core.agents import AGENTS
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.plan.findings import Findings
from orchestrate_worktrees.plan.role_files import Role
from orchestrate_worktrees.plan.schema import Plan, Settings, WorkerPlan


def installed(path: str | None = None) -> list[str]:
    return [name for name in AGENTS if shutil.which(name, path=path)]


def for_plan(defaults: Worker, plan: Plan, findings: Findings) -> Worker:
    return _overlay(defaults, defaults, plan, "", findings)


def for_worker(
    worker: Worker, defaults: Worker, given: WorkerPlan, role: Role | None, place: str, findings: Findings
) -> Worker:
    if role and role.harness and not defaults.command:
        defaults = _overlay(defaults, defaults, Settings.model_validate({"harness": role.harness}), "", findings)
    worker = _overlay(worker, defaults, given, f"{place}.", findings)
    if not worker.command:
        worker = _with_harness(worker, given, place, findings)
    elif given.permissions or defaults.read_only:
        findings.warn(f"{place}.permissions", "permissions are not enforced on a launcherCommand")
    if role is None:
        return worker
    return replace(
        worker,
        role=role.name,
        role_prompt=role.prompt,
        reviews=role.reviews,
        tools=role.tools,
        model=given.model or role.model_for(worker.harness) or worker.model,
        permissions="read-only" if role.read_only else worker.permissions,
    )


def _with_harness(worker: Worker, given: WorkerPlan, place: str, findings: Findings) -> Worker:
    present = installed(worker.env.get("PATH"))
    if worker.harness is None and present:
        worker = replace(worker, harness=present[0])
    if worker.harness is None:
        if not any(
            map(findings.has_error, ("launcherCommand", "harness", f"{place}.launcherCommand", f"{place}.harness"))
        ):
            findings.error(
                "launcherCommand",
                f"{place} has none, and no agent CLI is installed ({listed(AGENTS)})",
                f"install one (`{AGENTS['claude'].install}`), or give a launcherCommand or --launcher-command",
            )
        return worker
    agent = AGENTS[worker.harness]
    if worker.harness not in present:
        where = f"{place}.harness" if given.harness else "harness"
        findings.error(where, f"{agent.title} ({worker.harness}) is not installed", f"install it: {agent.install}")
    if worker.permissions == "ask" and worker.mode == "headless" and not agent.asks_headless:
        findings.error(f"{place}.permissions", f"{agent.title} cannot ask while headless", 'add "mode": "interactive"')
    return worker


def _overlay(worker: Worker, below: Worker, given: Settings, prefix: str, findings: Findings) -> Worker:
    command = given.launcher_command if (given.launcher_command or "").strip() else None
    if command and given.harness:
        findings.error(f"{prefix}harness", "there is a launcherCommand here too", "keep one of the two")
    # A model and arguments that were meant for one harness would break another.
    same = given.harness is None or below.harness in (None, given.harness)
    return replace(
        worker,
        command=command or (None if given.harness else below.command),
        harness=None if command else given.harness or below.harness,
        model=given.model or (below.model if same else None),
        harness_args=(below.harness_args if same else []) if given.harness_args is None else given.harness_args,
        mode=given.mode or below.mode,
        permissions=given.permissions or below.permissions,
        allow_commands=below.allow_commands if given.allow_commands is None else given.allow_commands,
    )


def check_budget(plan: Plan, workers: list[Worker], findings: Findings) -> None:
    unmetered = [w for w in workers if not (w.harness and AGENTS[w.harness].reports_cost)]
    if plan.budget_usd and unmetered:
        names = listed(f"{worker.slug} ({worker.harness or 'launcherCommand'})" for worker in unmetered)
        findings.warn("budgetUsd", f"these report no cost, so the budget cannot count them: {names}")

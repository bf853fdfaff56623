"""`feature`, `bugfix`, `refactor`, `security`, `review` and `custom`."""

from collections.abc import Callable
from typing import Any

import click

from orchestrate_worktrees.cli import console, options, workflow_options
from orchestrate_worktrees.plan.workflows import CHAINS, Defaults


def _workflow(command: Callable[..., Any]) -> click.Command:
    command = options.as_json(workflow_options.shared(command))
    command = click.option("--detach", is_flag=True, help="Return once it has started.")(command)
    command = click.option("--print-plan", is_flag=True, help="Print the plan instead of running it.")(command)
    return options.verb(command)


@_workflow
@click.argument("task")
def feature(task: str, **how: Any) -> int:
    """Build a feature: plan, tests and code, review, security review.

    \b
    Example:
      orchestrate feature "Add user authentication" --verify "npm test" --rounds 1
    """
    return _run("feature", CHAINS["feature"], task, **how)


@_workflow
@click.argument("task")
def bugfix(task: str, **how: Any) -> int:
    """Fix a bug: plan, a failing test and the fix, review.

    \b
    Example:
      orchestrate bugfix "An empty cart crashes the checkout" --verify pytest
    """
    return _run("bugfix", CHAINS["bugfix"], task, **how)


@_workflow
@click.argument("task")
def refactor(task: str, **how: Any) -> int:
    """Refactor: design, review, then the change under tests.

    \b
    Example:
      orchestrate refactor "Split the billing module" --verify "make test"
    """
    return _run("refactor", CHAINS["refactor"], task, **how)


@_workflow
@click.argument("task", default="Review the changes for security.")
def security(task: str, **how: Any) -> int:
    """Audit your changes: security review, code review, architecture.

    \b
    Example:
      orchestrate security "The new upload endpoint" --base main
    """
    return _run("security", CHAINS["security"], task, **how)


@_workflow
@click.argument("task", default="Review the changes.")
def review(task: str, **how: Any) -> int:
    """Review your changes for code, security and design at once.

    It looks at what is uncommitted, and at the branch since --base (default: the main branch).

    \b
    Example:
      orchestrate review --base HEAD~3
    """
    return _run("review", CHAINS["review"], task, **how)


@_workflow
@click.argument("roles")
@click.argument("task")
def custom(roles: str, task: str, **how: Any) -> int:
    """Run your own chain of roles: a,b in turn, and a+b at once.

    \b
    Example:
      orchestrate custom tdd-guide,code-reviewer+security-reviewer "Add rate limits"
    """
    return _run("custom", roles, task, **how)


def _run(kind: str, chain: str, task: str, defaults: Defaults, print_plan: bool, detach: bool, as_json: bool) -> int:
    from orchestrate_worktrees.cli import launching
    from orchestrate_worktrees.cli.narration import narrator
    from orchestrate_worktrees.cli.verbs.report import show_report
    from orchestrate_worktrees.operations import prepare, wait, workflow

    plan = workflow.plan_for(kind, chain, workflow_options.task_text(task), defaults)
    if print_plan:
        console.show_json(plan)
        return 0
    request = prepare.request(plan)
    name = request.store.name
    try:
        launched = launching.launch(request)
        launching.describe(launched)
        if detach:
            return launching.detach(launched, as_json)
        waited = wait.wait(launched.store, on_change=narrator())
    except KeyboardInterrupt:
        launching.say_detached(request.store)
        raise
    if waited.ending == "needs a person":
        if any(waited.seen.records[slug].outcome for slug in waited.workers):
            show_report(launched.store, as_json)  # one has ended its turn on BLOCKED, and the report says with what
        launching.say_detached(request.store)
        return 3
    report = show_report(launched.store, as_json)
    console.say("")
    if report["filesChanged"]:
        console.say(f"Nothing has been merged. To land it: orchestrate merge -s {name}")
    console.say(f"To remove its worktrees: orchestrate clean -s {name}")
    return 0 if report["recommendation"] == "SHIP" else 1

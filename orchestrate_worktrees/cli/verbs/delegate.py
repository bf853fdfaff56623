"""`delegate` and `mcp`."""

from importlib.util import find_spec
from pathlib import Path

import click

from orchestrate_worktrees.cli import console, options, workflow_options
from orchestrate_worktrees.core.delegation import DEFAULT_LENGTH, MIN_LENGTH
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.plan.workflows import Defaults

_max_length = click.option(
    "--max-length",
    type=click.IntRange(min=MIN_LENGTH),
    default=DEFAULT_LENGTH,
    show_default=True,
    help="Keep a result under this many characters.",
)


@options.verb
@workflow_options.shared
@click.argument("task")
@click.option("--role", help="A role for the worker, such as code-reviewer.")
@_max_length
@click.option("--print-plan", is_flag=True, help="Print the plan instead of running it.")
@options.as_json
def delegate(task: str, role: str | None, max_length: int, print_plan: bool, as_json: bool, defaults: Defaults) -> int:
    """Run one worker in its own worktree, and print only its result.

    It times out after 30 minutes, and cleans up after itself if it changed nothing.

    \b
    Example:
      orchestrate delegate "Where do we parse dates, and which formats do we accept?"
    """
    from orchestrate_worktrees.cli import launching
    from orchestrate_worktrees.cli.narration import terminal_narrator
    from orchestrate_worktrees.operations import delegate as operation
    from orchestrate_worktrees.operations.workflow import delegation_plan_for

    task = workflow_options.task_text(task)
    if print_plan:
        console.show_json(delegation_plan_for(task, role, defaults))
        return 0
    request = operation.request(task, role, defaults)
    store = request.store
    try:
        store = operation.start(request, console.warn)
        if store.name != request.store.name:
            console.say(f'This task is already running as "{store.name}"; waiting for that one.')
        result = operation.collect(store, on_change=terminal_narrator())
    except KeyboardInterrupt:
        launching.say_detached(store)
        raise
    if as_json:
        console.show_json(result.as_json(max_length))
    else:
        console.show(result.text(max_length - 1))
    if result.state == "waiting":
        launching.say_detached(store)
        return 3
    return 0 if result.ok else 1


@options.verb
@workflow_options.shared
@click.option(
    "--max-parallel",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    help="Delegations at once, and workers at once in a plan.",
)
@click.option(
    "--patience",
    metavar="DURATION",
    default="45s",
    show_default=True,
    callback=options.duration,
    help="Return a handle after this long.",
)
@click.option(
    "--plan",
    "plans",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A plan that the launch tool may run, commands and all.",
)
@_max_length
def mcp(max_parallel: int, patience: float, plans: tuple[Path, ...], max_length: int, defaults: Defaults) -> None:
    """Serve delegation and sessions to an agent, over MCP on stdio.

    The options are the defaults of every call. No call can add a command, or go above the permissions,
    timeout, rounds or budget given here.

    \b
    Example:
      claude mcp add orchestrate -- orchestrate mcp --verify "npm test"
    """
    if find_spec("mcp") is None:
        raise OrchestrateError(
            "the MCP server needs the extra `mcp`", 'reinstall with it, as in `pipx install --force ".[mcp]"`'
        )
    from orchestrate_worktrees.cli.mcp.server import serve

    serve(defaults, plans, max_parallel, patience, max_length)

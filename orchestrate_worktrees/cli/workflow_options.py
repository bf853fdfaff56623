"""The options that workflows, `delegate` and `mcp` share."""

import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, get_args

import click

from orchestrate_worktrees.cli import options
from orchestrate_worktrees.core.agents import AGENTS, Permissions
from orchestrate_worktrees.plan.workflows import Defaults

_OPTIONS = (
    click.option("--harness", type=click.Choice(list(AGENTS)), help="The agent CLI (default: the first installed)."),
    click.option("--launcher-command", metavar="COMMAND", help="A shell command to run instead of an agent CLI."),
    click.option("--model", help="The model, as the harness names it."),
    click.option(
        "--permissions", type=click.Choice(get_args(Permissions)), help="For roles that edit (default: edit)."
    ),
    click.option("--allow", "allow_commands", metavar="COMMAND", multiple=True, help="A command that agents may run."),
    click.option("--setup", metavar="COMMAND", help="Run once in each new worktree."),
    click.option("--verify", metavar="COMMAND", help="Must pass for the work to count, such as the tests."),
    click.option("--timeout", metavar="DURATION", callback=options.duration, help="For each worker."),
    click.option("--seed", "seed_paths", metavar="PATH", multiple=True, help="An ignored path that workers need."),
    click.option("--base", "base_ref", metavar="REF", help="Start from REF; for a review, look at the commits since."),
    click.option("--rounds", type=click.IntRange(min=0), help="How often a NEEDS WORK review goes back (default 0)."),
    click.option("--budget", "budget_usd", metavar="USD", type=float, help="Start nothing new past this cost."),
)


def shared(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them on as one `defaults`."""

    @wraps(command)
    def gathered(**given: Any) -> Any:
        own = {field.name: given.pop(field.name) for field in fields(Defaults) if field.name in given}
        for repeated in ("allow_commands", "seed_paths"):
            own[repeated] = list(own[repeated])
        return command(defaults=Defaults(**own), **given)

    for option in reversed(_OPTIONS):
        gathered = option(gathered)
    return gathered


def task_text(argument: str) -> str:
    return sys.stdin.read() if argument == "-" else argument

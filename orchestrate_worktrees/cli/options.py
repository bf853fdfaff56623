"""Options that several commands share, and the way they all run."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import click

from orchestrate_worktrees.cli import completion, console
from orchestrate_worktrees.system import programs

F = TypeVar("F", bound=Callable[..., Any])

HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def main(command: click.Command) -> NoReturn:
    def invoke() -> None:
        try:
            sys.exit(command.main(standalone_mode=False))
        except click.ClickException as error:
            error.show()
            sys.exit(error.exit_code)
        except click.Abort:
            sys.exit(130)

    console.run(invoke)


def _be_verbose(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        programs.listeners[:] = [lambda command: console.say(f"$ {command}")]


verbose = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_be_verbose, help="Show each git and tmux command."
)
version = click.version_option(package_name="orchestrate-worktrees")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
session = click.option(
    "-s",
    "--session",
    metavar="PLAN|SESSION",
    help="Needed only when the repository has several sessions.",
    shell_complete=completion.sessions,
)
worker = click.argument("name", metavar="WORKER", shell_complete=completion.workers)
optional_worker = click.argument("name", metavar="[WORKER]", required=False, shell_complete=completion.workers)
workers = click.argument("names", metavar="[WORKER]...", nargs=-1, shell_complete=completion.workers)


def verb(function: F) -> click.Command:
    return click.command(context_settings=HELP)(verbose(function))


def duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    from orchestrate_worktrees.core.durations import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None

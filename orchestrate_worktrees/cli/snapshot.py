"""`orchestration-status`."""

import os
from pathlib import Path

import click

from orchestrate_worktrees.cli import completion, console, options


@click.command(context_settings=options.HELP)
@click.argument("target", metavar="[PLAN|SESSION]", required=False, shell_complete=completion.sessions)
@click.option("--write", "output", metavar="FILE", type=click.Path(path_type=Path), help="Also save it to FILE.")
@click.option("--git", "with_git", is_flag=True, help="Add live diffs and predicted conflicts.")
@options.verbose
@options.version
def orchestration_status(target: str | None, output: Path | None, with_git: bool) -> None:
    """Print a session's snapshot as JSON. This changes nothing.

    \b
    Examples:
      orchestration-status plan.json
      orchestration-status my-session --write snapshot.json
    """
    from orchestrate_worktrees.operations import sessions, snapshot
    from orchestrate_worktrees.system import files

    text = console.as_json(snapshot.take(sessions.find(target), with_git=with_git))
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        if output.exists() and not output.is_file():
            output.write_text(text + "\n")
        else:
            files.write(output.resolve(), text + "\n")
    print(text, flush=True)
    os._exit(0)  # this is polled, holds nothing open, and need not wait for Python to take itself apart


def main() -> None:
    options.main(orchestration_status)

"""`orchestrate-worktrees`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrate_worktrees.cli import console, options
from orchestrate_worktrees.core.names import listed

if TYPE_CHECKING:
    from orchestrate_worktrees.operations.launch import Launched


@click.command(context_settings=options.HELP)
@click.argument("plan", type=click.Path(path_type=Path, readable=False))
@click.option("--execute", is_flag=True, help="Launch the plan, or resume its session.")
@click.option("--write-only", is_flag=True, help="Write only the coordination files.")
@click.option("--wait", is_flag=True, help="After launching, wait until the workers end or one needs a person.")
@click.option("--attach", is_flag=True, help="After launching, go to the tmux session.")
@click.option("--resume", is_flag=True, help="Resume even if the plan says replaceExisting.")
@options.verbose
@options.version
def orchestrate_worktrees(plan: Path, execute: bool, write_only: bool, wait: bool, attach: bool, resume: bool) -> int:
    """Give each worker in PLAN a git worktree and a tmux pane.

    Without --execute this is a dry run: it checks everything, changes nothing, and prints JSON.

    \b
    Examples:
      orchestrate-worktrees plan.json
      orchestrate-worktrees plan.json --execute --wait
    """
    if execute and write_only:
        raise click.UsageError("--execute and --write-only exclude each other.")
    if (wait or attach) and not execute:
        raise click.UsageError("--wait and --attach go with --execute.")
    if execute:
        return _execute(plan, resume, wait, attach)
    from orchestrate_worktrees.operations import prepare

    prepared = prepare.prepare(prepare.load(plan), resume)
    for warning in prepared.warnings:
        console.warn(warning)
    if write_only:
        from orchestrate_worktrees.operations import launch

        if kept := launch.write_only(prepared):
            console.warn(f"already launched, so their files are left as they are: {listed(kept)}")
        console.show(f"Wrote orchestration files to {prepared.run.coordination_dir}")
    else:
        from orchestrate_worktrees.operations.preview import preview

        prepare.check_machine(prepared)
        console.show_json(preview(prepared))
    return 0


def _execute(plan: Path, resume: bool, wait: bool, attach: bool) -> int:
    from orchestrate_worktrees.operations import head_start
    from orchestrate_worktrees.plan.reading import read_plan

    document = read_plan(plan)
    with closing(head_start.begin(document)) as inflation:
        from orchestrate_worktrees.cli import launching
        from orchestrate_worktrees.operations import prepare

        request = prepare.request(document, plan)
        try:
            return _follow(launching.launch(request, resume, inflation), wait, attach)
        except KeyboardInterrupt:
            launching.say_detached(request.store)
            raise


def _follow(launched: "Launched", wait: bool, attach: bool) -> int:
    from orchestrate_worktrees.cli import launching

    launching.describe(launched)
    if attach:
        from orchestrate_worktrees.cli.verbs.terminal import go_to

        go_to(launched.store, None)
    if wait:
        from orchestrate_worktrees.cli.verbs.wait import wait_and_report

        return wait_and_report(launched.store)
    return 1 if launched.unstartable else 0


def main() -> None:
    options.main(orchestrate_worktrees)

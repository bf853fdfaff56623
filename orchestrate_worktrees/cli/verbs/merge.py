"""`merge`."""

import textwrap

import click

from orchestrate_worktrees.cli import console, merge_text, options, tables
from orchestrate_worktrees.operations import merge as merging
from orchestrate_worktrees.operations import sessions
from orchestrate_worktrees.operations.merge import Merged
from orchestrate_worktrees.operations.stacking import IN_TARGET


@options.verb
@options.workers
@click.option("--into", metavar="BRANCH", help="Land here instead of on the branch that the session started from.")
@click.option("--squash", is_flag=True, help="Land each worker as one commit.")
@click.option("--dry-run", is_flag=True, help="Say what would land. Changes nothing, and does not run verify.")
@click.option("--resolve", is_flag=True, help="Start a worker to resolve each conflict, and land its result.")
@click.option("--force", is_flag=True, help="Also land work that reported BLOCKED, or is out of date.")
@click.option("--launcher-command", metavar="COMMAND", help="What that worker runs (default: the plan's).")
@click.option("--verify", metavar="COMMAND", help='Check the result with this instead of the plan\'s; "" for no check.')
@options.session
@options.as_json
def merge(
    names: tuple[str, ...],
    into: str | None,
    squash: bool,
    dry_run: bool,
    resolve: bool,
    force: bool,
    launcher_command: str | None,
    verify: str | None,
    session: str | None,
    as_json: bool,
) -> int:
    """Land completed work, in dependency order, if the result passes verify.

    \b
    Examples:
      orchestrate merge
      orchestrate merge api --into integration --squash
    """
    store = sessions.launched(session)
    slugs = sessions.named_slugs(store.run(), names)
    merged = merging.merge(
        store, slugs, merging.Options(into, squash, dry_run, resolve, force, launcher_command, verify, console.say)
    )
    move, verdicts = merged.move, list(merged.verdicts.values())
    if as_json:
        moved = {"before": move and move.old, "after": move and move.new, "undo": move and move.undo(merged.backups)}
        console.show_json({"target": merged.branch, "dryRun": dry_run, **moved, "workers": [vars(v) for v in verdicts]})
    else:
        _describe(merged, dry_run, resolve)
    if merged.refusal:
        raise merged.refusal
    harmless = IN_TARGET if names else (*IN_TARGET, "not completed")
    return 0 if all(verdict.outcome in harmless for verdict in verdicts) else 1


def _describe(merged: Merged, dry_run: bool, resolve: bool) -> None:
    verdicts = merged.verdicts.values()
    would = {"landed": "would land", "squashed": "would squash"} if dry_run else {}
    tables.show_table(
        ("WORKER", "OUTCOME", "DETAILS"), [(v.worker, would.get(v.outcome, v.outcome), v.reason) for v in verdicts]
    )
    for verdict in verdicts:
        if verdict.output:
            console.show(f"\nverify with {verdict.worker}:\n{textwrap.indent(verdict.output, '  ')}")
    console.show("\n".join(["", *merge_text.target_lines(merged, dry_run)]))
    if merged.move and merged.move.old is None:
        console.say(f"{merged.branch} is a new branch, made from the session's base.")
    if not resolve and any(verdict.outcome == "conflict" for verdict in verdicts):
        console.tell("hint", merge_text.RESOLVE_HINT)

"""`merge`."""

import textwrap
from dataclasses import replace

import click

from orchestrate_worktrees.cli import console, merge_text, options, tables
from orchestrate_worktrees.operations import merge as merging
from orchestrate_worktrees.operations import sessions
from orchestrate_worktrees.operations.candidates import IN_TARGET
from orchestrate_worktrees.operations.merge import Merged


@options.verb
@options.workers
@click.option("--into", metavar="BRANCH", help="Land here instead of on the branch that the session started from.")
@click.option("--squash", is_flag=True, help="Land each worker as one commit.")
@click.option("-m", "--message", metavar="TEXT", help="With --squash: that commit's message.")
@click.option("--no-hooks", is_flag=True, help="Commit without the repository's commit hooks.")
@click.option("--dry-run", is_flag=True, help="Say what would land. Changes nothing, and runs no hook or verify.")
@click.option("--resolve", is_flag=True, help="Start a worker to resolve each conflict, and land its result.")
@click.option("--force", is_flag=True, help="Also land work that a review holds back, is BLOCKED or is out of date.")
@click.option("--launcher-command", metavar="COMMAND", help="What that worker runs (default: the plan's).")
@click.option("--verify", metavar="COMMAND", help='Check the result with this instead of the plan\'s; "" for no check.')
@options.session
@options.as_json
def merge(
    names: tuple[str, ...],
    into: str | None,
    squash: bool,
    message: str | None,
    no_hooks: bool,
    dry_run: bool,
    resolve: bool,
    force: bool,
    launcher_command: str | None,
    verify: str | None,
    session: str | None,
    as_json: bool,
) -> int:
    """Replay completed work on the target, in dependency order, if it passes your hooks and verify.

    \b
    Examples:
      orchestrate merge
      orchestrate merge api --squash -m "feat: list orders"
    """
    store = sessions.launched(session)
    slugs = sessions.named_slugs(store.run(), names)
    how = merging.Options(into, squash, dry_run, resolve, force, not no_hooks, message, launcher_command, verify)
    merged = merging.merge(store, slugs, replace(how, progress=console.say))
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
            title = "verify with" if verdict.outcome == "failed verify" else "Against"
            console.show(f"\n{title} {verdict.worker}:\n{textwrap.indent(verdict.output, '  ')}")
    console.show("\n".join(["", *merge_text.target_lines(merged, dry_run)]))
    if merged.move and merged.move.old is None:
        console.say(f"{merged.branch} is a new branch, made from the session's base.")
    if not resolve and any(verdict.outcome == "conflict" for verdict in verdicts):
        console.tell("hint", merge_text.RESOLVE_HINT)

"""What `merge` and the dashboard both say of a merge."""

from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.operations.merge import Merged

RESOLVE_HINT = "`orchestrate merge --resolve` starts a worker to resolve each conflict"


def target_lines(merged: Merged, dry_run: bool = False) -> list[str]:
    """What became of the target, and how to take that back."""
    if move := merged.move:
        checked = "verified" if merged.verified else "not verified: no verify applies"
        lines = [f"{move.branch} is now at {move.new[:10]} ({checked}).", f"To undo: {move.undo(merged.backups)}"]
        if merged.also_seen:
            lines.insert(
                1, f"verify also saw what seeds and setup put in {listed(merged.also_seen)}; that did not land."
            )
    else:
        lines = [f"{merged.branch} is unchanged." + (" This was a dry run." if dry_run else "")]
    return lines + [
        f"Your uncommitted files that this work changed are kept, as they were, in {backup}"
        for backup in merged.backups
    ]

"""Say what was saved of the workers that were removed."""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrate_worktrees.cli import console
from orchestrate_worktrees.core.names import listed

if TYPE_CHECKING:
    from orchestrate_worktrees.operations.saving import Saved


def describe_saved(saved: list["Saved"]) -> None:
    for entry in saved:
        if entry.ref:
            console.say(f"{entry.worker}: saved its work as {entry.ref}")
        if entry.other_refs:
            console.say(f"{entry.worker}: saved commits that it had put aside or left: {listed(entry.other_refs)}")
        if entry.kept:
            console.say(f"{entry.worker}: kept files that no commit holds: {listed(entry.kept)}")
        if entry.dropped:
            console.say(f"{entry.worker}: removed ignored paths that can be made again: {listed(entry.dropped, 30)}")
        if entry.ref or entry.kept:
            console.say(f"  To get it back: orchestrate restore {entry.worker} -s {entry.session}")
    if saved:
        console.say(f"Handoffs and logs are kept in {Path(saved[0].folder).parent}")

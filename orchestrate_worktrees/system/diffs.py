"""Diffs that no setting of the user's can change."""

from typing import Any

from orchestrate_worktrees.system.git import Git

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames")


def patch(git: Git, old: str, new: str, *options: str) -> str:
    text = "" if old == new else git("-c", "core.quotePath=false", "diff-tree", "-p", *_PLAIN, *options, old, new)
    return text and text + "\n"


def count_lines(git: Git, old: str, new: str) -> list[dict[str, Any]]:
    """The counts of a binary file are None."""
    rows = [] if old == new else git.entries("diff-tree", "-r", "-z", "--numstat", *_PLAIN, old, new)
    return [
        {
            "path": path,
            "added": int(added) if added != "-" else None,
            "deleted": int(deleted) if deleted != "-" else None,
        }
        for added, deleted, path in (row.split("\t", 2) for row in rows)
    ]

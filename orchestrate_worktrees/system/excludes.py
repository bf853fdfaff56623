"""Keep folders of ours that lie inside the main checkout out of its `git status`."""

import os
from collections.abc import Iterable
from pathlib import Path

from orchestrate_worktrees.core.paths import as_pattern
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.repository import Repository


def update(repository: Repository, kind: str, folders: Iterable[Path], excluded: bool) -> None:
    """Add or remove their lines in info/exclude. `kind` says what they are, for whoever reads that file."""
    inside = (folder.relative_to(repository.root) for folder in folders if folder.is_relative_to(repository.root))
    entries = [f"\n# A {kind} of orchestrate-worktrees:\n/{as_pattern(str(folder))}/\n" for folder in inside]
    if not entries:
        return
    exclude = repository.common / "info" / "exclude"
    with files.locked(repository.lock("excludes")):
        text = before = os.fsdecode(exclude.read_bytes()) if exclude.exists() else ""
        for entry in entries:
            if (entry in text) != excluded:
                text = text + entry if excluded else text.replace(entry, "")
        if text != before:
            exclude.parent.mkdir(exist_ok=True)
            files.write(exclude.resolve(), text)

"""What verify changes in tracked files joins the work, or the tree that passed would not be the one that lands."""

from dataclasses import replace

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system.git import SUBMODULE
from orchestrate_worktrees.system.store import Store

MAX_RERUNS = 3


def join(store: Store, worker: Worker, record: Record) -> tuple[Record, list[str]]:
    """After a verify that passed: the record with those changes as work, and their paths."""
    if worker.read_only or not (record.unverified and record.seen and record.means):
        return record, []
    space = Workspace(store, worker, record)
    changes = [change for change in space.git.changes(record.unverified, space.scan.tree) if change.kind != "A"]
    tracked = space.git.files(record.means) if changes else {}
    entries = {each.path: each.new for each in changes if each.path in tracked and not each.new.startswith(SUBMODULE)}
    if not entries:
        return record, []
    seen, means = (space.git.tree_with(tree, entries) for tree in (record.seen, record.means))
    paths = list(dict.fromkeys([*record.regenerated, *entries]))
    record = replace(space.with_trees(seen, means), unverified=seen, regenerated=paths)
    return Workspace(store, worker, record).with_context_marked(just_ended=not record.lingering), list(entries)

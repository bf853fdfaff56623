"""Notice changes that a worker was not meant to make."""

from collections import defaultdict
from itertools import pairwise, takewhile

from orchestrate_worktrees.core import globs
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import folders_of, is_under
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import own_change, uncommitted
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import nested, scanning, scripts
from orchestrate_worktrees.system.git import SUBMODULE, Git
from orchestrate_worktrees.system.sharing import shared
from orchestrate_worktrees.system.store import Store

_HEAD = "/HEAD"  # no path starts with a slash
_LEFT_OUT = "Not part of its result: "
_READ_ONLY = "It is read-only, and changed files: "
_OUTSIDE = "It changed files that it does not own: "


@shared
def checkout_state(store: Store) -> dict[str, str]:
    git = repository_git(store)
    try:
        return scanning.stamped_edits(git) | {_HEAD: git.resolve("HEAD") or ""}
    except OrchestrateError:
        return {}  # the user's checkout being unreadable is no reason to hold workers up


def events(store: Store, worker: Worker, record: Record, outcome: Outcome, space: Workspace) -> list[str]:
    """The worker's policy events, now that an attempt has ended."""
    found = [event for event in record.policy_events if not event.startswith((_OUTSIDE, _READ_ONLY, _LEFT_OUT))]
    if changed := _changed_in_checkout(store, worker, record):
        found.append(f"Files in the main checkout changed while it ran: {listed(changed)}")
    if (worker.owns or worker.read_only) and record.start:
        work = (outcome.state == "completed" and record.result) or space.current() or record.start
        start = own_change.base_of(space.git, store.run(), worker, record, work)
        found += outside_owns(worker, space.git.changed_paths(start, work))
    if outcome.state == "completed":
        found += left_out(store, record, space, only_unusual=True)
    return list(dict.fromkeys(found))


def left_out(store: Store, record: Record, space: Workspace, only_unusual: bool = False) -> list[str]:
    """Name what the worker has left in its worktree that is not part of its result."""
    if not space.exists:
        return []
    found, scan, by_reason = list[str](), space.scan, defaultdict(list)
    if scan.repositories or (space.path / ".gitmodules").exists():
        changes = space.git.changes(record.start or scan.head, scan.tree)
        moved = [change.path for change in changes if change.new.startswith(SUBMODULE)]
        found += nested.unsaved_work(space.path, store.repository.root, scan.repositories, moved)
    if own := [path for path in scan.withheld if not is_under(path, space.private)]:
        found.append(f"{listed(own)}, as we commit no new .env* file; commit it yourself if it is no secret")
    for path, reason in space.withheld.items():
        by_reason[reason].append(path)
    found += [f"{listed(paths)}, as {reason}" for reason, paths in by_reason.items()]
    if not only_unusual:
        found += [f"your uncommitted lines in {listed(parted)}"] if (parted := space.parted) else []
        found += uncommitted.notes(store, store.run(), record, space)
    return [_LEFT_OUT + finding for finding in found]


def outside_owns(worker: Worker, changed: list[str]) -> list[str]:
    if worker.read_only and changed:
        return [_READ_ONLY + listed(changed, 50)]
    strays = [path for path in changed if worker.owns and not globs.matches(path, worker.owns)]
    return [_OUTSIDE + listed(strays, 50)] if strays else []


def _changed_in_checkout(store: Store, worker: Worker, record: Record) -> list[str]:
    """Who left an edit cannot be known, but who moved HEAD can. Whatever others committed is theirs."""
    before, after = record.checkout_state, checkout_state(store)
    if not before or not after or before == after:
        return []
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    if _HEAD in changed and before[_HEAD] and after[_HEAD]:
        git = repository_git(store)
        committed = git.changed_paths(before[_HEAD], after[_HEAD])
        changed -= {*committed, *(f"{folder}/" for folder in folders_of(committed))} - after.keys()
        changed |= _moved_by(git, scripts.committer_name(store, worker.slug), before[_HEAD])
    return sorted(changed - {_HEAD})


def _moved_by(git: Git, name: str, since: str) -> set[str]:
    """The paths that changed when this committer moved HEAD, as by a commit or a reset."""
    moves = [line.split(" ", 1) for line in git.log("%H %gn", "-g", "-n", "1000", "HEAD")]
    moves = [*takewhile(lambda move: move[0] != since, moves), [since, ""]]
    return {path for (new, who), (old, _) in pairwise(moves) if who == name for path in git.changed_paths(old, new)}

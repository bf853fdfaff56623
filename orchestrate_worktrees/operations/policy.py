"""Notice changes that a worker was not meant to make."""

from orchestrate_worktrees.core import globs
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import is_under
from orchestrate_worktrees.core.record import Outcome, Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import nested, scanning
from orchestrate_worktrees.system.sharing import shared
from orchestrate_worktrees.system.store import Store

_HEAD = "/HEAD"  # no path starts with a slash
UNCOMMITTABLE = "Not part of its result: "
_READ_ONLY = "It is read-only, and changed files: "
_OUTSIDE = "It changed files that it does not own: "


@shared
def checkout_state(store: Store) -> dict[str, str]:
    git = repository_git(store)
    try:
        return scanning.tracked_edits(git) | {_HEAD: git.resolve("HEAD") or ""}
    except OrchestrateError:
        return {}  # the user's checkout being unreadable is no reason to hold workers up


def events(store: Store, worker: Worker, record: Record, outcome: Outcome, space: Workspace) -> list[str]:
    """The worker's policy events, now that an attempt has ended."""
    found = [event for event in record.policy_events if not event.startswith((_OUTSIDE, _READ_ONLY, UNCOMMITTABLE))]
    if changed := _changed_in_checkout(store, record.checkout_state):
        found.append(f"Tracked files in the main checkout changed while it ran: {listed(changed)}")
    if (worker.owns or worker.read_only) and record.start:
        work = (outcome.state == "completed" and record.result) or space.current() or record.start
        start = combining.own_base(space.git, store.run(), record, work)
        found += outside_owns(worker, space.git.changed_paths(start, work))
    if outcome.state == "completed" and (space.scan.repositories or (space.path / ".gitmodules").exists()):
        inner = nested.unsaved_work(space.path, store.repository.root, space.scan.repositories)
        found += [UNCOMMITTABLE + finding for finding in inner]
    if outcome.state == "completed" and (own := [p for p in space.scan.withheld if not is_under(p, space.private)]):
        found.append(
            f"{UNCOMMITTABLE}{listed(own)}, as we commit no new .env* file; commit it yourself if it is no secret"
        )
    return list(dict.fromkeys(found))


def outside_owns(worker: Worker, changed: list[str]) -> list[str]:
    if worker.read_only and changed:
        return [_READ_ONLY + listed(changed, 50)]
    strays = [path for path in changed if worker.owns and not globs.matches(path, worker.owns)]
    return [_OUTSIDE + listed(strays, 50)] if strays else []


def _changed_in_checkout(store: Store, before: dict[str, str]) -> list[str]:
    after = checkout_state(store)
    if not before or not after or before == after:
        return []
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    if _HEAD in changed and before[_HEAD] and after[_HEAD]:
        committed = set(repository_git(store).changed_paths(before[_HEAD], after[_HEAD]))
        landings = {landing.commit for record in store.records(store.run()).values() for landing in record.landings}
        changed = changed - committed if after[_HEAD] in landings else changed | committed
    return sorted(changed - {_HEAD})

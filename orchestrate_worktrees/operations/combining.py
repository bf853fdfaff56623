"""Three-way merges that know about seeds, and about work that landed squashed."""

from collections.abc import Iterable, Mapping

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.paths import folded, folders_of, parents
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.system import spelling
from orchestrate_worktrees.system.git import ABSENT, Git, Merge


def seed_entries(git: Git, record: Record) -> dict[str, str]:
    """The seeds that made the worker's tree differ from its start commit."""
    pair = record.context[0] if record.seeded and record.context else None
    return {change.path: change.new for change in git.changes(*pair) if change.kind != "D"} if pair else {}


def merge(git: Git, ours: str, theirs: str, seeds: Mapping[str, str]) -> Merge:
    """Where a seeded file conflicts, try again from the seed: that is the version which both sides began with."""
    merged = git.merge(ours, theirs)
    if spelling.ignores_case(git.folder) and (respelled := _in_our_spelling(git, ours, theirs, merged.tree)):
        merged = git.merge(ours, theirs := respelled)
    seeded = {path: seeds[path] for path in merged.conflicts if path in seeds}
    if not seeded:
        return merged
    base = git.commit(git.tree_with(git.tree_of(git("merge-base", ours, theirs)), seeded), [], "seeds")
    again = git.merge(*(git.commit(git.tree_of(side), [base], "side") for side in (ours, theirs)))
    return again if len(again.conflicts) < len(merged.conflicts) else merged


def _in_our_spelling(git: Git, ours: str, theirs: str, merged: str) -> str | None:
    """Where the disk ignores case, their notes.md is our NOTES.md, and git has to be told so to see the conflict."""
    added = {change.path: change.new for change in git.changes(ours, merged) if change.kind == "A"}
    if not added:
        return None
    own = git.files(merged).keys() - added.keys() - git.files(theirs).keys()
    our_files, our_folders = ({folded(path): path for path in paths} for paths in (own, folders_of(own)))
    entries: dict[str, str] = {}
    for path, entry in added.items():
        for part in (path, *parents(path)):
            if rival := our_files.get(folded(part)) or (part == path and our_folders.get(folded(part))):
                entries |= {path: f"{ABSENT} {'0' * len(merged)}", rival + path.removeprefix(part): entry}
    return git.commit(git.tree_with(git.tree_of(theirs), entries), [theirs], "spelling") if entries else None


def holds(git: Git, target: str, commit: str) -> bool:
    """Like `is_ancestor`, for a commit that may have been pruned since."""
    return git.commit_of(commit) is not None and git.is_ancestor(commit, target)


def squashed_into(git: Git, run: Run, target: str, records: Iterable[Record]) -> list[str]:
    """The commits that `target` has dealt with, though they are not in its history."""
    landings = (landing for record in records for landing in record.landings if landing.squashed)
    found = [each.result for each in landings if holds(git, target, each.commit) and git.commit_of(each.result)]
    # The user has rewritten the branch since the launch. What they took out must not come back.
    if run.based_on_target and not git.is_ancestor(run.base, target):
        tip = run.target and git.tip(run.target)
        found += [run.base] if tip and not git.is_ancestor(run.base, tip) else []
    return found


def own_base(git: Git, run: Run, record: Record, commit: str) -> str:
    """What to compare a worker's commit with: its start, plus whatever it has taken in from the target since."""
    assert record.start
    shared = taken_in(git, run, record, commit)
    return git.merge(record.start, shared).tree if shared and shared != commit else record.start


def taken_in(git: Git, run: Run, record: Record, commit: str) -> str | None:
    """The newest of the user's commits that the worker has merged or rebased on since its start."""
    tip = run.target and not record.landings and git.tip(run.target)
    shared = git.answer("merge-base", tip, commit) if tip and tip != run.base else None
    return shared if shared and record.start and not git.is_ancestor(shared, record.start) else None


def stand_in(git: Git, target: str, squashed: list[str]) -> str:
    """`target` as it would be had nothing been squashed, so that a merge with it finds the right base."""
    return git.commit(git.tree_of(target), [target, *squashed], "stand-in") if squashed else target

"""Three-way merges that know about seeds, and about disks that ignore case."""

from collections.abc import Mapping

from orchestrate_worktrees.core.paths import folded, folders_of, parents
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.system import spelling
from orchestrate_worktrees.system.git import ABSENT, Git, Merge


def seed_entries(git: Git, record: Record) -> dict[str, str]:
    """The seeds that made the worker's tree differ from its start commit."""
    pair = record.context[0] if record.seeded and record.context else None
    return {change.path: change.new for change in git.changes(*pair) if change.kind != "D"} if pair else {}


def apply(git: Git, base: str, changed: str, onto: str, seeds: Mapping[str, str]) -> Merge:
    """Make in `onto` the change from `base` to `changed`, whatever their history. Each is a tree or a commit."""
    base, changed, onto = git("rev-parse", *(f"{each}^{{tree}}" for each in (base, changed, onto))).split()
    if base == changed or onto in (base, changed):
        return Merge(onto if base == changed else changed, [], [])
    root = git.commit(base, [], "base")
    return merge(git, git.commit(onto, [root], "ours"), git.commit(changed, [root], "theirs"), seeds)


def has_already(git: Git, base: str, changed: str, onto: str) -> bool:
    merged = apply(git, base, changed, onto, {})
    return not merged.conflicts and merged.tree == git.tree_of(onto)


def merge(git: Git, ours: str, theirs: str, seeds: Mapping[str, str]) -> Merge:
    """Where a seeded file conflicts, try again from the seed: that is the version which both sides began with."""
    merged = git.merge(ours, theirs)
    if spelling.ignores_case(git.folder) and (respelled := _in_our_spelling(git, ours, theirs, merged.tree)):
        merged = git.merge(ours, theirs := respelled)
    # Not where they removed it: it may have moved, and without lines of the seed that the user has since committed.
    seeded = {path: seeds[path] for path in merged.conflicts if path in seeds and git.resolve(f"{theirs}:{path}")}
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

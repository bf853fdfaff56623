"""Recognise work that has landed: by us or by hand, replayed or squashed, and whatever was done to it since."""

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Landing, Record
from orchestrate_worktrees.operations import combining, own_change
from orchestrate_worktrees.system.git import Git


def is_in(git: Git, record: Record, base: str, commit: str, tip: str) -> bool:
    """Whether the history of `tip` has the worker's change from `base` to `commit`."""
    if tip == base:
        return False
    if git.is_ancestor(commit, tip) or any(each.result == commit for each in _standing(git, record, tip)):
        return True
    base = rest_base(git, record, base, commit, tip)
    if not (paths := git.changed_paths(base, commit)):
        return True
    if not git("rev-list", "--max-count=1", "--full-history", tip, f"^{base}", "--", paths[0]):
        return False
    # It may have been edited since, so we also try where the same patch came in. A patch id ignores white space.
    places = [tip, *_same_patch(git, git.commit(git.tree_of(commit), [base], "whole"), tip)]
    merges = ((combining.apply(git, base, commit, place, {}), place) for place in places)
    return any(not merged.conflicts and merged.tree == git.tree_of(place) for merged, place in merges)


def holder(git: Git, record: Record, base: str, commit: str, branch: str | None) -> str | None:
    """The branch if it has the change, or else one of its remote-tracking branches that does."""
    local = git.tip(branch) if branch else None
    if branch is None or (local and is_in(git, record, base, commit, local)):
        return branch
    for ref in own_change.remote_twins(git, branch):
        tip = git.commit_of(ref)
        if tip and not (local and git.is_ancestor(tip, local)) and is_in(git, record, base, commit, tip):
            return ref.removeprefix("refs/remotes/")
    return None


def is_anywhere(git: Git, run: Run, worker: Worker, record: Record, commit: str) -> bool:
    """Whether the user has all of this work on some branch, so that it need not be saved."""
    if any(landing.is_partial for landing in record.landings):
        return False
    for each in (commit, *(landing.commit for landing in record.landings if landing.result == commit)):
        refs = git.attempt("for-each-ref", "--format=%(refname)", "--contains", each, "refs/heads", "refs/remotes")[1]
        if any("/orchestrator-" not in ref for ref in refs.split()):
            return True
    base = own_change.base_of(git, run, worker, record, commit)
    return bool(git.changes(base, commit)) and holder(git, record, base, commit, run.target) is not None


def rest_base(git: Git, record: Record, base: str, commit: str, tip: str) -> str:
    """`base`, with the part of the worker's change that `tip` has already: that of earlier turns, say."""
    earlier = [landing.result for landing in _standing(git, record, tip)][-1:]
    merged_by_hand = git.answer("merge-base", tip, commit) if tip != base else None
    for part in filter(None, (*earlier, merged_by_hand)):
        base = own_change.joined(git, base, part)
    return base


def _standing(git: Git, record: Record, tip: str) -> list[Landing]:
    """Its landings that `tip` still has, even if the user has rebased them."""
    kept = (each for each in record.landings if git.commit_of(each.commit) and git.commit_of(each.result))
    return [each for each in kept if git.is_ancestor(each.commit, tip) or _same_patch(git, each.commit, tip)]


def _same_patch(git: Git, commit: str, tip: str) -> list[str]:
    """The commits in the history of `tip` that make the same change as `commit`."""
    rows = git.log("%m%H", "--cherry-mark", "--left-only", f"{tip}...{commit}", f"^{commit}^")
    return [row[1:] for row in rows if row.startswith("=")]

"""Recognise work that has landed: by us or by hand, replayed or squashed, and whatever was done to it since."""

from orchestrate_worktrees.core.record import Landing, Record
from orchestrate_worktrees.operations import combining, own_change
from orchestrate_worktrees.operations.own_change import OwnChange
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


def is_in(store: Store, git: Git, change: OwnChange, tip: str) -> bool:
    """Whether the history of `tip` has the change."""
    worker, record, base, commit = change
    if tip == base:
        return False
    if any(each.result == commit for each in standing(git, record, tip)):
        return True
    base = rest(git, change, tip).base
    if not (paths := git.changed_paths(base, commit)):
        return True
    if not git("rev-list", "--max-count=1", "--full-history", tip, f"^{base}", "--", paths[0]):
        return False
    # It may have been edited since, so we also try where the same patch came in. A patch id ignores white space.
    whole = git.commit(git.tree_of(commit), [base], "whole")
    twins = [each for each, has_twin in _twins(git, tip, whole, base).items() if has_twin]
    if not any(combining.has_already(git, base, commit, place) for place in (tip, *twins)):
        return False
    # To take back a predecessor's line also changes nothing, where that line has yet to arrive.
    run = store.run()
    earlier = (own_change.of_result(store, git, run.by_slug[slug]) for slug in run.ancestors[worker.slug])
    related = (each for each in earlier if each and set(git.changed_paths(each.base, each.commit)) & set(paths))
    return all(is_in(store, git, each, tip) for each in related)


def holder(store: Store, git: Git, change: OwnChange, branch: str | None) -> str | None:
    """The branch if it has the change, or else one of its remote-tracking branches that does."""
    local = git.tip(branch) if branch else None
    if branch is None or (local and is_in(store, git, change, local)):
        return branch
    for ref in own_change.remote_twins(git, branch):
        tip = git.commit_of(ref)
        if tip and not (local and git.is_ancestor(tip, local)) and is_in(store, git, change, tip):
            return ref.removeprefix("refs/remotes/")
    return None


def is_anywhere(store: Store, git: Git, change: OwnChange) -> bool:
    """Whether the user has all of this work on some branch, so that it need not be saved."""
    _, record, base, commit = change
    if any(landing.is_partial for landing in record.landings):
        return False
    for each in (commit, *(landing.commit for landing in record.landings if landing.result == commit)):
        refs = git.attempt("for-each-ref", "--format=%(refname)", "--contains", each, "refs/heads", "refs/remotes")[1]
        if any("/orchestrator-" not in ref for ref in refs.split()):
            return True
    return bool(git.changes(base, commit)) and holder(store, git, change, store.run().target) is not None


def rest(git: Git, change: OwnChange, tip: str) -> OwnChange:
    """The change, less the part that `tip` has already: that of earlier turns, say."""
    _, record, base, commit = change
    taken_in = standing(git, record, base)
    earlier = [landing.result for landing in standing(git, record, tip)[-1:] if landing not in taken_in]
    merged_by_hand = git.answer("merge-base", tip, commit) if tip != base else None
    for part in filter(None, (*earlier, merged_by_hand)):
        base = own_change.joined(git, base, part)
    return change._replace(base=base)


def standing(git: Git, record: Record, tip: str) -> list[Landing]:
    """Its landings that `tip` still has, even if the user has rebased them."""

    def was_rebased(landing: Landing) -> bool:
        return bool(landing.began_on) and all(_twins(git, landing.commit, tip, str(landing.began_on)).values())

    kept = (each for each in record.landings if git.commit_of(each.commit) and git.commit_of(each.result))
    return [each for each in kept if git.is_ancestor(each.commit, tip) or was_rebased(each)]


def _twins(git: Git, own: str, other: str, since: str) -> dict[str, bool]:
    """Each commit that only `own` has, and whether one that only `other` has makes the same change."""
    rows = git.log("%m%H", "--cherry-mark", "--left-only", f"{own}...{other}", f"^{since}")
    return {row[1:]: row.startswith("=") for row in rows}

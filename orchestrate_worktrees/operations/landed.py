"""Recognise work that has landed."""

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations.objects import session_git
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


def is_landed(store: Store, run: Run, record: Record, commit: str) -> bool:
    """Whether one of the user's own branches holds this work, squashed or not."""
    git = session_git(store)
    holders = [commit, *(landing.commit for landing in record.landings if landing.result == commit)]
    if any(_on_users_branch(git, holder) for holder in holders):
        return True
    # Squashed by hand: merging it again would add nothing.
    target = run.target and git.tip(run.target)
    if not target or target == run.base or not git.changes(record.start or run.base, commit):
        return False
    if git.answer("merge-base", target, commit) is None:
        return False
    merged = git.merge(target, commit)
    return not merged.conflicts and merged.tree == git.tree_of(target)


def _on_users_branch(git: Git, commit: str) -> bool:
    _, branches, _ = git.attempt("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads")
    return any(not branch.startswith("orchestrator-") for branch in branches.split())

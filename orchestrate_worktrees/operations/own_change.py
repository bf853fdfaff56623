"""Where a worker's own change begins: at its start, plus whatever it has taken in from the target since.

`diff` shows the change from there, and `merge` lands it. So a commit that was once on the target never counts as work,
even after the user has taken it out again.
"""

import re
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core.commit_messages import is_ours
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

# How a reflog begins the line for a commit that was made there, rather than one that it only moved to.
_MAKING = re.compile(r"commit|cherry-pick|revert|am:|orchestrate|[^:]*\((pick|reword|edit|squash|fixup|continue)\):")


class OwnChange(NamedTuple):
    worker: Worker
    record: Record
    base: str
    commit: str


def of(store: Store, git: Git, worker: Worker, record: Record, commit: str) -> OwnChange:
    return OwnChange(worker, record, base_of(git, store.run(), worker, record, commit), commit)


def of_result(store: Store, git: Git, worker: Worker) -> OwnChange | None:
    record = store.record(worker.slug)
    return of(store, git, worker, record, record.result) if record.result else None


def base_of(git: Git, run: Run, worker: Worker, record: Record, commit: str) -> str:
    """The commit to compare one of the worker's with."""
    assert record.start
    base = record.start
    for other in taken_in(git, run, worker, record, commit):
        base = joined(git, base, other)
    return base


def joined(git: Git, one: str, other: str) -> str:
    """A commit that has the changes of both."""
    if git.is_ancestor(one, other):
        return other
    return one if git.is_ancestor(other, one) else git.commit(git.merge(one, other).tree, [one, other], "base")


def taken_in(git: Git, run: Run, worker: Worker, record: Record, commit: str) -> list[str]:
    """The newest commits in this one's history that came from the target, by a merge, rebase or reset."""
    if commit == record.start or not record.start or not run.target:
        return []
    if commit == record.result and record.taken_in is not None:
        return record.taken_in  # noted while the reflogs still told
    known = [
        record.start,
        *worker.resolves,
        *([record.result] if record.result and record.taken_in is not None else []),
    ]
    rows = (row.split(" ", 1) for row in git.log("%H %B", commit, "--not", *known))
    found = [each for each in record.taken_in or () if git.is_ancestor(each, commit)]
    if new := [each for each, message in rows if not is_ours([worker], message)]:
        refs = [f"refs/heads/{run.target}", *remote_twins(git, run.target)]
        excluded = "".join(f"^{each}\n" for each in {*known, *refs, *git.log("%H", "-g", "-n", "5000", *refs)})
        never_there = set(git("rev-list", "--ignore-missing", commit, "--stdin", stdin=excluded).split())
        if once_there := [each for each in new if each not in never_there]:
            made = _made_by(git, worker)  # the user may have merged these by hand
            found += [each for each in once_there if each not in made]
    return _newest(git, found, record.start)


def remote_twins(git: Git, branch: str) -> list[str]:
    """The remote-tracking refs of a branch: its upstream, and those of its name."""
    form = "--format=%(if)%(upstream)%(then)%(upstream)%(else)%(refname)%(end)"
    refs = git("for-each-ref", form, f"refs/heads/{branch}", f"refs/remotes/*/{branch}").split()
    return [ref for ref in dict.fromkeys(refs) if ref.startswith("refs/remotes/")]


def _made_by(git: Git, worker: Worker) -> set[str]:
    rows = git.log("%H %gs", "-g", f"refs/heads/{worker.branch}")
    if Path(worker.worktree, ".git").exists():
        rows += git.at(Path(worker.worktree)).log("%H %gs", "-g", "HEAD")
    return {commit for commit, _, action in (row.partition(" ") for row in rows) if _MAKING.match(action)}


def _newest(git: Git, commits: list[str], start: str) -> list[str]:
    if len(commits) < 2:
        return commits
    rows = git("rev-list", "--parents", "--stdin", stdin="\n".join([*commits, f"^{start}\n"])).splitlines()
    below = {parent for row in rows for parent in row.split()[1:]}
    return [commit for commit in dict.fromkeys(commits) if commit not in below]

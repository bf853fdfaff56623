"""Tell a worker's work from its context: seeds, and what setup and verify left behind.

Two trees in its record do that: when the worktree looked like `seen`, the work in it was `means`.
So the work now is `means` plus whatever has changed since `seen`. Both live in the session's own
object folder, and only a commit of work is ever published to the repository.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core.lazy import lazy
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import is_under
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining
from orchestrate_worktrees.operations.objects import publish, session_git
from orchestrate_worktrees.system import files, hiding, scanning, seeds, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.scanning import Scan
from orchestrate_worktrees.system.store import Store

_MARKERS = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


def commit_message(worker: Worker) -> str:
    first_line = worker.task.partition("\n")[0]
    subject = f"{worker.slug}: {first_line}"
    return subject if len(subject) <= 72 else f"{subject[:71]}…\n\n{worker.task[:2000]}"


class Workspace:
    """One worker's worktree, as it is when first looked at."""

    def __init__(self, store: Store, worker: Worker, record: Record, git: Git | None = None) -> None:
        self._store, self._worker, self._record = store, worker, record
        self._main = git or session_git(store)
        self.path = Path(worker.worktree)
        self.git = self._main.at(self.path)

    @lazy
    def exists(self) -> bool:
        return self._record.ready and worktrees.is_worktree(self._store.repository, self.path)

    @lazy
    def private(self) -> set[str]:
        return seeds.private_paths(self._store, self._record.seeded)

    @lazy
    def scan(self) -> Scan:
        if not worktrees.is_worktree(self._store.repository, self.path):
            raise OrchestrateError(f"its worktree {self.path} is gone")
        return scanning.scan(self.git, self.private)

    @lazy
    def _means(self) -> str:
        assert self._record.start
        return self._record.means or self.git.tree_of(self._record.start)

    @lazy
    def _seen(self) -> str | None:
        """If marking failed, what was there by then is context all the same. A person may have worked on since."""
        seen, failed_at = self._record.seen, self._record.unmarked_at
        if failed_at is None:
            return seen
        changes = self.git.changes(seen or self._means, self.scan.tree)
        left = {change.path: change.new for change in changes if files.changed_at(self.path / change.path) <= failed_at}
        return self.git.tree_with(seen or self._means, left)

    @lazy
    def tree(self) -> str:
        """The tree of the start commit, with the worker's own changes."""
        record, git, tree = self._record, self.git, self.scan.tree
        if self._seen:
            tree = git.tree_with(self._means, {change.path: change.new for change in git.changes(self._seen, tree)})
        moved = tree != self.scan.tree and self.scan.head != record.start
        if record.start and moved and (shared := combining.taken_in(git, self._store.run(), record, self.scan.head)):
            # A seed that the user has since committed is no longer ours to take out.
            committed = {(change.path, change.new) for change in git.changes(record.start, shared)}
            masked = ((change.path, change.new) for change in git.changes(tree, self.scan.tree))
            tree = git.tree_with(tree, dict(committed.intersection(masked)))
        if self.private and record.start and self.scan.head != record.start:
            added = (change for change in git.changes(record.start, tree) if change.kind == "A")
            tree = git.tree_with(
                tree, {change.path: change.old for change in added if is_under(change.path, self.private)}
            )
        return tree

    @lazy
    def tip(self) -> str | None:
        return self._main.tip(self._worker.branch) if self._record.claimed else None

    def commit(self, tree: str | None = None) -> str:
        """A commit of the work, on top of all that the worker committed. No ref moves."""
        head, tip, tree = self.scan.head, self.tip, tree or self.tree
        parents = [head, *files.read(f"{worktrees.git_folder(self.path)}/MERGE_HEAD").split()]
        message = commit_message(self._worker)
        own = head if parents == [head] and self.scan.head_tree == tree else self.git.commit(tree, parents, message)
        if tip is None or self.git.is_ancestor(tip, head):
            return own
        # It has left its branch, whose commits are its work too.
        merged = self.git.merge(tip, own) if self.git.answer("merge-base", tip, own) else None
        if merged and merged.tree == self.git.tree_of(tip) and self.git.is_ancestor(head, tip):
            return tip
        return self.git.commit(merged.tree if merged and not merged.conflicts else tree, [tip, own], message)

    def current(self) -> str | None:
        """A commit of the work as it stands, whether or not the worktree is still there."""
        record = self._record
        if not self.exists:
            return self._left_behind() or record.result
        if record.phase == "started" and record.stage in ("setup", "verify"):
            return self.commit(record.means or self.scan.head_tree)
        return self.commit()

    def _left_behind(self) -> str | None:
        """With the folder gone, git may still know of commits that the worker made off its branch."""
        git, tip = self._main, self.tip
        head = worktrees.detached_head(self._store.repository, self.path) if self._record.ready else None
        if head is None or (tip and git.is_ancestor(head, tip)):
            return tip
        if tip is None or git.is_ancestor(tip, head):
            return head
        return git.commit(git.tree_of(head), [tip, head], commit_message(self._worker))

    def write(self, entries: Mapping[str, str]) -> str:
        """Change just these paths in the worktree, and return the tree that it then holds."""
        tree = self.git.tree_with(self.scan.tree, entries)
        with self.git.index_of(self.scan.tree) as index:
            index.attempt("update-index", "-q", "--refresh")
            index("read-tree", "-m", "-u", self.scan.tree, tree)
        return tree

    def refuse_unresolved(self) -> None:
        """A conflict counts as resolved once its markers are gone, and its file is staged or edited."""
        began, sides = self._record.seeded_at or 0, self._worker.resolves
        stuck = [path for path in self.scan.unmerged if (files.modified_at(self.path / path) or began + 1) <= began]
        suspects = self.scan.unmerged + self._record.conflicts
        stuck += [path for path in suspects if _MARKERS.search(files.read(self.path / path, head=50_000_000))]
        if stuck:
            raise OrchestrateError(f"{self._worker.slug} has unresolved conflicts in {listed(dict.fromkeys(stuck))}")
        if sides and self.commit() == sides[0]:
            raise OrchestrateError(f"{self._worker.slug} abandoned the merge")

    def record_result(self, tree: str | None = None) -> str:
        """Commit the work on the worker's branch."""
        commit, branch = self.commit(tree), self._worker.branch
        git = Git(self.path)
        if commit != self.tip:
            publish(self._store, commit)
            git("update-ref", "-m", "orchestrate: result", f"refs/heads/{branch}", commit, self.tip or "")
        if (self.scan.edited or commit != self.scan.head) and not self.git.changes(tree or self.tree, commit):
            git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            git.attempt("reset", "--quiet")  # a locked index only leaves `git status` out of date
        return commit

    def with_work_marked(self) -> Record:
        """Before setup or verify: whatever changes from here on is not work."""
        return replace(self._record, seen=self.scan.tree, means=self.tree)

    def with_context_marked(self, only: Collection[str] | None = None) -> Record:
        """After seeding, setup or verify: whatever has changed is context."""
        record, means = self._record, self._means
        scan = scanning.scan(self.git, self.private, only) if only else self.scan
        seen = self._seen if record.unmarked_at and self._seen else scan.tree
        untracked = {change.path: change.new for change in self.git.changes(means, seen) if change.kind == "A"}
        hiding.hide(self.git, self._store.worker_folder(self._worker.slug), untracked, self.private)
        pair = [means, seen]
        context = record.context if means == seen or pair in record.context else [*record.context, pair]
        return replace(record, seen=seen, means=means, context=context, unmarked_at=None)

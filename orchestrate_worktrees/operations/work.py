"""Tell a worker's work from its context: seeds, and what setup and verify left behind.

We snapshot the worktree after each of those, as the tree `seen`, and `means` is the work that it held by then. What the
worker has changed is `means` plus whatever differs from `seen`. Of that, `withholding` takes out the context that was
moved, or that shares a file with the worker's edits. Only a commit of the rest is ever published to the repository.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core.commit_messages import for_uncommitted_work
from orchestrate_worktrees.core.lazy import lazy
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import is_under
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import own_change
from orchestrate_worktrees.operations.objects import adopt, protection, publish, session_git
from orchestrate_worktrees.operations.withholding import Sieve
from orchestrate_worktrees.system import files, hiding, scanning, seeds, worktree_git, worktrees
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.inventory import Inventory
from orchestrate_worktrees.system.scanning import Scan
from orchestrate_worktrees.system.store import Store

_MARKERS = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


class Workspace:
    """One worker's worktree, as it is when first looked at."""

    def __init__(self, store: Store, worker: Worker, record: Record, git: Git | None = None) -> None:
        self._store, self._worker, self._record = store, worker, record
        self._main = git or session_git(store)
        self.path = Path(worker.worktree)
        self.git = self._main.at(self.path)
        self._folder = store.worker_folder(worker.slug)
        self._bases: dict[str, str] = {}
        self._sifted: dict[str, tuple[str, dict[str, str]]] = {}

    @lazy
    def exists(self) -> bool:
        return self._record.ready and worktrees.is_worktree(self._store.repository, self.path)

    @lazy
    def inventory(self) -> Inventory:
        return Inventory.load(self._folder)

    @lazy
    def private_seeds(self) -> set[str]:
        return seeds.private_paths(self._store, self._record.seeded)

    @lazy
    def private(self) -> set[str]:
        """The untracked paths that never enter a commit of ours, whatever becomes of the ignore rules."""
        return self.private_seeds.union(self.inventory.private, self.inventory.caches)

    @lazy
    def scan(self) -> Scan:
        if not worktrees.is_worktree(self._store.repository, self.path):
            raise OrchestrateError(f"its worktree {self.path} is gone")
        return scanning.scan(self.git, self._start, self.private)

    @property
    def _start(self) -> str:
        assert self._record.start
        return self._record.start

    @lazy
    def _means(self) -> str:
        return self._record.means or self.git.tree_of(self._start)

    @lazy
    def _seen(self) -> str | None:
        """If marking failed, what was there by then is context all the same. A person may have worked on since."""
        seen, failed_at = self._record.seen, self._record.unmarked_at
        if seen is None and self._record.seeded and not self._record.furnished:  # seeding was cut short
            changes = self.git.changes(self._means, self.scan.tree)
            return self.git.tree_with(
                self._means, {c.path: c.new for c in changes if is_under(c.path, self._record.seeded)}
            )
        if failed_at is None:
            return seen
        changes = self.git.changes(seen or self._means, self.scan.tree)
        left = {change.path: change.new for change in changes if files.changed_at(self.path / change.path) <= failed_at}
        return self.git.tree_with(seen or self._means, left)

    @lazy
    def changed_tree(self) -> str:
        """The tree of the start commit, with each file that the worker has changed, whole."""
        git, tree = self.git, self.scan.tree
        if self._seen:
            tree = git.tree_with(self._means, {change.path: change.new for change in git.changes(self._seen, tree)})
        if tree != self.scan.tree and (base := self._base(self.scan.head)) != self._start:
            # A seed that the user has since committed is no longer ours to take out.
            committed = {(change.path, change.new) for change in git.changes(self._start, base)}
            masked = ((change.path, change.new) for change in git.changes(tree, self.scan.tree))
            tree = git.tree_with(tree, dict(committed.intersection(masked)))
        return tree

    @property
    def tree(self) -> str:
        """The tree of the start commit, with the worker's own changes."""
        return self._sift(self.changed_tree, self.scan.head)[0]

    @property
    def withheld(self) -> dict[str, str]:
        """The changed files that are not work, each with the reason."""
        return self._sift(self.changed_tree, self.scan.head)[1]

    @property
    def parted(self) -> list[str]:
        """The files of which only the worker's lines are work, because the other changed lines were seeded."""
        changed = self.git.changed_paths(self.tree, self.changed_tree)
        return [path for path in changed if path not in self.withheld and is_under(path, self._record.seeded)]

    def _base(self, head: str) -> str:
        """The start commit, with what the worker has taken in from the target since."""
        if head not in self._bases:
            self._bases[head] = own_change.base_of(self._main, self._store.run(), self._worker, self._record, head)
        return self._bases[head]

    @property
    def has_context(self) -> bool:
        return bool(self.private or self.inventory.edits or self.inventory.fingerprints)

    def sieve(self, head: str, is_on_disk: Callable[[Change], bool] = lambda change: False) -> Sieve:
        git = self.git if self.exists else self._main
        return Sieve(git, self.path, self.inventory, self.private, self._base(head), is_on_disk)

    def _sift(self, tree: str, head: str) -> tuple[str, dict[str, str]]:
        """Take the context out of a tree that was made on `head`."""
        if not self.has_context:
            return tree, {}
        if tree not in self._sifted:
            changes = self._main.changes(self._base(head), tree)
            elsewhere = set(self._main.changed_paths(tree, self.scan.tree)) if changes and self.exists else None
            sieve = self.sieve(head, lambda change: elsewhere is not None and change.path not in elsewhere)
            parts = {change: sieve.own_part(change) for change in changes}
            entries = {change.path: part.entry for change, part in parts.items() if part.entry != change.new}
            why = {change.path: part.why_withheld for change, part in parts.items() if part.why_withheld}
            self._sifted[tree] = self._main.tree_with(tree, entries), why
        return self._sifted[tree]

    def _without_context(self, commit: str) -> str:
        """For a commit of the worker's own that is to count as its result."""
        if self.has_context and (own := self._sift(tree := self._main.tree_of(commit), commit)[0]) != tree:
            return self._main.commit(own, [commit], for_uncommitted_work(self._worker))
        return commit

    @lazy
    def tip(self) -> str | None:
        return self._main.tip(self._worker.branch) if self._record.claimed else None

    def commit(self, tree: str | None = None) -> str:
        """A commit of the work, on top of all that the worker committed. No ref moves."""
        head, tip = self.scan.head, self.tip
        tree = self._sift(tree or self.changed_tree, head)[0]
        parents = [head, *files.read(f"{worktrees.git_folder(self.path)}/MERGE_HEAD").split()]
        message = for_uncommitted_work(self._worker)
        own = head if parents == [head] and self.scan.head_tree == tree else self.git.commit(tree, parents, message)
        if tip is None or self.git.is_ancestor(tip, head):
            return own
        # It has left its branch, whose commits are its work too.
        merged = self.git.merge(tip, own) if self.git.answer("merge-base", tip, own) else None
        if merged and merged.tree == self.git.tree_of(tip) and self.git.is_ancestor(head, tip):
            return self._without_context(tip)
        both = self._sift(merged.tree, head)[0] if merged and not merged.conflicts else tree
        return self.git.commit(both, [tip, own], message)

    def current(self) -> str | None:
        """A commit of the work as it stands, whether or not the worktree is still there."""
        record = self._record
        if not self.exists:
            left = self._left_behind()
            return self._without_context(left) if left and left != record.result else record.result
        if record.phase == "started" and record.stage in ("setup", "verify"):
            return self.commit(record.means or self.scan.head_tree)
        return self.commit()

    def _left_behind(self) -> str | None:
        """With the folder gone, git may still know of commits that the worker made off its branch."""
        git, tip = self._main, self.tip
        head = worktree_git.detached_head(self._store.repository, self.path) if self._record.ready else None
        if head is None or (tip and git.is_ancestor(head, tip)):
            return tip
        if tip is None or git.is_ancestor(tip, head):
            return head
        return git.commit(self._sift(git.tree_of(head), head)[0], [tip, head], for_uncommitted_work(self._worker))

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
        if worktree_git.autostash(worktrees.own_git_folder(self.path)):
            raise OrchestrateError(
                f"{self._worker.slug} is in the middle of a rebase or merge that has put edits aside"
            )
        if sides and self.commit() == sides[0]:
            raise OrchestrateError(f"{self._worker.slug} abandoned the merge")

    def record_result(self, tree: str | None = None) -> str:
        """Commit the work on the worker's branch."""
        commit, branch = self.commit(tree), self._worker.branch
        git = Git(self.path)
        orders = "" if commit in (self._start, self._record.result) else protection(self._store, commit)
        if commit != self.tip:
            publish(self._store, commit)
            orders += f"update refs/heads/{branch} {commit} {self.tip or '0' * len(commit)}\n"
        if orders:
            git("update-ref", "-m", "orchestrate: result", "--stdin", stdin=orders)
        own = self._sift(tree or self.changed_tree, self.scan.head)[0]
        if (self.scan.edited or commit != self.scan.head) and not self.git.changes(own, commit):
            git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            git.attempt("reset", "--quiet")  # a locked index only leaves `git status` out of date
        return commit

    def with_result(self, record: Record, tree: str | None = None) -> Record:
        result = self.record_result(tree)
        taken_in = own_change.taken_in(self._main, self._store.run(), self._worker, self._record, result)
        return replace(record, result=result, taken_in=taken_in)

    def with_work_marked(self) -> Record:
        """Before setup or verify: whatever changes from here on is not work."""
        self.inventory.note_made(self.scan, self.private_seeds)
        self.inventory.save(self._folder)
        return self.with_trees(self.scan.tree, self.changed_tree)

    def with_seeds_marked(self, after_hook: bool) -> Record:
        """The seeds are context, and so is what a post-checkout hook has left."""
        seeded, inventory = self._record.seeded, self.inventory
        scan = scanning.scan(self.git, self._start, self.private, None if after_hook else seeded)
        inventory.note_private_seeds(scan, self.private_seeds)
        if after_hook:
            inventory.note_untracked(scan, self.private_seeds)
            inventory.note_reproducible(scan, self.private_seeds)
        # A tree that is rebuilt from its branch keeps its marks: that branch may hold committed seeds.
        if self._record.seen:
            inventory.save(self._folder)
            return self._record
        inventory.note_changes(self.git, scan, self.git.changes(self._means, scan.tree), seeded)
        return self._with_context(scan, scan.tree)

    def with_context_marked(self, just_ended: bool = True) -> Record:
        """After setup or verify: whatever has changed is context. If it ended long ago, others may have written."""
        record, inventory, scan = self._record, self.inventory, self.scan
        seen = self._seen if record.unmarked_at and self._seen else scan.tree
        if not record.unverified:
            inventory.note_private_seeds(scan, self.private_seeds)
            inventory.note_untracked(scan, self.private_seeds)
            inventory.note_changes(self.git, scan, self.git.changes(record.seen or self._means, seen), seeded=())
        if just_ended:
            inventory.note_reproducible(scan, self.private_seeds)
        inventory.made = None
        return self._with_context(scan, seen)

    def _with_context(self, scan: Scan, seen: str) -> Record:
        record, means = self._record, self._means
        self.inventory.save(self._folder)
        untracked = {change.path: change.new for change in self.git.changes(means, seen) if change.kind == "A"}
        private = {*self.inventory.private}.intersection([*untracked, *scan.withheld])
        drafts = {path: entry for path, entry in untracked.items() if path not in private}
        hiding.hide(self.git, self._folder, drafts, {*self.private_seeds, *private, *self.inventory.caches})
        pair = [means, seen]
        context = record.context if means == seen or pair in record.context else [*record.context, pair]
        return replace(self.with_trees(seen, means), context=context, unmarked_at=None)

    def with_trees(self, seen: str, means: str) -> Record:
        if {seen, means} - {self._record.seen, self._means}:
            adopt(self._store, self._start, seen, means)
        return replace(self._record, seen=seen, means=means)

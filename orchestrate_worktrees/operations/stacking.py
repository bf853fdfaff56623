"""Replay workers' changes on a commit, one after another, without touching any checkout or ref."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.record import Landing
from orchestrate_worktrees.operations import combining, landing_messages, replaying
from orchestrate_worktrees.operations.candidates import Candidate, Verdict
from orchestrate_worktrees.operations.committing import Committer, Objection
from orchestrate_worktrees.operations.own_change import OwnChange
from orchestrate_worktrees.operations.replaying import OwnCommit, Step
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Stack:
    """The commits so far. Each worker adds a stack on top of the one `below`."""

    head: str
    tree: str  # as it would be without hooks. Changes are replayed on this, so that a formatter makes no conflicts.
    landed: Sequence[Worker] = ()
    landings: Mapping[str, Landing] = field(default_factory=dict)
    below: "Stack | None" = None
    steps: Sequence[Step] = ()


class Stacker:
    """Without a committer it only says what would land."""

    def __init__(self, store: Store, git: Git, committer: Committer | None, squash: bool) -> None:
        self._store, self._git, self._committer, self._squash = store, git, committer, squash

    def add(self, below: Stack, candidate: Candidate) -> tuple[Stack, Verdict]:
        """Raises Objection."""
        git, change, slug = self._git, candidate.change, candidate.worker.slug
        assert change
        (tree, conflicts, _), resolution = replaying.whole(self._store, git, change, below.tree)
        if conflicts:
            return below, Verdict(slug, "conflict", f"it conflicts in {listed(conflicts)}", conflicts)
        if tree == below.tree:
            why = f"{resolution[0]} has kept the target's version" if resolution else "the target has all its changes"
            return below, Verdict(slug, "already landed", why)
        commits = replaying.own_commits(self._store.run(), git, change)
        steps, why_squashed = self._steps(change, commits, None if resolution else below.tree, tree)
        try:
            stack = self._commit(below, candidate, steps)
        except _EarlyObjection:
            steps = [replaying.as_one(commits, tree)]
            stack, why_squashed = self._commit(below, candidate, steps), "because a hook refuses one of its commits"
        own, landed = git.changed_paths(change.base, change.commit), git.changed_paths(below.head, stack.head)
        if not landed:
            return below, Verdict(slug, "left out", "the hooks take back all of its changes")
        is_partial = not set(own if resolution else git.changed_paths(below.tree, tree)) <= set(landed)
        rewritten = {each.path: [each.old, each.new] for each in git.changes(tree, stack.head) if each.kind == "M"}
        is_folded = bool(why_squashed or resolution) or not all(each.message or each.is_ours for each in commits)
        landings = {
            name: Landing(result, stack.head, is_folded, below.head, rewritten, is_partial)
            for name, result in filter(None, [(slug, change.commit), resolution])
        }
        how = f"one commit, {why_squashed}" if why_squashed else counted(len(steps), "commit")
        how += f", as {resolution[0]} resolved it" if resolution else ""
        verdict = Verdict(slug, "squashed" if why_squashed else "landed", how, own)
        return replace(stack, landings={**below.landings, **landings}), verdict

    def amend(self, stack: Stack, candidate: Candidate, entries: Mapping[str, str]) -> Stack:
        """Put these files into the last commit. Raises Objection."""
        assert stack.below
        last = stack.steps[-1]._replace(tree=self._git.tree_with(stack.tree, entries))
        amended = self._commit(stack.below, candidate, [*stack.steps[:-1], last])
        moved = {name: each for name, each in stack.landings.items() if name not in stack.below.landings}
        landings = {name: replace(each, commit=amended.head) for name, each in moved.items()}
        return replace(amended, landings={**stack.landings, **landings})

    def _steps(
        self, change: OwnChange, commits: list[OwnCommit], onto: str | None, tree: str
    ) -> tuple[list[Step], str | None]:
        """The commits to make, and why they are squashed, if they are. With no `onto`, they cannot be replayed."""
        git = self._git
        one, has_own = replaying.as_one(commits, tree), any(commit.message for commit in commits)
        if self._squash:
            return [one], "as asked"
        if has_own and (path := replaying.context_in(self._store, git, change, commits)):
            return [one], f"because its commits hold context in {path}"
        if onto and (steps := replaying.one_by_one(git, commits, onto, tree)):
            return steps, None
        return [one], "because its commits cannot be replayed" if has_own and len(commits) > 1 else None

    def _commit(self, below: Stack, candidate: Candidate, steps: Sequence[Step]) -> Stack:
        git, head, tree, landed = self._git, below.head, below.tree, [*below.landed, candidate.worker]
        for step in steps:
            entries = {change.path: change.new for change in git.changes(tree, step.tree)}
            # Where it meets a hook's rewrite, the file is staged as the worker has it, for the hook to rewrite again.
            before, merged = git.tree_of(head), combining.apply(git, tree, step.tree, head, {})
            whole_files = {path: entry for path, entry in entries.items() if path in merged.conflicts}
            is_placeable = whole_files.keys() == set(merged.conflicts)
            staged = git.tree_with(merged.tree, whole_files) if is_placeable else git.tree_with(before, entries)
            message = landing_messages.choose(self._store, candidate, step.message, list(entries))
            try:
                made = self._make(head, Step(staged, message, step.author), landed, steps[-1].tree)
            except Objection as objection:
                raise objection if step is steps[-1] else _EarlyObjection(objection.who, objection.output) from None
            head, tree = head if git.tree_of(made) == before else made, step.tree  # a hook may take it all back
        return Stack(head, tree, landed, below.landings, below, steps)

    def _make(self, parent: str, step: Step, landed: Sequence[Worker], whole: str) -> str:
        if self._committer:
            return self._committer.commit(parent, step, landed, whole)
        return self._git.commit(step.tree, [parent], "dry run")


class _EarlyObjection(Objection):
    """To a commit before the worker's last, which may have put right what the hook refuses."""

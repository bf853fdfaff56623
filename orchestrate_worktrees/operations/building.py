"""Build the commits that are to land, leaving out each worker that conflicts, or that a hook or verify refuses."""

import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.operations import checking, coordination, replaying
from orchestrate_worktrees.operations.candidates import IN_TARGET, LANDS, Candidate, Verdict
from orchestrate_worktrees.operations.checking import Checked
from orchestrate_worktrees.operations.committing import Committer, Objection
from orchestrate_worktrees.operations.regenerated import MAX_RERUNS
from orchestrate_worktrees.operations.stacking import Stack, Stacker
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.store import Store

_HAS_EDITS_IN = (*LANDS, "already landed")
_AFTER_A_HOOK = (
    "Your work did not land, because {who} refused it. Put that right. If it is about a commit message, reword any "
    "commits that you made, and give a Commit Message section in your handoff. It printed:\n\n{output}\n"
)


@dataclass
class Built:
    stack: Stack
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    conflicts_with: dict[str, str] = field(default_factory=dict)  # for each worker that conflicts, the commit
    also_seen: Sequence[str] = ()  # the files that verify saw otherwise than they land


@dataclass
class Builder:
    store: Store
    git: Git
    branch: str
    onto: str
    candidates: Sequence[Candidate]
    squash: bool
    verify: str | None  # in place of the plan's
    hold: Callable[[Candidate, Collection[str]], Candidate]  # as `candidates.held_back`
    progress: Callable[[str], None]
    _checked: dict[tuple[str, str], Checked] = field(default_factory=dict)

    def build(self, committer: Committer | None) -> Built:
        """Without a committer, only say what would land."""
        verdicts = {each.worker.slug: each.verdict for each in self.candidates}
        expected = [slug for slug, verdict in verdicts.items() if not verdict or verdict.outcome in _HAS_EDITS_IN]
        return self._build(committer, [self.hold(each, expected) for each in self.candidates])

    def _build(self, committer: Committer | None, candidates: list[Candidate]) -> Built:
        """If the answer to a review turns out not to land, build again without the work that was reviewed."""
        stacker = Stacker(self.store, self.git, committer, self.squash)
        built = self._stack_verified(stacker, committer, candidates) if committer else self._stack(stacker, candidates)
        landed = [slug for slug, verdict in built.verdicts.items() if verdict.outcome in _HAS_EDITS_IN]
        if (held := [self.hold(each, landed) for each in candidates]) == candidates:
            return built
        again = self._build(committer, held)
        for slug, verdict in built.verdicts.items():
            if verdict.outcome not in IN_TARGET and again.verdicts[slug].outcome == "left out":
                again.verdicts[slug] = verdict  # the first reason is the one to act on
        return replace(again, conflicts_with=built.conflicts_with | again.conflicts_with)

    def _stack_verified(self, stacker: Stacker, committer: Committer, candidates: Sequence[Candidate]) -> Built:
        """Usually all of it passes together. Only if not is each worker verified in turn."""
        failure_of = partial(self._verify, stacker, committer)
        built = self._stack(stacker, candidates)
        if (together := built.stack.landed) and failure_of(built) is not None:
            built = self._stack(stacker, candidates, failure_of)
            committer.close()
            checks = checking.checks_for(self.store.run(), together, self.verify)
            if not built.stack.landed and checking.run_all(self.store, checks, self.onto).failure:
                self.progress(f"verify also fails on {self.branch} without any of this work; --verify replaces it.")
        return built

    def _stack(
        self, stacker: Stacker, candidates: Sequence[Candidate], failure_of: Callable[[Built], str | None] | None = None
    ) -> Built:
        built = Built(Stack(self.onto, replaying.before_hooks(self.store, self.git, self.onto)))
        for candidate in candidates:
            slug, below = candidate.worker.slug, built.stack
            try:
                verdict = self._refusal(candidate, built)
                built.stack, verdict = (below, verdict) if verdict else stacker.add(below, candidate)
            except Objection as objection:
                verdict = self._hand_back(candidate, objection)
            built.verdicts[slug] = replace(verdict, reason=". ".join((verdict.reason, *candidate.caveats)))
            built.conflicts_with |= {slug: below.head} if verdict.outcome == "conflict" else {}
            if failure_of and built.stack is not below and (output := failure_of(built)) is not None:
                built.stack, reason = below, ". ".join(("verify fails once it is added", *candidate.caveats))
                built.verdicts[slug] = Verdict(slug, "failed verify", reason, output=output)
        return built

    def _refusal(self, candidate: Candidate, built: Built) -> Verdict | None:
        worker, verdict = candidate.worker, candidate.verdict
        if verdict and verdict.outcome != "no changes":
            return verdict
        if missing := [slug for slug in worker.depends_on if built.verdicts[slug].outcome not in IN_TARGET]:
            return Verdict(worker.slug, "left out", f"it depends on {listed(missing)}, which did not land")
        ancestors = self.store.run().ancestors[worker.slug] if candidate.change else set()
        if upstream := [c.worker.slug for c in self.candidates if c.is_only_upstream and c.worker.slug in ancestors]:
            return Verdict(worker.slug, "left out", f"{self.branch} lacks {listed(upstream)} until you pull it")
        return verdict

    def _hand_back(self, candidate: Candidate, objection: Objection) -> Verdict:
        worker = candidate.worker
        coordination.make_folder(self.store, self.store.run(), worker)
        path = f"{worker.folder}/refused.md"
        files.write(path, _AFTER_A_HOOK.format(who=objection.who, output=objection.output))
        retry = shlex.join(["orchestrate", "retry", worker.slug, "-s", self.store.name, "-m", f"Read {path}"])
        reason = f"{objection.who} refuses it; `{retry}` hands it back"
        return Verdict(worker.slug, "left out", reason, output=objection.output)

    def _verify(self, stacker: Stacker, committer: Committer, built: Built) -> str | None:
        """Return the output if it fails. What verify regenerates goes into the last commit, which is verified again."""
        last = next(each for each in self.candidates if each.worker == built.stack.landed[-1])
        joined: dict[str, str] = {}
        for _ in range(MAX_RERUNS + 1):
            committer.close()
            failure, regenerated, also_seen = self._check(built.stack)
            if failure is not None:
                return failure
            if not (entries := {each.path: each.new for each in regenerated if not self._is_context(built, each)}):
                verdict, note = built.verdicts[last.worker.slug], f". verify changed {listed(joined)}" if joined else ""
                built.verdicts[last.worker.slug] = replace(verdict, reason=verdict.reason + note)
                built.also_seen = also_seen
                return None
            joined |= entries
            try:
                built.stack = stacker.amend(built.stack, last, entries)
            except Objection as objection:
                return f"verify changes {listed(entries)}, which {objection.who} then refuses:\n{objection.output}"
        return f"verify changes {listed(joined)} each time that it runs."

    def _check(self, stack: Stack) -> Checked:
        checks = checking.checks_for(self.store.run(), stack.landed, self.verify)
        if (key := (self.git.tree_of(stack.head), repr(checks))) not in self._checked:
            if checks:
                self.progress(f"Verifying {self.branch} with {listed(worker.slug for worker in stack.landed)}…")
            self._checked[key] = checking.run_all(self.store, checks, stack.head)
        return self._checked[key]

    def _is_context(self, built: Built, change: Change) -> bool:
        """A generator may have copied a secret into it."""
        spaces = (Workspace(self.store, each, self.store.record(each.slug), self.git) for each in built.stack.landed)
        sieves = (space.sieve(str(space.current())) for space in spaces if space.has_context)
        return any(sieve.own_part(change).why_withheld for sieve in sieves)

"""Make the commits that land as the user's own `git commit` would: with their identity, signature and hooks."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from orchestrate_worktrees.core.lazy import lazy
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.paths import is_under
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import merge_worktree
from orchestrate_worktrees.operations.merge_worktree import MergeWorktree
from orchestrate_worktrees.operations.objects import publish, repository_git
from orchestrate_worktrees.operations.replaying import Step
from orchestrate_worktrees.system import commit_hooks, files, hiding
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

_AUTHOR = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_REFUSED_BY_HOOK = 1  # git's exit code; a failure of its own, as in signing, is 128
_TRIES = 3


class Objection(Exception):
    """A hook, or the setup that it needs, has refused a commit."""

    def __init__(self, who: str, output: str) -> None:
        self.who, self.output = who, output


class Committer:
    """The settings and hooks are those of `checkout`, which has the target, or else those of the session's own."""

    def __init__(self, store: Store, git: Git, checkout: Path | None, target: str, with_hooks: bool) -> None:
        self._store, self._users = store, Git(checkout) if checkout else repository_git(store)
        self._git = git.at(self._users.folder)
        # Hooks ask for the branch, and some read a ticket's number from it.
        self._branch = f"orchestrator-{store.name}/{target}"
        self._has_post_commit = with_hooks and checkout is not None
        self._with_hooks = with_hooks and commit_hooks.may_exist(store.repository, self._users)
        self._made: dict[tuple[str, Step], str] = {}  # so that nobody is asked to sign the same commit twice
        self._open = ExitStack()
        self._worktree: MergeWorktree | None = None
        self._set_up_for = ""
        self._settings: list[str] = []
        self._context: list[str] = []

    def commit(self, parent: str, step: Step, landing: Sequence[Worker], whole: str) -> str:
        """`whole` is the tree with all the work of the last of `landing`, whose dependencies its hooks may need."""
        if (parent, step) not in self._made:
            try:
                made = (
                    self._through_hooks(parent, step, landing, whole) if self._with_hooks else self._plain(parent, step)
                )
            except Objection:
                self.close()  # what the hook has left there is not the next worker's
                raise
            self._made[parent, step] = made
        return self._made[parent, step]

    def after_landing(self) -> None:
        if self._has_post_commit:
            self._users.with_hooks().attempt("hook", "run", "--ignore-missing", "post-commit")

    def close(self) -> None:
        self._open.close()
        self._worktree = None

    @lazy
    def _signing(self) -> list[str]:
        return ["-S"] if self._users.answer("config", "--type=bool", "commit.gpgSign") == "true" else []

    def _plain(self, parent: str, step: Step) -> str:
        git = self._git.with_env(**dict(zip(_AUTHOR, step.author, strict=False))).with_terminal()
        code, made, error = git.attempt(
            "commit-tree", *self._signing, step.tree, "-p", parent, stdin=f"{step.message}\n"
        )
        if code:
            raise _failure(error)
        return made.strip()

    def _through_hooks(self, parent: str, step: Step, landing: Sequence[Worker], whole: str) -> str:
        """One setup serves all workers, until a hook objects: this one may have changed the dependencies."""
        if self._worktree:
            try:
                return self._git_commit(self._worktree, parent, step)
            except Objection:
                if self._set_up_for == whole or not self._equipment(landing).setup:
                    raise
        return self._git_commit(self._set_up(landing, self._git.commit(whole, [parent], "setup"), whole), parent, step)

    def _equipment(self, landing: Sequence[Worker]) -> Worker:
        run = self._store.run()
        return merge_worktree.equipped_for(run, run.defaults, landing)

    def _set_up(self, landing: Sequence[Worker], commit: str, tree: str) -> MergeWorktree:
        self.close()
        worktree = self._open.enter_context(
            merge_worktree.opened(self._store, self._equipment(landing), commit, self._branch)
        )
        if failure := worktree.failure_of(worktree.worker.setup):
            raise Objection("setup", failure)
        hooks = commit_hooks.equip(self._store.repository, self._users, worktree.git.folder)
        hooks = commit_hooks.without_post_commit(hooks, self._store.folder / "check.hooks")
        # Seeds and what setup made stay out of a hook's `git add -A`.
        self._context = [path.rstrip("/") for code, path in worktree.git.status("-unormal") if code == "??"]
        excludes = self._store.folder / "check.excludes"
        files.write(excludes, hiding.excludes_with(self._users, self._context))
        self._settings = [
            *commit_hooks.settings(self._users),
            f"core.hooksPath={hooks}",
            f"core.excludesFile={excludes}",
        ]
        self._worktree, self._set_up_for = worktree, tree
        return worktree

    def _git_commit(self, worktree: MergeWorktree, parent: str, step: Step) -> str:
        git = worktree.git
        publish(self._store, self._git.commit(step.tree, [parent], "staged"))
        git("update-ref", f"refs/heads/{self._branch}", parent)
        git("read-tree", "--reset", "-u", step.tree)
        files.write(message := self._store.folder / "check.message", f"{step.message}\n")
        author = (f"{name}={value}" for name, value in zip(_AUTHOR, step.author, strict=False))
        settings = (word for setting in self._settings for word in ("-c", setting))
        quietly = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty")
        command = shlex.join(["env", *author, "git", *settings, *quietly, "--file", str(message)])
        tried = [step.tree]
        for _ in range(_TRIES):
            if (code := worktree.run(command, may_prompt=True)) == 0:
                return self._without_context(git("rev-parse", "HEAD"), step)
            if code not in (_REFUSED_BY_HOOK, None):
                raise _failure(worktree.output)
            # Many hooks fix files and then refuse, for the user to stage the fixes and commit again.
            fixed = git("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all")
            git("update-index", "--remove", "-z", "--stdin", stdin=fixed)
            if (staged := git("write-tree")) in tried:
                break
            tried.append(staged)
        raise Objection("a commit hook", worktree.output if code else f"{worktree.output}\nIt timed out.")

    def _without_context(self, commit: str, step: Step) -> str:
        added = (change.path for change in self._git.changes(step.tree, commit) if change.kind == "A")
        if leaked := [path for path in added if is_under(path, self._context)]:
            raise Objection("a commit hook", f"A hook added {listed(leaked)} to the commit, which is context.")
        return commit


def _failure(output: str) -> OrchestrateError:
    return OrchestrateError(
        f"git could not make a commit, so nothing landed: {output}",
        "see that your own `git commit` works, with your identity and signing key; then merge again",
    )

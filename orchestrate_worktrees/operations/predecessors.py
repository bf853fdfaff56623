"""Combine the results that a dependent starts from."""

from collections.abc import Collection, Mapping

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining, own_change, replaying
from orchestrate_worktrees.operations.objects import publish, session_git
from orchestrate_worktrees.system.store import Store


class Conflicting(OrchestrateError):
    """The result of `slug` does not go on top of `onto`, which holds those before it."""

    def __init__(self, message: str, slug: str, onto: str, files: list[str]) -> None:
        super().__init__(message)
        self.slug, self.onto, self.files = slug, onto, files


def start_of(store: Store, run: Run, worker: Worker) -> str:
    def results_of(slugs: Collection[str]) -> dict[str, str]:
        return {w.slug: result for w in run.in_order if w.slug in slugs and (result := store.record(w.slug).result)}

    try:
        return combine(store, run, results_of(worker.depends_on))
    except Conflicting:
        # One worker's change at a time, in the order in which they land: a resolution is for just that.
        return combine(store, run, results_of(run.ancestors[worker.slug]))


def combine(store: Store, run: Run, results: Mapping[str, str]) -> str:
    git, merged, names = session_git(store), None, list[str]()
    for slug, result in results.items():
        if merged is None or git.is_ancestor(merged, result):
            merged = result
        elif not git.is_ancestor(result, merged):
            record = store.record(slug)
            tree, files, _ = combining.merge(git, merged, result, combining.seed_entries(git, record))
            if files and slug in run.by_slug and run.ancestors[slug] <= set(names):
                change = own_change.of(store, git, run.by_slug[slug], record, result)
                tree, files, _ = replaying.whole(store, git, change, merged).merge
            if files:
                rivals = [name for name in names if combining.merge(git, results[name], result, {}).conflicts] or names
                message = f"the results of {listed(rivals)} and {slug} conflict in {listed(files)}"
                raise Conflicting(message, slug, merged, files)
            merged = git.commit(tree, [merged, result], f"Merge the work of {listed(names)} and {slug}")
            publish(store, merged)
        names.append(slug)
    return merged or run.base

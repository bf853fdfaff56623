"""Give a worker its worktree: the start commit checked out, and its seeds on top."""

from dataclasses import replace
from pathlib import Path

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.work import Workspace, publish, repository_git
from orchestrate_worktrees.system import seeds, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


def foreign_branch(worker: Worker) -> OrchestrateError:
    return OrchestrateError(
        f"the branch {worker.branch} exists, and this session did not create it",
        "rename or delete it, or choose another sessionName",
    )


def ensure_worktree(store: Store, run: Run, worker: Worker, record: Record, git: Git) -> Record:
    """Each step is safe to repeat. A worktree that may hold work is never rebuilt."""
    inputs = {slug: result for slug in worker.depends_on if (result := store.record(slug).result)}
    path = Path(worker.worktree)
    if record.ready and not worktrees.is_vacant(path):
        if not worktrees.is_worktree(store.repository, path):
            raise worktrees.foreign_folder(path)
    else:
        record = _build(store, run, worker, record, git, inputs)
    if record.inputs != list(inputs.values()):
        record = _catch_up(store, run, worker, record, git, inputs)
    return record


def _build(store: Store, run: Run, worker: Worker, record: Record, git: Git, inputs: dict[str, str]) -> Record:
    path, tip = Path(worker.worktree), git.resolve(f"refs/heads/{worker.branch}")
    if record.claimed:
        record = store.save_record(worker.slug, replace(record, ready=False))
        worktrees.remove(store.repository, path)
    elif tip:
        raise foreign_branch(worker)
    elif not worktrees.is_vacant(path):
        raise worktrees.foreign_folder(path)
    if tip is None:
        start = _combine(git, run.base, inputs)
        record = replace(record, claimed=True, start=start, inputs=list(inputs.values()), seen=None, means=None)
        store.save_record(worker.slug, record)
        worktrees.register(store.repository, git, path, "--no-track", "-b", worker.branch, start)
        tip = start
    else:
        worktrees.register(store.repository, git, path, worker.branch)
    worktrees.populate(store.repository, git.at(path), tip)
    record = _seed(store, run, worker, replace(record, set_up=False, work_done=False), tip)
    return store.save_record(worker.slug, replace(record, ready=True))


def _combine(git: Git, base: str, inputs: dict[str, str]) -> str:
    """Merge the predecessors' results."""
    merged, names = None, list[str]()
    for slug, result in inputs.items():
        if merged is None or git.is_ancestor(merged, result):
            merged = result
        elif not git.is_ancestor(result, merged):
            tree, conflicts = git.merge(merged, result)
            if conflicts:
                rivals = [name for name in names if git.merge(inputs[name], result).conflicts] or names
                raise OrchestrateError(f"the results of {listed(rivals)} and {slug} conflict in {listed(conflicts)}")
            merged = git.commit(tree, [merged, result], f"Merge the work of {listed(names)} and {slug}")
        names.append(slug)
    return merged or base


def _seed(store: Store, run: Run, worker: Worker, record: Record, head: str) -> Record:
    if worker.seed_paths:
        newer = repository_git(store).changed_paths(run.base, head)
        seeds.plant(store, run, worker.seed_paths, Path(worker.worktree), newer)
    record = replace(record, seeded=worker.seed_paths, seeded_at=file_clock(store, worker))
    # A tree that is rebuilt from its branch keeps its marks: that branch may hold committed seeds.
    if worker.seed_paths and record.seen is None:
        return Workspace(store, worker, record).with_context_marked(only=worker.seed_paths)
    return record


def file_clock(store: Store, worker: Worker) -> float:
    """The time that a file written now would carry, which lags behind the real clock."""
    marker = store.worker_folder(worker.slug) / "clock"
    marker.touch()
    return marker.stat().st_ctime


def _catch_up(store: Store, run: Run, worker: Worker, record: Record, git: Git, inputs: dict[str, str]) -> Record:
    """Its predecessors ran again since it started: merge their new results under its own work."""
    space, start = Workspace(store, worker, record), _combine(git, run.base, inputs)
    own = space.commit(space.message)
    publish(store, own)
    head = _combine(git, run.base, {worker.slug: own, "its predecessors": start})
    means = git.tree_of(head)
    updates = {change.path: change.new for change in space.git.changes(space.tree, means)}
    seen = space.git.tree_with(space.scan.tree, updates)
    # The work is on the branch before any file changes, and only the paths that the merge changed are written.
    space.record_result()
    with space.git.index_of(space.scan.tree) as index:
        index.attempt("update-index", "-q", "--refresh")
        index("read-tree", "-m", "-u", space.scan.tree, seen)
    local = git.at(space.path)
    local("update-ref", "-m", "orchestrate: catch up", f"refs/heads/{worker.branch}", head)
    local("symbolic-ref", "HEAD", f"refs/heads/{worker.branch}")
    local("reset", "--quiet")
    record = replace(record, start=start, inputs=list(inputs.values()), seen=seen, means=means, work_done=False)
    return store.save_record(worker.slug, record)

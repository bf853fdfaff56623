"""Give a worker its worktree: the start commit checked out, and its seeds on top."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core.commit_messages import for_uncommitted_work
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import combining, landed, own_change, predecessors, saving
from orchestrate_worktrees.operations.objects import adopt, protect, publish, repository_git, session_git
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import copying, files, nested, seeds, spares, worktrees
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.inflating import Inflation
from orchestrate_worktrees.system.inventory import Inventory
from orchestrate_worktrees.system.programs import CORES
from orchestrate_worktrees.system.store import Store

_writing = threading.Semaphore(CORES)  # more checkouts than cores would only delay the first worker


class Batch(NamedTuple):
    """What the workers that start together have in common."""

    size: int
    rules: Rules
    inflation: Inflation
    # The checkouts need not wait for these.
    checkout_state: Callable[[], dict[str, str]]
    session_open: Callable[[], object]  # returns once the tmux session is there


def foreign_branch(worker: Worker) -> OrchestrateError:
    return OrchestrateError(
        f"the branch {worker.branch} exists, and this session did not create it",
        "rename or delete it, or choose another sessionName",
    )


def ensure_worktree(store: Store, run: Run, worker: Worker, record: Record, git: Git, batch: Batch) -> Record:
    """Each step is safe to repeat. A worktree that may hold work is never rebuilt."""
    inputs = {slug: result for slug in worker.depends_on if (result := store.record(slug).result)}
    path = Path(worker.worktree)
    if is_new := not record.ready or copying.is_vacant(path):
        record = _build(store, run, worker, record, git, inputs, batch)
    elif not worktrees.is_worktree(store.repository, path):
        raise worktrees.foreign_folder(path)
    if not record.furnished:
        record = _furnish(store, run, worker, record, git.at(path), batch.rules, is_new)
    if record.unmarked_at:
        record = store.save_record(worker.slug, Workspace(store, worker, record).with_context_marked(just_ended=False))
    if record.unverified:
        record = undo_verify(store, worker, record)
    if record.inputs != list(inputs.values()):
        record = _catch_up(store, run, worker, record, git, inputs)
    return record


def _build(
    store: Store, run: Run, worker: Worker, record: Record, git: Git, inputs: dict[str, str], batch: Batch
) -> Record:
    path, tip = Path(worker.worktree), git.tip(worker.branch)
    if record.claimed:
        if finding := next(nested.unsaved_modules(store.repository, path), None):
            raise OrchestrateError(f"its worktree must be made anew, but {finding}")
        if record.ready and (left := Workspace(store, worker, record).current()) and left != tip:
            publish(store, left)
            git("update-ref", f"refs/heads/{worker.branch}", tip := left)
        if record.ready:
            saving.save_what_git_holds(store, worker, record)
        record = store.save_record(worker.slug, replace(record, ready=False))
        worktrees.remove(store.repository, path)
    elif tip:
        raise foreign_branch(worker)
    elif not copying.is_vacant(path):
        raise worktrees.foreign_folder(path)
    if tip is None:
        start = worker.resolves[0] if worker.resolves else predecessors.start_of(store, run, worker)
        record = replace(
            record,
            claimed=True,
            start=start,
            inputs=list(inputs.values()),
            seen=None,
            means=None,
            unverified=None,
            context=[],
        )
        if start != run.base:
            protect(store, start, *worker.resolves)
        store.save_record(worker.slug, record)
        worktrees.register(store.repository, git, batch.rules, path, "--no-track", "-b", worker.branch, start)
    else:
        worktrees.register(store.repository, git, batch.rules, path, worker.branch)
    head, folder = tip or record.start or run.base, store.worker_folder(worker.slug)
    replace(Inventory.load(folder) if tip else _inherited(store, worker), reproducible={}, made={}).save(folder)
    _write_files(store.spares / worker.slug, git.at(path), head, batch)
    record = replace(record, ready=True, furnished=False, set_up=False, work_done=False, saved_tip=None)
    return store.save_record(worker.slug, replace(record, seeded=worker.seed_paths, head=head, unmarked_at=None))


def _inherited(store: Store, worker: Worker) -> Inventory:
    """A predecessor's own commits may hold its credentials, and a rebase would bring those back."""
    earlier = (Inventory.load(store.worker_folder(slug)).fingerprints for slug in worker.depends_on)
    return Inventory(fingerprints=[each for fingerprints in earlier for each in fingerprints if each.credentials])


def _write_files(spare: Path, git: Git, head: str, batch: Batch) -> None:
    digest = (rules := batch.rules.now_in(git)).digest
    spares.adopt(spare, git, head, digest)
    with _writing:
        rules = rules.now_in(git)
        writer = git if rules.may_write_objects else batch.inflation.lent_to(git)
        worktrees.write_files(writer, rules, max(CORES // batch.size, 1))
    spares.remember(git.folder, head, digest)


def _furnish(store: Store, run: Run, worker: Worker, record: Record, git: Git, rules: Rules, is_new: bool) -> Record:
    assert record.head
    worktrees.finish_checkout(store.repository, git, rules, record.head)
    # In a worktree that has stood for a while, a person's edits could not be told from the hook's.
    after_hook = is_new and rules.now_in(git).may_have_hook("post-checkout")
    record = _seed(store, run, worker, record, record.head)
    if worker.seed_paths or after_hook:
        record = Workspace(store, worker, record).with_seeds_marked(after_hook)
    if worker.resolves and record.head == record.start:
        record = _hold_conflict(store, run, worker, record)
    return store.save_record(worker.slug, replace(record, furnished=True))


def _hold_conflict(store: Store, run: Run, worker: Worker, record: Record) -> Record:
    """Leave the worktree as `git merge` would, were the conflicting worker's own change all that it merged."""
    git, (tip, result), records = session_git(store), worker.resolves, store.records(run)
    stuck = next((other for other in run.workers if records[other.slug].result == result), None)
    if stuck is None:
        raise OrchestrateError("the work whose conflict it was to resolve has changed since")
    change = landed.rest(git, own_change.of(store, git, stuck, records[stuck.slug], result), tip)
    merged = combining.apply(git, change.base, result, tip, combining.seed_entries(git, change.record))
    publish(store, git.commit(merged.tree, [tip], "conflict"))
    local = Git(Path(worker.worktree))
    local("read-tree", "-m", "-u", tip, merged.tree)
    removals = (f"0 {'0' * len(tip)}\t{path}" for path in merged.conflicts)
    local("update-index", "-z", "--index-info", stdin="".join(f"{line}\0" for line in (*removals, *merged.stages)))
    folder = worktrees.own_git_folder(local.folder)
    files.write(f"{folder}/MERGE_HEAD", f"{result}\n")
    files.write(f"{folder}/MERGE_MSG", for_uncommitted_work(worker) + "\n")
    return replace(record, conflicts=merged.conflicts, seeded_at=file_clock(store, worker))


def _seed(store: Store, run: Run, worker: Worker, record: Record, head: str) -> Record:
    if worker.seed_paths:
        git = repository_git(store)
        unwanted = {path for commit in worker.resolves for path in git.changed_paths(run.base, commit)}
        newer = git.changes(run.base, head)
        taken_back = {path for slug in run.ancestors[worker.slug] for path in store.record(slug).unseeded}
        unwanted |= taken_back - {change.path for change in newer}
        seeds.plant(store, run, worker.seed_paths, Path(worker.worktree), newer, unwanted)
    return replace(record, seeded=worker.seed_paths, seeded_at=file_clock(store, worker))


def file_clock(store: Store, worker: Worker) -> float:
    """The time that a file written now would carry, which lags behind the real clock."""
    marker = store.worker_folder(worker.slug) / "clock"
    marker.touch()
    return marker.stat().st_ctime


def undo_verify(store: Store, worker: Worker, record: Record) -> Record:
    """Take back what the last verify wrote, or the next could pass on files that the result lacks."""
    assert record.unverified and record.seen
    space = Workspace(store, worker, record)
    edited_since = set(space.git.changed_paths(record.seen, space.scan.tree))
    written = {c.path: c.old for c in space.git.changes(record.unverified, record.seen) if c.path not in edited_since}
    for path in written:
        # In case a person wrote it while verify ran.
        if not copying.is_vacant(space.path / path):
            copying.copy_into(space.path, Path(worker.folder, f"left-by-verify-{record.attempt}"), path)
    if written:
        space.write(written)
    assert record.means
    record = space.with_trees(space.git.tree_with(record.seen, written), record.means)
    return store.save_record(worker.slug, replace(record, unverified=None))


def _catch_up(store: Store, run: Run, worker: Worker, record: Record, git: Git, inputs: dict[str, str]) -> Record:
    """Its predecessors ran again since it started: merge their new results under its own work."""
    space, start = Workspace(store, worker, record), predecessors.start_of(store, run, worker)
    own = space.commit()
    publish(store, own)
    head = predecessors.combine(store, run, {worker.slug: own, "its predecessors": start})
    protect(store, start)
    changes = space.git.changes(space.tree, head)
    updates = {change.path: change.new for change in changes}
    means = space.git.tree_with(space.changed_tree, updates)
    updates |= _with_context(space, changes, Path(worker.folder, f"replaced-before-attempt-{record.attempt + 1}"))
    # The work is on the branch before any file changes, and only the paths that the merge changed are written.
    space.record_result()
    seen = space.write(updates)
    local = git.at(space.path)
    local("update-ref", "-m", "orchestrate: catch up", f"refs/heads/{worker.branch}", head)
    local("symbolic-ref", "HEAD", f"refs/heads/{worker.branch}")
    local("reset", "--quiet")
    adopt(store, start, seen, means)
    record = replace(record, start=start, inputs=list(inputs.values()), seen=seen, means=means, work_done=False)
    return store.save_record(worker.slug, record)


def _with_context(space: Workspace, changes: list[Change], backup: Path) -> dict[str, str]:
    """Of the files that these changes would overwrite, some hold more than the work. Keep that, or else a copy."""
    beyond_work = {change.path: change for change in space.git.changes(space.tree, space.scan.tree)}
    entries = {}
    for change in changes:
        file = space.path / change.path
        if change.path in beyond_work and (merged := seeds.carried_over(space.git, change, file)) is not None:
            entries[change.path] = f"{change.new[:6]} {space.git.store(change.path, merged)}"
        elif not copying.is_vacant(file) and (change.path in beyond_work or change.kind == "A"):
            copying.copy_into(space.path, backup, change.path)
    return entries

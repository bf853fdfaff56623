"""Gather what a worker is told as an attempt starts."""

from functools import lru_cache
from pathlib import Path

from orchestrate_worktrees.core import brief, handoff
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.operations import coordination
from orchestrate_worktrees.operations.objects import repository_git
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import diffs, files
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store

MAX_DIFF_LENGTH = 5_000_000


def write(store: Store, run: Run, worker: Worker, record: Record) -> None:
    note = record.note
    coordination.make_folder(store, run, worker)
    if record.cause != "resume" and record.attempt and (shelved := coordination.shelve_handoff(worker, record.attempt)):
        note += f"\n\nThe handoff of the last attempt: `{shelved}`"
    earlier = [as_predecessor(store, other) for other in run.in_order if other.slug in run.ancestors[worker.slug]]
    so_far = _write_diff(store, run, worker, record) if worker.role or worker.depends_on else None
    briefing = brief.Briefing(earlier, note.strip(), so_far, _recent_subjects(repository_git(store).folder, run.base))
    coordination.write_brief(store, run, worker, "running", briefing)
    coordination.keep_copies(store, worker)


@lru_cache
def _recent_subjects(repository: Path, commit: str) -> list[str]:
    return Git(repository).log("%s", "--no-merges", "-n", "6", commit)


def _write_diff(store: Store, run: Run, worker: Worker, record: Record) -> list[str]:
    """Save the change so far where a worker without a shell can read it, and return its paths."""
    space = Workspace(store, worker, record)
    # A new tree holds what its record says, so it need not be scanned.
    now = space.scan.tree if record.launch else record.seen or record.head or run.base
    since = run.review_base or run.base
    patch = diffs.patch(space.git, since, now, "--find-renames")
    cut = "\n[cut here: the rest is in the worktree]\n" if len(patch) > MAX_DIFF_LENGTH else ""
    files.write(worker.diff_file, patch[:MAX_DIFF_LENGTH] + cut, files.PRIVATE)
    return space.git.changed_paths(since, now)


def as_predecessor(store: Store, worker: Worker) -> brief.Predecessor:
    record = store.record(worker.slug)
    changed = repository_git(store).changed_paths(record.start, record.result) if record.start and record.result else []
    return brief.Predecessor(worker, handoff.parse(store.handoff(worker)), changed)

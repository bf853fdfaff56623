"""What each worker has changed. Looking leaves no trace."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import own_change, policy
from orchestrate_worktrees.operations.own_change import OwnChange
from orchestrate_worktrees.operations.work import Workspace
from orchestrate_worktrees.system import diffs
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.store import Store


@dataclass(frozen=True)
class Work:
    """A worker's own changes: those from `start` to `commit`, which lives only as long as the git that made it."""

    worker: Worker
    record: Record
    start: str = ""
    commit: str = ""
    files: list[dict[str, Any]] = field(default_factory=list)
    uncommitted: int = 0  # how many of those files differ from its branch
    edited_since_result: bool = False
    worktree_gone: bool = False  # so only its commits could be read
    error: str | None = None
    left_out: list[str] = field(default_factory=list)  # only if asked for

    @property
    def change(self) -> OwnChange:
        return OwnChange(self.worker, self.record, self.start, self.commit)

    @cached_property
    def paths(self) -> set[str]:
        return {file["path"] for file in self.files}

    @property
    def summary(self) -> dict[str, Any]:
        return {"files": self.files, "uncommitted": self.uncommitted} | {
            key: sum(file[key] or 0 for file in self.files) for key in ("added", "deleted")
        }

    def patch(self, git: Git) -> str:
        return diffs.patch(git, self.start, self.commit)


def survey(store: Store, workers: Sequence[Worker], git: Git, with_left_out: bool = False) -> list[Work]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda worker: _look(store, worker, git, with_left_out), workers))


def _look(store: Store, worker: Worker, git: Git, with_left_out: bool, tries: int = 3) -> Work:
    record = store.record(worker.slug)
    try:
        space = Workspace(store, worker, record, git)
        commit = space.current()
        if not commit or not record.start:
            return Work(worker, record)
        start = own_change.base_of(git, store.run(), worker, record, commit)
        gone = record.ready and not space.exists
        edited = bool(record.result and git.changes(record.result, commit))
        uncommitted = git.changes(space.tip or commit, commit)
        # What setup or verify is writing just now has not been noted as theirs yet.
        is_settled = record.phase != "started" or record.stage == "work"
        left_out = policy.left_out(store, record, space) if with_left_out and is_settled else []
        files = diffs.count_lines(git, start, commit)
        return Work(worker, record, start, commit, files, len(uncommitted), edited, gone, left_out=left_out)
    except (OrchestrateError, OSError) as error:
        # A running worker can change a file in the very moment that git reads it.
        return (
            _look(store, worker, git, with_left_out, tries - 1) if tries > 1 else Work(worker, record, error=str(error))
        )

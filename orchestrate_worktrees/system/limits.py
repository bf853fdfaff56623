"""The limit that each harness last met. All sessions of a repository share these, and they outlast a reboot."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.limits import Limit, after_refusal
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import load_json, save_json


def _file(repository: Repository, harness: str) -> Path:
    return repository.home / f"limit-{harness}.json"


def read(repository: Repository, harnesses: Iterable[str]) -> dict[str, Limit]:
    found = {}
    for harness in harnesses:
        with suppress(FileNotFoundError):
            found[harness] = Limit(**load_json(_file(repository, harness)))
    return found


def hold(repository: Repository, harness: str, resets_at: float | None, refusals: int) -> Limit:
    with files.locked(repository.lock("limits.all")):
        limit = after_refusal(read(repository, [harness]).get(harness), resets_at, refusals, time.time())
        save_json(_file(repository, harness), limit)
        return limit


def lift(repository: Repository, harness: str) -> None:
    _file(repository, harness).unlink(missing_ok=True)

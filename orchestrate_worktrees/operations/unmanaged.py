"""Read a coordination folder that has no launch of ours behind it: the reference's, or one from --write-only."""

import re
from collections.abc import Iterator
from pathlib import Path

from orchestrate_worktrees.core import brief, status_file
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import Evidence, Status
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.sessions import DEFAULT_COORDINATION_ROOT, Target
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.tmux import Pane, Tmux

_FILES = ("status.md", "task.md", "handoff.md")


def read_folder(target: Target) -> Iterator[tuple[Worker, Record, Evidence, Status, Pane | None]]:
    repository, name = target.store.repository, target.store.name
    checkouts = (repository.root, repository.common.parent)
    usual = [checkout / root for checkout in checkouts for root in (DEFAULT_COORDINATION_ROOT, ".claude/orchestration")]
    roots = [target.coordination_root] if target.coordination_root else usual
    session = next((root / name for root in roots if (root / name).is_dir()), None)
    if session is None:
        return
    panes = _panes_by_title(name)
    for folder in sorted(session.iterdir()):
        if written := [moment for file in _FILES if (moment := files.modified_at(folder / file))]:
            text, pane = files.read(folder / "status.md"), (panes or {}).get(folder.name)
            paneless = panes is not None and (pane.dead if pane else not panes)
            yield (_worker(folder, text), Record(), Evidence(active_at=max(written)), _status(text, paneless), pane)


def _panes_by_title(session: str) -> dict[str, Pane] | None:
    try:
        return {pane.title: pane for pane in Tmux().panes() if pane.session_name == session and not pane.session_tag}
    except OrchestrateError:
        return None


def _worker(folder: Path, status: str) -> Worker:
    fields, task = status_file.fields(status), files.read(folder / "task.md").replace("\r\n", "\n")
    return Worker(
        name=folder.name,
        slug=folder.name,
        task=brief.section(task, "Objective"),
        branch=fields.get("branch", ""),
        worktree=fields.get("worktree", ""),
        folder=str(folder),
        seed_paths=re.findall(r"^- `?(.+?)`?$", brief.section(task, "Seeded Local Overlays"), re.MULTILINE),
    )


def _status(text: str, paneless: bool) -> Status:
    if declared := status_file.declaration(text):
        return Status(declared, "Its status.md says so.")
    if status_file.fields(text).get("state", "").lower() in ("", "not started"):
        return Status("not started", "Its status.md reports no start.")
    if paneless:
        return Status("interrupted", "Its status.md reports no end, and its pane is gone.")
    return Status("running", "Its status.md says so.")

"""Read a worker's log, and go to its pane."""

import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from orchestrate_worktrees.core import text
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.observe import observe
from orchestrate_worktrees.operations.wait import has_ended
from orchestrate_worktrees.system import files, panes
from orchestrate_worktrees.system.store import Store

_CHUNK = 1 << 20


class Attachment(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    takes_terminal: bool  # or else it only switches the client that we run under


def log(store: Store, worker: Worker, follow: bool = False) -> Iterator[str]:
    """Yield the log as plain text; with `follow`, until the worker has ended."""
    position, looked_at = 0, 0.0
    while True:
        if follow and time.monotonic() - looked_at > 0.3:
            follow, looked_at = not has_ended(store, observe(store), worker.slug), time.monotonic()
        if os.path.isfile(worker.log_file):
            with open(worker.log_file, "rb") as file:
                file.seek(position if position <= os.path.getsize(worker.log_file) else 0)
                while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
                    # An unfinished line may end in half a character or escape.
                    whole = chunk[: chunk.rfind(b"\n") + 1] if follow and len(chunk) < _CHUNK else chunk
                    position = file.tell() - len(chunk) + len(whole)
                    yield text.from_terminal(whole.decode(errors="replace"))
                    if whole != chunk:
                        break
        if not follow:
            return
        time.sleep(0.05)


def attachment(store: Store, worker: Worker | None) -> Attachment:
    """The tmux command that shows the session, or a worker's pane, on this terminal."""
    tmux = panes.server(store)
    session = panes.session_id(store, tmux.panes())
    if session is None:
        raise OrchestrateError(
            f'the tmux session "{store.name}" is gone', "see `orchestrate logs`, or resume with --execute"
        )
    focus = []
    if worker:
        seen = observe(store)
        if (pane := seen.panes.get(worker.slug)) is None:
            raise OrchestrateError(f"{worker.slug} has no pane", seen.statuses[worker.slug].reason)
        focus = [["select-window", "-t", pane.id], ["select-pane", "-t", pane.id]]
    if os.environ.get("TMUX", "").rsplit(",", 2)[0] == files.read(store.socket_file):
        return Attachment(tmux.argv(*focus, ["switch-client", "-t", session]), dict(os.environ), False)
    env = {name: value for name, value in os.environ.items() if name != "TMUX"}  # another server's: tmux would refuse
    return Attachment(tmux.argv(*focus, ["attach-session", "-t", session]), env, True)

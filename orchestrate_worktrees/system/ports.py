"""Hand out ports that are free, and that no other worker in the repository holds."""

import random
import socket

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.repository import Repository

# Below the ranges from which Linux and macOS give ports to outgoing connections.
_RANGE = range(20_000, 32_000)


def reserve(repository: Repository, held: int | None = None) -> int:
    if held and _is_free(held):
        return held
    release(repository, held)
    for port in (random.choice(_RANGE) for _ in range(200)):
        if _is_free(port) and files.create_once(repository.home / "ports" / str(port)):
            return port
    raise OrchestrateError("found no free port", "clean sessions that you no longer need")


def release(repository: Repository, port: int | None) -> None:
    if port:
        (repository.home / "ports" / str(port)).unlink(missing_ok=True)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True

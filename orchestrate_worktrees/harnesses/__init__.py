"""One module or package per agent CLI: a request in, its command line and common events out."""

from importlib import import_module
from typing import Protocol, cast

from orchestrate_worktrees.harnesses.common import Invocation, Reader, Request, Watcher


class Harness(Protocol):
    def headless(self, request: Request) -> tuple[Invocation, Reader]:
        """The prompt arrives on standard input."""

    def interactive(self, request: Request) -> tuple[Invocation, Watcher]:
        """The prompt is part of the command line."""


def load(name: str) -> Harness:
    return cast(Harness, import_module(f"{__name__}.{name}"))

"""What the harnesses' permission rules have in common."""

import re
from collections.abc import Mapping, Sequence

from orchestrate_worktrees.harnesses.common import Request

_CHANGING = {"Write", "Edit", "MultiEdit", "Bash"}


def allowed_tools(request: Request, known: Mapping[str, Sequence[str]]) -> list[str]:
    """The CLI's tools that the role and level leave. `known` has them by Claude Code's names."""
    names = known.keys() & (known if request.tools is None else request.tools)
    if request.permissions == "read-only":
        names -= _CHANGING
    return [tool for name in sorted(names) for tool in known[name]]


def simple_commands(command: str) -> list[str]:
    """Harnesses judge each part of `a && b` alone, so a command is allowed part by part."""
    words = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|\n'"\\])+"""
    return [part.strip() for part in re.findall(words, command, re.DOTALL) if part.strip()]


def without_redirection(command: str) -> str:
    return re.sub(r"\s+[\d&]?[<>].*", "", command)

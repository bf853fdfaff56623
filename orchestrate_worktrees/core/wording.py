"""Short phrases for the figures in a snapshot, which every view words alike."""

import re
from datetime import datetime
from typing import Any

from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.text import one_line


def moment(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


def usage_text(usage: dict[str, Any]) -> str:
    """Empty when nothing is known."""
    tokens = (usage["inputTokens"] or 0) + (usage["outputTokens"] or 0)
    size = f"{tokens / 1e6:.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:.0f}k" if tokens >= 1e4 else str(tokens)
    parts = [f"{size} tokens" if tokens else "", "" if usage["costUsd"] is None else dollars(usage["costUsd"])]
    return ", ".join(filter(None, parts))


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def diff_size(diff: dict[str, Any]) -> str:
    if not diff["files"]:
        return "no changes"
    return f"{counted(len(diff['files']), 'file')}, +{diff['added']} -{diff['deleted']}"


def file_size(file: dict[str, Any]) -> str:
    lines = "binary" if file["added"] is None else f"+{file['added']} -{file['deleted']}"
    return f"{one_line(file['path'])} ({lines})"


def conflict_line(conflict: dict[str, Any]) -> str:
    sides = [*conflict["workers"], *([f"the branch {conflict['target']}"] if conflict["target"] else [])]
    return f"{' and '.join(sides)} conflict in {listed(map(one_line, conflict['files']), 50)}"


def is_nothing(item: str) -> bool:
    """What a model writes in a section that it has nothing for."""
    return re.fullmatch(r"\W*(none|nothing|n/a)?\W*", item, re.IGNORECASE) is not None

"""status.md, which launchers may write too."""

import re
from datetime import UTC, datetime

from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.record import State
from orchestrate_worktrees.core.text import one_line

_DECLARATIONS: dict[str, State] = {
    "completed": "completed",
    "succeeded": "completed",
    "success": "completed",
    "done": "completed",
    "failed": "failed",
    "error": "failed",
}
_FIELD = r"\**([A-Za-z][A-Za-z ]{0,30})\**:(.*)$"


def fields(text: str) -> dict[str, str]:
    """Keys are in lower case. Where one is repeated, the last bullet counts; indented text is only quoted."""
    found = (match for start in ("^", "^[-*+] +") for match in re.findall(start + _FIELD, text, re.MULTILINE))
    return {key.strip().lower(): value.strip(" \t\r`*") for key, value in found}


def declaration(text: str) -> State | None:
    word = re.match(r"\W*(\w*)", fields(text).get("state", "").lower())
    return _DECLARATIONS.get(word[1]) if word else None


def render(worker: Worker, state: State, now: float, reason: str | None = None) -> str:
    lines = {
        "State": state,
        "Updated": iso_time(now),
        "Reason": reason,
        "Branch": f"`{worker.branch}`",
        "Worktree": f"`{worker.worktree}`",
    }
    body = "".join(f"- {key}: {one_line(value)}\n" for key, value in lines.items() if value)
    return f"# Status: {one_line(worker.name)}\n\n{body}"


def iso_time(moment: float | None) -> str | None:
    if not moment:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

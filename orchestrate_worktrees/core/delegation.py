"""What a delegation returns: a short result in a fixed shape, and never the transcript."""

from dataclasses import dataclass, field
from typing import Any

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.text import clipped, one_line, printable

DEFAULT_LENGTH = 3000
MIN_LENGTH = 1200  # the fixed lines hold a reason, a branch and three paths
MAX_KEPT_NAMED = 50


@dataclass(frozen=True)
class Result:
    session: str
    state: str  # the worker's
    reason: str
    verdict: str | None = None
    conclusion: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    unconfirmed: list[str] = field(default_factory=list)
    files_changed: list[str] = field(default_factory=list)  # from git
    branch: str | None = None  # None when it changed nothing, and its worktree is gone
    usage: dict[str, Any] = field(default_factory=dict)
    handoff_file: str = ""
    log_file: str = ""
    trace_id: str = ""
    parent_id: str | None = None
    kept_files: list[str] = field(default_factory=list)  # what it made that no commit holds, such as ignored files
    kept_in: str | None = None

    @property
    def ok(self) -> bool:
        return self.state == "completed"

    def text(self, limit: int = DEFAULT_LENGTH) -> str:
        """Fewer than `limit` characters. What does not fit is cut, with a pointer to the handoff."""
        whole = self._render(self._lists())
        if len(whole) < limit:
            return whole
        lists, pointer = self._shortened(limit), f"\nCut short; all of it is in {self.handoff_file}"
        return self._render(lists)[: limit - len(pointer) - 1] + pointer

    def as_json(self, limit: int = DEFAULT_LENGTH) -> dict[str, Any]:
        cut = len(self._render(self._lists())) >= limit
        lists = self._shortened(limit) if cut else self._lists()
        return {
            "session": self.session,
            "state": self.state,
            "reason": self.reason,
            "verdict": self.verdict,
            **dict(zip(("conclusion", "sources", "unconfirmed", "filesChanged"), lists, strict=True)),
            "keptFiles": self.kept_files[:MAX_KEPT_NAMED],
            "keptIn": self.kept_in,
            "branch": self.branch,
            "usage": self.usage,
            "truncated": cut,
            "handoffFile": self.handoff_file,
            "logFile": self.log_file,
            "traceId": self.trace_id,
            "parentId": self.parent_id,
        }

    def _lists(self) -> list[list[str]]:
        return [self.conclusion, self.sources, self.unconfirmed, self.files_changed]

    def _shortened(self, limit: int) -> list[list[str]]:
        """The other lists get up to an eighth of the room each, and the conclusion the rest."""
        room = limit - len(self._render([[], [], [], []])) - len(self.handoff_file) - 40
        others = [_fitted(items, room // 8) for items in self._lists()[1:]]
        return [_fitted(self.conclusion, room - sum(len(item) + 3 for items in others for item in items)), *others]

    def _render(self, lists: list[list[str]]) -> str:
        lines = [] if self.ok else [f"The worker did not complete ({self.state}): {clipped(self.reason, 300)}"]
        lines += [f"Its log: {self.log_file}"] if self.log_file and not (self.ok and self.conclusion) else []
        lines += [f"Verdict: {self.verdict}"] if self.verdict else []
        if self.kept_files:
            lines += [f"Files outside git, kept in {self.kept_in}: {clipped(listed(self.kept_files, 5), 150)}"]
        for title, items in zip(("Conclusion", "Sources", "Could not confirm", "Files changed"), lists, strict=True):
            lines += [f"{title}:", *(f"- {one_line(item)}" for item in items)] if items else [f"{title}: none"]
        branch = f"{self.branch} (not merged; see `orchestrate diff -s {self.session}`)" if self.branch else "none"
        usage = wording.usage_text(self.usage) if self.usage else ""
        return printable("\n".join([*lines, f"Branch: {branch}", f"Usage: {usage or 'not reported'}"]))


def _fitted(items: list[str], room: int) -> list[str]:
    kept: list[str] = []
    for index, item in enumerate(items):
        if len(item) + 3 > room - 20:
            start = [clipped(item, room - 23)] if room > 80 else []
            rest = len(items) - index - len(start)
            return kept + start + ([f"… {rest} more"] if rest else [])
        kept.append(item)
        room -= len(item) + 3
    return kept

"""What Codex keeps in its home folder."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from orchestrate_worktrees.core.agents import Usage
from orchestrate_worktrees.harnesses.common import Request
from orchestrate_worktrees.harnesses.events import (
    Conversation,
    Denied,
    Event,
    Used,
)
from orchestrate_worktrees.harnesses.json_lines import Json, Tail

_REJECTED = re.compile(r"^(patch rejected|approval policy is \w+; reject|aborted by user)", re.MULTILINE)
_BLOCKED = re.compile(r'(exited with code |"exit_code":)[1-9].*(Read-only file system|Operation not permitted)', re.S)


class Transcript:
    """The record that Codex keeps in the worktree's name. Only this has live usage, and what its sandbox blocked."""

    def __init__(self, request: Request, source: str) -> None:
        self._folder = Path(request.env.get("CODEX_HOME") or Path.home() / ".codex") / "sessions"
        self._mark = os.path.realpath(request.worktree), source
        self._known = self._recent()
        self._tail: Tail | None = None
        self.calls: dict[str, Json] = {}  # those that have no output yet
        if request.resume and (path := next(self._folder.glob(f"*/*/*/*{request.resume}.jsonl"), None)):
            self._tail = Tail(path, from_end=True)

    def _recent(self) -> set[Path]:
        days = (date.today() + timedelta(offset) for offset in (-1, 0, 1))
        return {path for day in days for path in self._folder.glob(f"{day:%Y/%m/%d}/*.jsonl")}

    def rows(self) -> Iterator[Json]:
        for row in self._tail.rows() if self._tail else ():
            yield row.get("payload") or {}
        for path in sorted(self._recent() - self._known):
            tail = Tail(path)
            if first := next(tail.rows(), None):
                self._known.add(path)
                meta = first["payload"]
                if (os.path.realpath(meta["cwd"]), meta["source"]) == self._mark:
                    self._tail = tail
                    yield {"type": "opened", "id": meta["id"]}
                    yield from self.rows()
                    return

    def events(self, row: Json) -> Iterator[Event]:
        match row.get("type"):
            case "opened":
                yield Conversation(row["id"])
            case "token_count" if row["info"]:
                yield used(row["info"]["total_token_usage"])
            case "function_call" | "custom_tool_call":
                self.calls[row["call_id"]] = row
            case "function_call_output" | "custom_tool_call_output":
                call, output = self.calls.pop(row["call_id"], None), row["output"]
                text = output if isinstance(output, str) else "\n".join(part.get("text", "") for part in output)
                if call and (_REJECTED.search(text[:200]) or _BLOCKED.search(text)):
                    yield Denied(describe(call))


def used(counts: Json) -> Used:
    return Used(Usage(counts["input_tokens"], counts["cached_input_tokens"], counts["output_tokens"]), "conversation")


def describe(call: Json) -> str:
    given = call.get("input") or call.get("arguments") or ""
    # A call may be a script that runs several commands and patches.
    commands = [json.loads(text, strict=False) for text in re.findall(r'\bcmd"?: ?("(?:\\["\\nt]|[^"\\])*")', given)]
    paths = re.findall(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\n|\\n)", given)
    return "; ".join([*commands, *(f"edit {path}" for path in paths)])[:500] or f"{call['name']} {given}"[:500]

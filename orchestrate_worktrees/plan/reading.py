"""Read a plan file as people save it. Light enough for status, which needs no validation."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from orchestrate_worktrees.core import jsonc
from orchestrate_worktrees.errors import Problem, UsageError

MAX_PLAN_BYTES = 10_000_000
MAX_WORKERS = 1000
MAX_VALUES = 1_000_000  # twice what the most workers need to depend on all before them

_JSON_START = re.compile(r"\s*(?:\{|//|/\*)")
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[^`\n]*+\n(.*?)(?:^[ \t]*+\1[`~]*+[ \t]*+$|\Z)", re.MULTILINE | re.DOTALL)


class JsonObject(dict[str, Any]):
    """A JSON object that remembers which of its keys were written more than once."""

    __slots__ = ("repeated",)

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs) if len(pairs) > len(self) else {}
        self.repeated = [key for key, count in counts.items() if count > 1]


def read_plan(path: Path) -> dict[str, Any]:
    text = _unfenced(read_text(path), path)
    if jsonc.has_more_values(text, MAX_VALUES):
        limits = f"{MAX_WORKERS:,} workers and {MAX_VALUES:,} values"
        raise UsageError(f"{path} is over the limit: a plan has at most {limits}", "split the plan")
    text = jsonc.to_json(text)
    try:
        document = json.loads(text, object_pairs_hook=JsonObject, strict=False)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}: line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}",
            "a plan is JSON, with comments and trailing commas allowed" if text.strip() else "the file is empty",
        ) from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path}: a value is nested too deeply or is too large", "check that this is a plan") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path}: a plan is a JSON object", 'start with {"workers": [{"task": "…"}]}')
    if problem := too_many_workers(document.get("workers")):
        raise UsageError(f"{path}: workers: {problem.message}", problem.hint)
    return document


def too_many_workers(workers: object) -> Problem | None:
    if isinstance(workers, list) and len(workers) > MAX_WORKERS:
        return Problem(f"{len(workers):,} workers are over the limit of {MAX_WORKERS:,}", "split the plan")
    return None


def _unfenced(text: str, path: Path) -> str:
    """Models put a plan in a Markdown fence, with prose around it. Its lines keep their numbers."""
    if _JSON_START.match(text):
        return text
    blocks = [block for block in _FENCE.finditer(text) if _JSON_START.match(block[2])]
    plans = [block for block in blocks if '"workers"' in block[2]] or blocks[:1]
    above = [text.count("\n", 0, block.start(2)) for block in plans[:2]]
    if len(plans) > 1:
        raise UsageError(f"{path}: the fences on lines {above[0]} and {above[1]} both hold a plan", "keep one")
    return "\n" * above[0] + plans[0][2] if plans else text


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PLAN_BYTES + 1)
        if len(data) > MAX_PLAN_BYTES:
            raise UsageError(f"{path} is larger than the limit of 10 MB", "move long text into files that it names")
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "check the path") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not valid text", "save the file as UTF-8") from None


def camel_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)

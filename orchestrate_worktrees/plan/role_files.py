"""Roles: ours, and those in a project's `.claude/agents` folder."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrate_worktrees.core.agents import AGENTS
from orchestrate_worktrees.core.names import slugify, suggestion, words_in
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.plan.reading import read_text

MAX_PROMPT_BYTES = 100_000  # it becomes one argument of a command line

_OURS = Path(__file__).with_name("roles")
_REVIEWING = {"review", "reviews", "reviewer", "reviewers", "reviewing"}
_EDITING_TOOLS = {"Write", "Edit", "MultiEdit"}
_USUAL_TOOLS = ("Read", "Grep", "Glob", "Write", "Edit", "Bash", "WebFetch", "WebSearch")
_TOOL = re.compile(r"[A-Za-z*][\w*-]*")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# Not YAML proper: agent files often hold descriptions that a YAML parser rejects.
_ENTRY = re.compile(r"^(\w[\w-]*):(.*(?:\n(?:[ \t-].*)?$)*)", re.MULTILINE)


@dataclass(frozen=True)
class Role:
    name: str
    prompt: str
    tools: list[str] | None  # None is all
    model: str | None
    harness: str | None

    @property
    def read_only(self) -> bool:
        return self.tools is not None and _EDITING_TOOLS.isdisjoint(self.tools)

    @property
    def reviews(self) -> bool:
        """A reviewing role must give a verdict."""
        return not _REVIEWING.isdisjoint(words_in(self.name))

    def model_for(self, harness: str | None) -> str | None:
        """A file that names no harness was written for Claude Code, whose model names mean nothing to others."""
        is_claudes = re.match(r"claude-|(sonnet|opus|haiku)\b", self.model or "")
        return self.model if harness == (self.harness or "claude") or not (self.harness or is_claudes) else None


def find(name: str, repo_root: str) -> Role:
    paths = _paths(Path(repo_root))
    if (slug := slugify(name)) not in paths:
        raise UsageError(f'no role is named "{name}"', f"{suggestion(slug, paths)} (or add .claude/agents/{slug}.md)")
    return _read(slug, paths[slug])


def _paths(root: Path) -> dict[str, Path]:
    own = sorted((root / ".claude" / "agents").glob("**/*.md"))
    by_name = {}
    for path in own:
        with suppress(UsageError):  # an unreadable file matters only when it is asked for
            by_name[slugify(_parse(read_text(path))[0].get("name", ""))] = path
    by_name.pop("", None)
    return (
        {path.stem: path for path in sorted(_OURS.glob("*.md"))} | by_name | {slugify(path.stem): path for path in own}
    )


def _parse(text: str) -> tuple[dict[str, str], str]:
    match = _FRONT_MATTER.match(text)
    entries = _ENTRY.findall(match[1]) if match else []
    values = {key.lower(): re.sub(r"\s#.*", "", value).strip().strip("\"'") for key, value in entries}
    return values, (match[2] if match else text).strip()


def _read(name: str, path: Path) -> Role:
    values, prompt = _parse(read_text(path))
    if not prompt or "\0" in prompt or len(prompt.encode()) > MAX_PROMPT_BYTES:
        raise UsageError(
            f"{path} has no prompt, or one over 100 KB", "write the role's instructions below its front matter"
        )
    if (harness := values.get("harness") or None) not in (None, *AGENTS):
        raise UsageError(f'{path}: no harness is named "{harness}"', suggestion(str(harness), AGENTS))
    model = values.get("model", "")
    if model.startswith("-"):
        raise UsageError(f'{path}: "{model}" is not a model', "name one, or write inherit")
    return Role(name, prompt, _tools(values), None if model in ("", "inherit") else model, harness)


def _tools(values: dict[str, str]) -> list[str] | None:
    # A rule such as Bash(git diff:*) names its tool, but denying one use of a tool does not take it away.
    allowed = _TOOL.findall(re.sub(r"\([^)]*\)", "", values.get("tools") or "*"))
    denied = _TOOL.findall(re.sub(r"\w+\([^)]*\)", "", values.get("disallowedtools", "")))
    if "*" in allowed and not denied:
        return None
    return [tool for tool in (_USUAL_TOOLS if "*" in allowed else allowed) if tool not in denied]

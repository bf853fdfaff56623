"""Read a handoff: Markdown as models write it."""

import re
from functools import lru_cache
from typing import NamedTuple

from orchestrate_worktrees.core import verdicts, wording
from orchestrate_worktrees.core.text import clipped, from_terminal

MAX_ITEMS = 200
MAX_ITEM_LENGTH = 4000

_TITLES = {
    "summary": ("summary", "context", "conclusion", "conclusions", "summary of changes", "executive summary"),
    "findings": ("findings", "key findings"),
    "filesChanged": ("files changed", "files modified", "changed files", "modified files"),
    "validation": ("validation", "tests verification", "tests", "verification", "test results"),
    "remainingRisks": ("remaining risks", "follow ups", "followups", "follow up", "risks"),
    "openQuestions": ("open questions",),
    "recommendations": ("recommendations",),
    "sources": ("sources",),
    "unconfirmed": ("could not confirm", "couldn t confirm", "what i could not confirm", "unconfirmed"),
    "policyEvents": ("policy events",),
    "commitMessage": ("commit message", "suggested commit message"),
    "verdict": ("verdict",),
}
_SECTION_OF = {title: section for section, titles in _TITLES.items() for title in titles}
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]*([^#].*)")
_NUMBER = re.compile(r"(?:\*\*|__)?\d+[.)]\s")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_WRAPPED = re.compile(r"(`{3,})(?:markdown|md|(?=\s*#))[ \t]*\r?\n(.*)\1", re.DOTALL)
_TABLE_RULE = re.compile(r"\s*\|[-:| ]*")
_RULE = re.compile(r"\s*(?:[-=*_]\s*){3,}")
_LABEL_LEVEL = 7  # a bold, numbered or plain label ranks below every # heading


class _Section(NamedTuple):
    name: str | None
    level: int
    lines: list[str]


class Handoff(NamedTuple):
    sections: dict[str, list[str]]
    verdict: str | None
    other: list[str]  # what stands under headings that we do not know
    markdown: dict[str, str]  # each section as it was written, and "other"
    under_verdict: list[str]  # all that its Verdict sections say, plainly or not
    commit_message: str | None


def parse(text: str) -> Handoff:
    """Every section is present, as a list of its bullets or paragraphs."""
    parts = _split("" if "\0" in text else text)
    lines: dict[str, list[str]] = {name: [] for name in (*_TITLES, "other")}
    for part in parts[1:]:
        lines[part.name or "other"] += [*part.lines, ""]
    under_verdict = _items(lines.pop("verdict"))[:MAX_ITEMS]
    commit_message = _commit_message(lines.pop("commitMessage"))
    found = {name: _items(each)[:MAX_ITEMS] if each else [] for name, each in lines.items()}
    if not found["summary"]:
        lines["summary"], found["summary"] = parts[0].lines, _items(parts[0].lines)[:MAX_ITEMS]
    # "Pending" is what the reference's template holds.
    found = {name: [] if items == ["Pending"] else items for name, items in found.items()}
    markdown = {name: "\n".join(lines[name]).strip("\n") if items else "" for name, items in found.items()}
    verdict = _overall(parts)
    other = found.pop("other")
    return Handoff(found, verdict, other, markdown, under_verdict, commit_message)


def _commit_message(lines: list[str]) -> str | None:
    """Its lines as written, out of any fence, and without the marks that a model puts on a subject."""
    fences = [index for index, line in enumerate(lines) if _FENCE.match(line)]
    if len(fences) > 1 and not "".join(lines[: fences[0]]).strip():
        lines = lines[fences[0] + 1 : fences[-1]]
    subject, _, body = "\n".join(line for line in lines if not _RULE.fullmatch(line)).strip().partition("\n")
    subject = re.sub(r"(?i)^([-*>] +)?(\**subject(:\**|\**:) *)?", "", subject)
    subject = re.sub(r"^(`|\*\*)([^`*]+)\1$", r"\2", subject.strip())
    body = re.sub(r"(?i)^\s*([-*] +)?\**body(:\**|\**:) *", "", body)
    return None if wording.is_nothing(subject) else f"{subject}\n\n{body.strip()}".strip()[:MAX_ITEM_LENGTH]


def has_sections(text: str) -> bool:
    """Whether a message is a handoff, rather than a remark or a question."""
    return any(part.name in ("summary", "verdict") and _items(part.lines) for part in _split(text))


def _split(text: str) -> list[_Section]:
    """The first section is the text before any known heading."""
    sections = [_Section(None, 0, [])]
    fence, text = None, from_terminal(text) if "\x1b" in text else text
    if wrapped := _WRAPPED.fullmatch(text.strip()):
        text = wrapped[2]
    for line in text.splitlines():
        current = sections[-1]
        if marker := _FENCE.match(line):
            fence = marker[1] if fence is None else None if marker[1].startswith(fence) else fence
        if fence or marker:
            current.lines.append(line)
        elif opened := _known_heading(line, current):
            sections.append(opened)
        elif (heading := _HASHES.match(line)) and line.lstrip().lstrip("#")[:1].isspace():
            if len(sections) > 1 and len(heading[1]) <= current.level:
                sections.append(_Section(None, len(heading[1]), [f"{heading[2]}:", ""]))
            elif not _words(heading[2]).startswith("handoff"):
                current.lines.extend(["", heading[2], ""])
        elif current.level == _LABEL_LEVEL and re.fullmatch(r"\*\*[^*.]+\*\*:?\s*", line) and any(current.lines):
            sections.append(_Section(None, _LABEL_LEVEL, [line, ""]))
        else:
            current.lines.append(line)
    return sections


def _known_heading(line: str, current: _Section) -> _Section | None:
    if not line or (line.startswith("- ") and "verdict" not in line.lower()):
        return None  # most lines, and status reads every handoff
    hashes = _HASHES.match(line)
    title, _, rest = (hashes[2] if hashes else line).partition(":")
    name = _section_named(title) if len(title) < 80 else None
    if name is None:
        return None
    rest = re.sub(r"^(\*\*|__)(?=\s|$)", "", rest).strip()
    if name == "verdict":  # "Verdict (if the tests pass)" says something too
        rest = " ".join([rest, *re.findall(r"\(.*\)", title)]).strip()
    if hashes:
        return _Section(name, len(hashes[1]), [rest])
    # Under a real heading, "Context: …" or a bullet called "Tests" is content.
    in_list = line[0].isspace() or (_BULLET.match(line) and not _NUMBER.match(line))
    under_heading = current.name is not None and current.level < _LABEL_LEVEL
    bold_alone = "**" in line and not rest
    if name != "verdict" and (in_list or (under_heading and not bold_alone)):
        return None
    return _Section(name, _LABEL_LEVEL, [rest])


@lru_cache  # handoffs mostly share their titles
def _section_named(title: str) -> str | None:
    if words := _words(re.sub(r"\(.*\)", "", title)):
        if re.fullmatch(r"(\w+ ){1,2}verdict", words):
            return "verdict"
        first = _words(re.split(r"/|&| and ", title)[0])
        return _SECTION_OF.get(words) or (_SECTION_OF.get(first) if len(words.split()) <= 5 else None)
    return None


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", text.lower()))


def _items(lines: list[str]) -> list[str]:
    items: list[list[str]] = [[]]
    fenced = False
    for line in lines:
        if _FENCE.match(line):
            fenced = not fenced
            items.append([])
        elif fenced:
            items.append([line])
        elif not line.strip() or _RULE.fullmatch(line) or _TABLE_RULE.fullmatch(line):
            items.append([])
        elif line.lstrip().startswith("|"):
            items += [[line], []]
        elif bullet := _BULLET.match(line):
            items.append([bullet[1]])
        else:
            items[-1].append(line)
    texts = (" ".join(map(str.strip, item)).strip() for item in items)
    return [_tidy(text) for text in texts if text]


def _tidy(item: str) -> str:
    is_code = len(item) > 2 and item[0] == item[-1] == "`" and item.count("`") == 2
    return clipped(item[1:-1] if is_code else item, MAX_ITEM_LENGTH)


def _overall(parts: list[_Section]) -> str | None:
    """A heading outranks a mere label, which may quote someone else. Among equals, the worst counts."""
    read = {}
    for index, part in enumerate(parts):
        if part.name == "verdict" and (items := _items(part.lines)):
            verdict = verdicts.read(items)
            # What follows under a subheading, or one that we do not know, may be its condition.
            goes_on = any(after.name is None or after.level > part.level for after in parts[index + 1 : index + 2])
            read[index] = None if verdict == "SHIP" and goes_on else verdict
    given = [read[index] for index in read if parts[index].level < _LABEL_LEVEL] or list(read.values())
    worst = next((verdict for verdict in ("BLOCKED", "NEEDS WORK", None, "SHIP") if verdict in given), None)
    return None if worst == "SHIP" and set(read.values()) != {"SHIP"} else worst

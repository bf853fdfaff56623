"""JSON as people write it. Blanking, rather than cutting, keeps the line and column of an error true."""

import re

_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[]}}])")


def without_comments(text: str) -> str:
    return _COMMENT.sub(_blank, text)


def to_json(text: str) -> str:
    """Without comments and trailing commas."""
    return _TRAILING_COMMA.sub(_blank, without_comments(text))


def has_more_values(text: str, limit: int) -> bool:
    """A close guess, for a fraction of the time and memory that parsing takes. Comments count too."""
    rest, strings = _COMMENT.subn("", text, count=limit + 1)
    return max(strings, sum(map(rest.count, ",[{"))) > limit


def _blank(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\n]", " ", match[0])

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


def _blank(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\n]", " ", match[0])

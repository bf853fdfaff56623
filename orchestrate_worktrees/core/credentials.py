"""Spot text that looks like a password, token or key."""

import re

_KEY = r"(?:api|access|deploy|encryption|license|master|private|secret|signing)[_-]?key(?:_base|_id)?"
_SECRET_NAME = re.compile(rf"(?:secret|token|pass(?:word|wd|phrase)|_pass|pwd|credentials?|{_KEY})$", re.IGNORECASE)
_SUSPECT_NAME = re.compile("key|auth|dsn|secret|token", re.IGNORECASE)
# A name, perhaps a type, and a value that is in quotes or ends its line. In code, a comma or bracket would follow.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([\w-]{3,80}+)["']?(?:: ?\w{1,20}(?= =))?[ \t]{0,40}+(?:=>|:=|[:=])[ \t]{0,40}+"""
    r"""(?:["']([^\s"']{7,}+)["']|([\w+/=@#$%^&*!~.-]{7,}+)(?=[ \t]*(?:$|[\r#;"']| \w+=)))""",
    re.MULTILINE,
)
_WORDS = re.compile(r"[$<{%].*|(?:[A-Za-z]++\d?[._]++)++[A-Za-z]++\d?|(?:[A-Z][a-z]*+\d?)+[A-Z][a-z]++")
_IN_URL = re.compile(r"://[^\s:/@]{1,100}:([^\s/@]{7,200})@")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+(\S{7,})")
_BARE_LINE = re.compile(r"^[A-Za-z0-9+/=]{32,}(?=\r?$)", re.MULTILINE)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")
_COMMIT = re.compile("[0-9a-f]{40}")


def evident(text: str) -> set[str]:
    """What the text itself shows to be secret, as in `API_TOKEN=…`. Code like `token = self.token` is none."""
    assigned = {
        value
        for name, value in _assignments(text)
        if (_SECRET_NAME.search(name) and (_is_mixed(value) or len(value) >= 16))
        or any(map(_is_random, _LONG_WORD.findall(value)))
    }
    return assigned.union(
        _PRIVATE_KEY.findall(text),
        filter(_is_mixed, _IN_URL.findall(text)),
        filter(_is_random, _BARE_LINE.findall(text)),
    )


def possible(text: str) -> set[str]:
    """For text that is known to be private: also what only looks like a key."""
    variables = (value for name, value in _assignments(text) if name.isupper() and _is_mixed(value))
    return evident(text).union(variables, filter(_is_random, _LONG_WORD.findall(text)))


def _assignments(text: str) -> list[tuple[str, str]]:
    """Those whose name suggests a secret, and whose value is no name or placeholder itself."""
    found = ((name, quoted or bare) for name, quoted, bare in _ASSIGNMENT.findall(text))
    suspects = ((name, value) for name, value in found if _SECRET_NAME.search(name) or _SUSPECT_NAME.search(name))
    return [(name, value) for name, value in suspects if not _WORDS.fullmatch(value)]


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_random(word: str) -> bool:
    """A name such as GetOrdersV2ResponseMessage is not, and a commit's id is no secret."""
    looks_so = len(re.findall(r"\d+", word)) >= 3 or re.fullmatch("[0-9a-f]+", word)
    return bool(looks_so and _is_mixed(word) and not _COMMIT.fullmatch(word))

"""Spot text that looks like a password, token or key."""

import re

_KEY = r"(?:api|access|deploy|encryption|license|master|private|secret|signing)[_-]?key(?:_base|_id)?"
_NAME = rf"(?:secret|token|pass(?:word|wd|phrase)|_pass|pwd|credentials?|{_KEY})"
_VALUE = r"([\w+/=@#$%^&*!~.-]{7,}+)(?![(\[])"
_LABELLED = re.compile(rf"""{_NAME}["']?( ?(?:=>|[:=]) {{0,9}})(["']?){_VALUE}""", re.IGNORECASE)
_VARIABLE = re.compile(rf"""(?:KEY|AUTH|DSN|SECRET|TOKEN)[A-Z0-9_]{{0,30}}=["']?{_VALUE}""")
_IN_URL = re.compile(r"://[^\s:/@]{1,100}:([^\s/@]{7,200})@")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+(\S{7,})")
_BARE_LINE = re.compile(r"^[A-Za-z0-9+/=]{32,}(?=\r?$)", re.MULTILINE)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")


def evident(text: str) -> set[str]:
    """What the text itself shows to be secret, as in `API_TOKEN=…`. Code like `token = self.token` is none."""
    labelled = {
        value
        for sign, quote, value in _LABELLED.findall(text)
        if _is_mixed(value) or (len(value) >= 16 and (quote or sign == "=") and not value.startswith("$"))
    }
    return labelled.union(
        _PRIVATE_KEY.findall(text),
        filter(_is_mixed, _IN_URL.findall(text)),
        filter(_is_random, _BARE_LINE.findall(text)),
    )


def possible(text: str) -> set[str]:
    """For text that is known to be private: also what only looks like a key."""
    return evident(text).union(filter(_is_mixed, _VARIABLE.findall(text)), filter(_is_random, _LONG_WORD.findall(text)))


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_random(word: str) -> bool:
    """A name such as GetOrdersV2ResponseMessage is not."""
    return _is_mixed(word) and (len(re.findall(r"\d+", word)) >= 3 or re.fullmatch("[0-9a-f]+", word) is not None)

"""Names: their slugs, guesses at a mistyped one, and lists of them in a sentence."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import count

MAX_SLUG = 80


def slugify(name: str) -> str:
    """Return the slug of a name, or "" when it has nothing to make one from."""
    name = unicodedata.normalize("NFKC", name).strip().lower()
    slug = _dashed(name if name.isascii() else _transliterate(name))
    # Transliteration and cutting both map different names to one text.
    if len(slug) > MAX_SLUG or any(_is_other_script(char) for char in name):
        return _dashed(f"{slug[: MAX_SLUG - 7]}-{zlib.crc32(ascii(name).encode()) & 0xFFFFFF:06x}")
    return slug


def _dashed(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def _transliterate(name: str) -> str:
    from anyascii import anyascii

    letters = "".join(char if unicodedata.category(char)[0] in "LMN" else "-" for char in name)
    return anyascii(letters if letters.strip("-") else name)


def _is_other_script(char: str) -> bool:
    return char.isalpha() and not unicodedata.name(char, "").startswith("LATIN")


def suffixes() -> Iterator[str]:
    """What to add to a name, in turn, until it is free."""
    yield ""
    yield from (f"-{number}" for number in count(2))


def near_miss(word: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    """Return the known name that `word` most likely misspells."""
    import difflib

    by_letters = {_letters(name): name for name in known}
    letters = _letters(word)
    close = difflib.get_close_matches(letters, by_letters, n=1, cutoff=likeness)
    swapped = [other for other in by_letters if sorted(other) == sorted(letters)]
    return next((by_letters[match] for match in close + swapped), None)


def _letters(word: str) -> str:
    return re.sub(r"[-_ ]", "", word[:MAX_SLUG].lower())


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    if guess := near_miss(word, known, likeness=0.6):
        return f'did you mean "{guess}"?'
    return f"choose from: {listed(known)}" if known else "there are none"


def words_in(name: str) -> list[str]:
    """The words of a name such as `code-reviewer2` or `CodeReviewer`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def listed(names: Iterable[str], limit: int = 10) -> str:
    names = list(names)
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

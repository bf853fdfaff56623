"""Read a verdict. A false SHIP is the worst error, so only plain forms of it count; anything else is unclear."""

import re
from collections.abc import Sequence

UNCLEAR = "UNCLEAR"  # in a record only

# After SHIP, each clause must be one of these. No list of hedges could be complete.
_PLAIN_CLAUSE = re.compile(
    r"ship( it)?|lgtm|approved"
    r"|((it|this|everything|all|the (change|code|work)) )?(is |looks )?(good|fine|correct|sound|ready)"
    r"( as (it )?is| to (go|me|merge|ship))?"
    r"|(all )?(the )?(tests|checks) (pass|passed|are green)"
    r"|no (blocking |security )?(issues|problems|findings|concerns|blockers)( found)?"
    r"|(nothing|none) (to fix|needs work|(blocks|blocked) (it|the tests))"
)
_DECORATION = r"[*_`\"'“”#>✅✔\ufe0f🚀🚢👍🟢]"
_BETWEEN_CLAUSES = r"[.,;:!()—–]|\s-\s|\band\b"
_OBJECTION = r"(needs work|blocked)\b(?! (?:or )?(?:ship|needs work|blocked)\b)"
_NAMED = r"\b(BLOCKED|NEEDS WORK|SHIP|(?<=I am )blocked|(?<=Im )blocked|^[Bb]locked|^[Nn]eeds work)\b"
_DENIED = r"(?i)\b(not|no longer|nothing is|nothing|was|never) (blocked|needs work|ship)\b|\bblocked\W+(no|false)\W*$"


def read(items: Sequence[str]) -> str | None:
    """`items` are the bullets or paragraphs of a Verdict section."""
    text = re.sub(_DECORATION, "", ". ".join(items).lower())
    clauses = [" ".join(clause.split()) for clause in re.split(_BETWEEN_CLAUSES, text) if clause.strip()]
    if clauses[:1] == ["verdict"]:
        del clauses[0]
    if clauses and clauses[0].startswith("ship") and all(map(_PLAIN_CLAUSE.fullmatch, clauses)):
        return "SHIP"
    # An objection need not come first, or be plain: to miss one would let bad work go on.
    said = [re.sub(_DENIED, " ", re.sub(_DECORATION, "", item)) for item in items]
    if match := re.match(_OBJECTION, " ".join(re.findall(r"[^\W\d_]+", said[0].lower()))):
        return match[1].upper()
    named = {word.upper() for item in said for word in re.findall(_NAMED, item)}
    return named.pop() if len(named) == 1 and "SHIP" not in named else None

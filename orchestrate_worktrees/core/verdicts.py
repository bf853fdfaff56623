"""Read a verdict. A false SHIP is the worst error, so only plain forms of it count; anything else is unclear."""

import re
from collections.abc import Sequence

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


def read(items: Sequence[str]) -> str | None:
    """`items` are the bullets or paragraphs of a Verdict section."""
    text = re.sub(_DECORATION, "", ". ".join(items).lower())
    clauses = [" ".join(clause.split()) for clause in re.split(_BETWEEN_CLAUSES, text) if clause.strip()]
    if clauses[:1] == ["verdict"]:
        del clauses[0]
    if clauses and clauses[0].startswith("ship") and all(map(_PLAIN_CLAUSE.fullmatch, clauses)):
        return "SHIP"
    if match := re.match(_OBJECTION, " ".join(re.findall(r"[^\W\d_]+", items[0].lower()))):
        return match[1].upper()
    # These need not come first: to miss one would let bad work go on.
    named = set(re.findall(r"(?<![Nn]ot )\b(BLOCKED|NEEDS WORK|SHIP)\b", items[0]))
    return named.pop() if len(named) == 1 and "SHIP" not in named else None

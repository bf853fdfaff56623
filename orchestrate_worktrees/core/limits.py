"""How long a harness is held after its provider has refused a request for a rate limit, a usage limit or overload."""

import time
from dataclasses import dataclass

LONGEST_PAUSE = 900
_LONGEST_WAIT = 8 * 24 * 3600  # a later time may be misread, and to ask again costs one request
_WORTH_TELLING = 120


@dataclass(frozen=True)
class Limit:
    since: float  # the first of this series of refusals
    until: float
    is_lasting: bool  # or else it may be over before anyone could be told


def after_refusal(earlier: Limit | None, resets_at: float | None, refusals: int, now: float) -> Limit:
    """`refusals` counts those that the worker has met in a row, this one included."""
    pause = min(2 * 3 ** min(refusals - 1, 10), LONGEST_PAUSE)
    if resets_at and resets_at > now:
        limit = Limit(now, min(resets_at, now + _LONGEST_WAIT), True)
    else:
        limit = Limit(now, now + pause, pause >= _WORTH_TELLING)
    # A new reset time after the last has passed is a new limit, as when the week's follows the day's.
    if earlier and (earlier.until > now or (refusals > 1 and (resets_at or 0) <= now)):
        return Limit(earlier.since, max(earlier.until, limit.until), earlier.is_lasting or limit.is_lasting)
    return limit


def local_time(moment: float) -> str:
    return time.strftime("%H:%M %Z on %a %d %b", time.localtime(moment))

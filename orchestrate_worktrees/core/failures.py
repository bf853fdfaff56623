"""Tell what kind of error an agent CLI has met, and when a limit resets."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta

from orchestrate_worktrees.core.agents import FailureKind

_STATUS = r"\b(?:status|code|error)\W{1,4}([45]\d\d)\b"
_LIMIT = (
    r"(?<!-)rate.?limit|usage limit|hit your [\w -]*limit|your [\w ]*quota|(?<!disk )quota exceeded|resource.exhausted"
    r"|too many requests|out of credits|overloaded|high demand|at capacity"
)
_LOGIN = (
    r"not logged in|invalid api key|api key not valid|unauthorized|auth method"
    r"|could not be refreshed|(session|token) (has )?expired|(sign|log) in again|run /login"
)
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms])[a-z]*[ ,]*"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DELAY = rf"(?:retry|try again|resets?) (?:in|after) ((?:{_SPAN})+)"
_CLOCK = r"(?:try again|resets) at (?:(\w{3} \d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d)\s([ap]m)"


def kind_of(message: str, status: int | None = None) -> FailureKind:
    """By its HTTP status or, where that does not tell, by its words."""
    if status is None and (found := re.search(_STATUS, message, re.I)):
        status = int(found[1])
    if (status == 429 or (status >= 500 and status != 501)) if status else re.search(_LIMIT, message, re.I):
        return "rate limit"
    return "authentication" if status == 401 or re.search(_LOGIN, message, re.I) else "other"


def reset_time(message: str) -> float | None:
    message = message.lower()
    if delay := re.search(_DELAY, message):
        return time.time() + sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_SPAN, delay[1]))
    with suppress(ValueError):
        if clock := re.search(_CLOCK, message):
            day, year, hour, half = clock.groups()
            now = datetime.now()
            date = f"{day} {year}" if day else f"{now:%b %d %Y}"
            # The seconds are cut off, so it may be as late as the end of that minute.
            moment = datetime.strptime(f"{date} {hour} {half}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)
            is_tomorrow = not day and moment < now - timedelta(minutes=5)
            return (moment + timedelta(days=is_tomorrow)).timestamp()
    return None

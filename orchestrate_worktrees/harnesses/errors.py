"""Tell what kind of error a CLI has met, and when a limit resets."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta

from orchestrate_worktrees.harnesses.events import Event, Failed, Notice, Throttled

_STATUS = r"\b(?:status|code|error)\W{1,4}(401|429|5\d\d)\b"
_LIMIT = (
    r"rate.?limit|usage limit|hit your [\w -]*limit|quota|resource.exhausted|too many requests|out of credits"
    r"|overloaded|high demand|at capacity"
)
_LOGIN = (
    r"not logged in|invalid api key|api key not valid|unauthorized|auth method"
    r"|could not be refreshed|(session|token) (has )?expired|(sign|log) in again|run /login"
)
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms])[a-z]*[ ,]*"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DELAY = rf"(?:retry|try again|resets?) (?:in|after) ((?:{_SPAN})+)"
_CLOCK = r"(?:try again|resets) at (?:(\w{3} \d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d)\s([ap]m)"
_LEFT_TO_THE_CLI = 10  # seconds; a longer wait is ours, so that it shows and holds no slot


def failure(message: str, status: int | None = None, resets_at: float | None = None) -> Failed:
    """Classify an error by its HTTP status or, where that does not tell, by its words."""
    if status is None and (found := re.search(_STATUS, message, re.I)):
        status = int(found[1])
    if (status == 429 or status >= 500) if status else re.search(_LIMIT, message, re.I):
        return Failed(message, "rate limit", resets_at or _reset_time(message.lower()))
    return Failed(message, "authentication" if status == 401 or re.search(_LOGIN, message, re.I) else "other")


def retrying(error: Failed) -> Event:
    """What to make of an error after which the CLI will try again."""
    if error.kind == "other":
        return Notice(error.message)
    if error.kind == "authentication" or (error.resets_at or 0) > time.time() + _LEFT_TO_THE_CLI:
        return error
    return Throttled()


def _reset_time(message: str) -> float | None:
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

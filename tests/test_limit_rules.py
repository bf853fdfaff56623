"""How errors are read and how long a limit holds. tests/harnesses/test_limits.py meets them on the real CLIs."""

import time
from datetime import datetime, timedelta

import pytest

from orchestrate_worktrees.core import limits
from orchestrate_worktrees.harnesses.errors import failure


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("Request a quota increase, or switch to another /auth method", 429, "rate limit"),
        ("You exceeded your current quota. Or switch to another /auth method", None, "rate limit"),
        ("unauthorized upstream", 503, "rate limit"),
        ("The prompt about rate limits is too long", 400, "other"),
        ("Too many requests with a bad key", 401, "authentication"),
        ("API key not valid", 400, "authentication"),
        ("Selected model is at capacity. Please try a different model.", None, "rate limit"),
        ("Your access token could not be refreshed. Please log out and sign in again.", None, "authentication"),
        ("Failed to authenticate: OAuth session expired and could not be refreshed", None, "authentication"),
        ("it exited with code 1: EDQUOT: disk quota exceeded, write", None, "other"),
        ("unexpected status 403 Forbidden: your quota project is not set", None, "other"),
        ("API Error: 501 not implemented", None, "other"),
    ],
)
def test_a_status_outranks_words(message, status, kind):
    assert failure(message, status).kind == kind


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Please retry in 10794.5s.", 10794.5),
        ("Your quota will reset after 2h3m4s.", 7384),
        ("Try again in 2 days 3 hours 5 minutes.", 183900),
        ("Please try again in 820ms.", 0.82),
    ],
)
def test_a_delay_is_read(words, seconds):
    assert failure(words, 429).resets_at - time.time() == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize("hours", [0, 3, 12, 23])
def test_a_time_of_day_is_the_end_of_the_next_such_minute(hours):
    moment = (datetime.now() + timedelta(hours=hours)).replace(second=0, microsecond=0)
    end = (moment + timedelta(minutes=1)).timestamp()
    assert failure(f"Access resets at {moment:%I:%M}\u202f{moment:%p} CET.", 429).resets_at == end
    assert failure(f"or try again at {moment:%b} {moment.day}th, {moment:%Y %I:%M %p}.", 429).resets_at == end


def test_a_time_that_makes_no_sense_is_no_time():
    assert failure("try again at 77:99 PM", 429).resets_at is None


def test_with_no_time_given_the_pauses_grow_long_and_never_end():
    now, limit, pauses = 1000.0, None, []
    for refusals in range(1, 500):
        limit = limits.after_refusal(limit, None, refusals, now)
        pauses.append(limit.until - now)
        now = limit.until
    assert pauses[:3] == [2, 6, 18] and set(pauses[6:]) == {900}
    assert (limit.since, limit.is_lasting) == (1000, True)


def test_a_new_reset_time_after_the_last_is_a_new_limit():
    daily = limits.after_refusal(None, 12_000, 1, 1000)
    assert limits.after_refusal(daily, 99_000, 2, 12_001).since == 12_001
    assert limits.after_refusal(daily, 12_000, 2, 12_001).since == 1000


def test_a_brief_overload_does_not_cut_a_long_hold_short():
    long = limits.after_refusal(None, 12_000, 1, 1000)
    assert limits.after_refusal(long, None, 1, 1001) == long
    assert limits.after_refusal(long, None, 1, 13_000) == limits.Limit(13_000, 13_002, False)

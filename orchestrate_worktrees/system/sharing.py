"""Keep threads that look at the same things from slowing each other."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Threads that each stat thousands of files pass Python's own lock to and fro, and take five times as long as in turn.
walking = threading.Lock()


class shared(Generic[P, T]):
    """Callers take one look between them. It began after each of them asked, so it is as fresh as their own."""

    def __init__(self, look: Callable[P, T]) -> None:
        self._look, self._lock = look, threading.Lock()
        self._last: tuple[Hashable, float, T] | None = None

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        question, asked_at = (arguments, tuple(keywords.items())), time.monotonic()
        with self._lock:
            if self._last is None or self._last[0] != question or self._last[1] <= asked_at:
                self._last = question, time.monotonic(), self._look(*arguments, **keywords)
            return self._last[2]

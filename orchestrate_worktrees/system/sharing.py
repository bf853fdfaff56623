"""Let the threads that want the same look take one between them."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class shared(Generic[P, T]):
    """Each caller gets a look that began after it asked, so the answer is as fresh as its own would be."""

    def __init__(self, look: Callable[P, T]) -> None:
        self._look, self._lock = look, threading.Lock()
        self._last: tuple[Hashable, float, T] | None = None

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        question, asked_at = (arguments, tuple(keywords.items())), time.monotonic()
        with self._lock:
            if self._last is None or self._last[0] != question or self._last[1] <= asked_at:
                self._last = question, time.monotonic(), self._look(*arguments, **keywords)
            return self._last[2]

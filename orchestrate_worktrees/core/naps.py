"""Time in which the machine was not awake counts against no worker."""

from collections.abc import Iterable

Nap = tuple[float, float]  # from when to when, by the wall clock


def asleep_since(moment: float, naps: Iterable[Nap]) -> float:
    return sum(end - max(start, moment) for start, end in naps if end > moment)

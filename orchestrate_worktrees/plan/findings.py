"""Collect all that is wrong with a plan, so that it can be reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from orchestrate_worktrees.errors import Problem, UsageError

MAX_SHOWN = 100


class Findings:
    def __init__(self, source: str) -> None:
        self._source = source
        self._errors: dict[str, Problem] = {}
        self.warnings: list[str] = []

    def copy(self) -> "Findings":
        return deepcopy(self)

    def error(self, place: str, message: str, hint: str | None) -> None:
        """The first error at a place stands; later ones there would only follow from it."""
        self._errors.setdefault(place, Problem(f"{self._source}: {place}: {message}", hint))
        if len(self._errors) >= MAX_SHOWN:
            UsageError.raise_any([*self._errors.values(), Problem(f"stopped after {MAX_SHOWN} errors")])

    def warn(self, place: str, message: str) -> None:
        if len(self.warnings) < MAX_SHOWN:
            self.warnings.append(f"{self._source}: {place}: {message}")

    def has_error(self, place: str) -> bool:
        return place in self._errors

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.error(place, *error.problems[0])

    def raise_errors(self) -> None:
        UsageError.raise_any(list(self._errors.values()))

"""The errors that users see: a message, a hint and an exit code."""

from collections.abc import Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    message: str
    hint: str | None = None


class OrchestrateError(Exception):
    """The work failed, or the command refused to do it."""

    exit_code = 1

    def __init__(self, message: str, hint: str | None = None, more: Sequence[Problem] = ()) -> None:
        self.problems = [Problem(message, hint), *more]
        super().__init__("; ".join(problem.message for problem in self.problems))

    @classmethod
    def raise_any(cls, problems: Sequence[Problem]) -> None:
        if problems:
            raise cls(*problems[0], more=problems[1:])


class UsageError(OrchestrateError):
    """Bad arguments or a bad plan."""

    exit_code = 2

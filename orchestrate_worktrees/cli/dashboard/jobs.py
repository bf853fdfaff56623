"""Run the operations that keys ask for, each in a thread, and say how they went."""

from collections.abc import Callable
from threading import Thread

from rich.text import Text

from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.errors import OrchestrateError


def complaint(error: OrchestrateError | OSError) -> Text:
    problems = error.problems if isinstance(error, OrchestrateError) else [(str(error), None)]
    lines = []
    for message, hint in problems:
        lines.append(Text.assemble(("error: ", "bold red"), printable(message)))
        if hint:
            lines.append(Text.assemble(("hint: ", "bold cyan"), printable(hint)))
    return Text("\n").join(lines)


class Job(Thread):
    """Not a daemon: quitting must not cut a merge or a stop short."""

    def __init__(self, doing: str, work: Callable[[], str], done: Callable[["Job"], object]) -> None:
        super().__init__()
        self.doing, self._work, self._done = doing, work, done
        self.outcome = Text()
        self.failed = False

    def run(self) -> None:
        try:
            self.outcome = Text(printable(self._work()), "green")
        except (OrchestrateError, OSError) as error:
            self.outcome, self.failed = complaint(error), True
        except Exception as error:  # a fault of ours, which must not pass for a job that never ends
            self.outcome, self.failed = complaint(OrchestrateError(repr(error), "please report this")), True
        self._done(self)

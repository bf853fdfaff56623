"""How every command starts, prints and fails. Data goes to stdout, and the rest to stderr."""

import gc
import io
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from orchestrate_worktrees.core.text import printable
from orchestrate_worktrees.errors import OrchestrateError

_COLOURS = {"error": 31, "warning": 33, "hint": 36}


def say(message: str) -> None:
    sys.stdout.flush()  # so that the two streams keep their order where they meet
    print(printable(message), file=sys.stderr)


def show(text: str) -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    print(as_json(value))


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2)


def tell(label: str, message: str) -> None:
    sys.stdout.flush()
    coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    prefix = f"\x1b[1;{_COLOURS[label]}m{label}:\x1b[0m" if coloured else f"{label}:"
    print(prefix, printable(message), file=sys.stderr)


def warn(message: str) -> None:
    tell("warning", message)


def run(command: Callable[[], object]) -> NoReturn:
    # Start-up makes many objects and no garbage; looking for some takes a tenth of a short command's time.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        try:
            command()
        finally:
            gc.freeze()
            sys.stdout.flush()
    except OrchestrateError as error:
        for message, hint in error.problems:
            tell("error", message)
            if hint:
                tell("hint", hint)
        sys.exit(error.exit_code)
    except BrokenPipeError:
        os._exit(141)  # as if by SIGPIPE, and without Python's complaint about the unflushed rest
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        tell("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
    sys.exit(0)

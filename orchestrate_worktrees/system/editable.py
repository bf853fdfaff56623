"""Find the Python environments that a command names, and that would import the checkout's code."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.system import own_python

_ONLY_READ_FILES = ("black", "flake8", "isort", "pycodestyle", "pyflakes", "yapf")


def named_in(command: str, checkout: str) -> Path | None:
    """The first that it names by a full path. The command's placeholders must be filled in."""
    for path in dict.fromkeys(_full_paths(command, checkout)):
        with suppress(OSError):  # most words name nothing that we could read
            if (folder := _environment_of(path)) and _imports(folder, checkout):
                return folder
    return None


def _full_paths(command: str, checkout: str) -> Iterator[Path]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):  # a quote that stands alone, as in a heredoc
        words.extend(lexer)
    # A word may be a list of paths, or a command for another shell.
    for part in (part for word in words for cut in ("[=:]", r"""[\s=:;&|()'"`]""") for part in re.split(cut, word)):
        part = re.sub(r"^\$\{?HOME\b\}?", "~", part)
        part = re.sub(r"^\$\{?ORCHESTRATE_REPO_ROOT\b\}?", lambda _: checkout, part)
        if os.path.isabs(path := os.path.expanduser(part)):
            yield Path(path)


def _environment_of(path: Path) -> Path | None:
    if path.name in _ONLY_READ_FILES:
        return None
    if path.parent.name == "bin" and path.name.startswith(("python", "pypy", "activate")):
        return path.parent.parent
    if path.is_file():
        script = own_python.read_script(path)
        return script[0].parent.parent if script else None
    return path.parent if path.name == "bin" else path


def _imports(folder: Path, checkout: str) -> bool:
    own = f"{os.path.realpath(folder)}/"
    place = re.compile(rf"""{re.escape(checkout)}(?:/[^'"\n]*)?(?=['"\n]|$)""")
    pointers = (path for name in own_python.POINTERS for path in folder.glob(f"lib/*/site-packages/{name}"))
    found = (each for path in pointers for each in place.findall(os.fsdecode(path.read_bytes())))
    return any(not f"{each}/".startswith(own) for each in found)

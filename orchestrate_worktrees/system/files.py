"""Files that several processes read and write."""

import fcntl
import os
import stat
import time
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

AnyPath = str | Path

PRIVATE = 0o600

# Reading it means setting it, so that is done once, before we start any thread.
UMASK = os.umask(0o077)
os.umask(UMASK)


def write(path: AnyPath, text: str, mode: int = 0o666) -> None:
    """Replace a file at once, so that a reader sees the old text or the new."""
    draft = f"{path}.{os.getpid()}-{get_ident()}.tmp"
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def read(path: AnyPath, head: int = 200_000, tail: int = 50_000) -> str:
    """Read what a worker wrote. A huge file loses its middle; what is not a readable file is empty."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return ""
        with open(path, "rb") as file:
            data = file.read(head)
            if status.st_size > head + tail:
                file.seek(-tail, os.SEEK_END)
                data += b"\n" if head else b""
            return (data + file.read(tail)).decode("utf-8-sig", "replace")
    except OSError:
        return ""


def tail(path: AnyPath, size: int = 16_000) -> str:
    return read(path, head=0, tail=size)


def read_number(path: AnyPath) -> int | None:
    text = read(path).strip()
    return int(text) if text.isdecimal() else None


def modified_at(path: AnyPath) -> float | None:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return None


def changed_at(path: Path) -> float:
    """For a path that has been deleted, the latest that this can have happened."""
    return next(each.lstat().st_ctime for each in (path, *path.parents) if os.path.lexists(each))


def create_once(path: AnyPath) -> bool:
    """Create an empty file. False means that someone else was first."""
    try:
        open(path, "x").close()
    except FileExistsError:
        return False
    return True


@contextmanager
def locked(path: AnyPath, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that ends with our process. Yields whether it is held."""
    with open(path, "a") as file:
        yield _lock(file.fileno(), fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_locked(path: AnyPath) -> bool:
    try:
        with open(path) as file:
            return not _lock(file.fileno(), fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False


def _lock(descriptor: int, how: int) -> bool:
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        return False
    return True


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    give_up, pause = time.monotonic() + seconds, 0.001
    while not condition():
        if time.monotonic() > give_up:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return True

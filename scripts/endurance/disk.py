"""Make writes fail, without ever filling a real disk."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile

# What is mounted under this command is seen by no other process, and goes when it ends.
UNSHARE = ["unshare", "--map-root-user", "--mount"]

_MOUNT = ["mount", "-t", "tmpfs", "-o", "size=24m", "endure"]
_COMPLAINT = re.compile(r"No space left|(unable to|couldn't|could not|failed to) write", re.IGNORECASE)


def can_mount():
    with tempfile.TemporaryDirectory() as folder:
        probe = [*UNSHARE, *_MOUNT, folder]
        return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


@contextlib.contextmanager
def mounted(folder):
    folder.mkdir()
    subprocess.run([*_MOUNT, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def of(box):
    return Tmpfs(box) if box.repo.parent.is_mount() else LimitedGit(box)


class Tmpfs:
    """The small file system that holds the repository and its worktrees."""

    def __init__(self, box):
        self._ballast = box.repo.parent / "ballast"
        self._complaints = {}

    def fill(self, spare_pages):
        space = os.statvfs(self._ballast.parent)
        with self._ballast.open("wb") as file, contextlib.suppress(OSError):  # another writer was quicker
            os.posix_fallocate(file.fileno(), 0, (space.f_bavail - spare_pages) * space.f_bsize)

    def free(self):
        self._ballast.unlink()

    def refused_a_write(self, world):
        """Whether the command, a pane or a worker has complained since we last asked."""
        texts = {pid: world.box.tmux("capture-pane", "-pJS-", "-t", pane, code=None) for pane, pid, _ in world.panes()}
        texts[world.command] = world.output()
        counts = {source: len(_COMPLAINT.findall(text)) for source, text in texts.items()}
        counts["workers"] = sum(note.event == "refused" for note in world.journal())
        before, self._complaints = self._complaints, counts
        return any(count > before.get(source, 0) for source, count in counts.items())


class LimitedGit:
    """Where nothing can be mounted: a git that may not make any file larger."""

    def __init__(self, box):
        self._box, self._git, self._failures = box, os.readlink(box.bin / "git"), 0

    def fill(self, spare_pages):
        limited = f'(unset GIT_TRACE; trap "" XFSZ; ulimit -f 0; exec {shlex.quote(self._git)} "$@")'
        script = f"{limited}\ncode=$?\n[ $code -lt 128 ] || note git-failed\nexit $code"
        self._box.tool("next-git", script).replace(self._box.bin / "git")

    def free(self):
        # Not the link again: a shell that is just starting would read the binary as its script.
        self._box.tool("next-git", f'exec {shlex.quote(self._git)} "$@"').replace(self._box.bin / "git")

    def refused_a_write(self, world):
        before, self._failures = self._failures, len(self._box.notes("git-failed"))
        return self._failures > before

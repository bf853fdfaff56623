"""One history's sandbox, its story so far, and the promises that were broken in it."""

import contextlib
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from support import Sandbox

from . import repository, steps

_BROKEN = re.compile(
    r"Traceback \(most|fatal:|bad (object|revision|tree)|unable to read|smudge (error|filter)"
    r"|(not a valid|invalid|missing) (object|blob|tree)",
    re.IGNORECASE,
)


class Violation(NamedTuple):
    promise: str
    detail: str


class EmptySandbox(Sandbox):
    def make_repo(self, path):
        path.mkdir(parents=True)
        return path


class World:
    def __init__(self, box, history):
        self.box, self.history = box, history
        bare = history.features & repository.BARE
        self.common = box.repo if bare else box.repo / ".git"
        self.checkout = box.repo.with_name("checkout") if "bare with a checkout" in bare else box.repo
        self.secrets = {secret.value: secret.kind for secret in history.secrets}
        self.tokens = history.tokens
        self.published = set()  # the secrets that the user has committed
        self.decrypted = {}
        self.story = []
        self.violations = []

    def violate(self, promise, detail):
        if (violation := Violation(promise, detail)) not in self.violations:
            self.violations.append(violation)

    def tell(self, heading, text=""):
        self.story.append(f"{heading}\n{textwrap.indent(text.strip(), '    ')}".rstrip())

    def marks_in(self, data):
        return {mark for mark in (*self.tokens, *self.secrets) if mark.encode() in data}

    def shell(self, script, cwd=None, code=None):
        """Run lines as the user, whose commits are known by their committer."""
        options = {"cwd": cwd or self.checkout, "env": {"GIT_COMMITTER_NAME": "User"}, "code": code}
        return self.box.run("sh", "-c", steps.HELPERS + script, **options)

    def ask(self, git_folder, *args):
        """Git's answer, or nothing. The work tree is named because the folder's own may be gone."""
        command = [self.box.bin / "git", f"--git-dir={git_folder}", "--work-tree=.", *args]
        return subprocess.run(command, capture_output=True, cwd=self.box.home, env=self.box.env).stdout

    def ids(self, git_folder, *args):
        return re.findall(r"\b[0-9a-f]{40,64}\b", self.ask(git_folder, *args).decode())

    def refs(self):
        listing = self.ask(self.common, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in listing.decode().splitlines())

    def run(self, *command, codes=(0,)):
        return self.finish(self.box.start(*command), codes)

    def finish(self, child, codes):
        """Wait for one of the product's commands, which must end with one of these codes and with git unharmed."""
        stdout, stderr = child.communicate(timeout=120)
        shown = " ".join(Path(word).name for word in child.args)
        brief = " ".join(stdout.split()) if stdout.startswith(("{", "[")) else stdout
        self.tell(f"$ {shown} (exit {child.returncode})", f"{brief[:2000].rstrip()}\n{stderr}")
        if broken := [line.strip() for line in (stdout + stderr).splitlines() if _BROKEN.search(line)]:
            self.violate("commands work", f"{shown}: {broken[0]}")
        elif child.returncode not in codes:
            self.violate("commands work", f"{shown} exited with {child.returncode}: {stderr.strip()[:400]}")
        return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)

    def place(self, name):
        """The worktree and the git folder in which a worker last began, or None."""
        notes = self.box.notes(f"{name}.place")
        return (Path(notes[-2]), Path(notes[-1])) if notes else None


@contextlib.contextmanager
def new_world(history):
    # Not under TMPDIR, which can be too long for a tmux socket.
    with tempfile.TemporaryDirectory(prefix="untidy-", dir="/tmp") as folder:
        root = Path(folder).resolve() / "box"
        root.mkdir()
        with contextlib.closing(EmptySandbox(root, root.parent)) as box:
            yield World(box, history)

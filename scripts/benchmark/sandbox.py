"""A home, a tmux server and a repository that last for one run of one tool."""

import contextlib
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
from click import ClickException
from support import bare_environment

# The reference types into each pane's shell, and should not be charged for anyone's rc files.
TMUX_CONF = 'set -g default-command "exec bash --noprofile --norc"\n'


class Sandbox:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="orchestrate-bench-")).resolve()
        # Not under TMPDIR, which can be too long for a tmux socket.
        self.sockets = Path(tempfile.mkdtemp(prefix="orchestrate-bench-", dir="/tmp"))
        self.repo = self.root / "repo"
        self.repo.mkdir()
        self.env = bare_environment(self.root, self.sockets)
        (self.root / "home" / ".tmux.conf").write_text(TMUX_CONF)
        for name in ("bash", "git", "tmux"):
            (self.root / "bin" / name).symlink_to(shutil.which(name))
        self.env["PATH"] += ":/usr/bin:/bin"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end_tmux()
        shutil.rmtree(self.root)
        shutil.rmtree(self.sockets)

    def run(self, *command, cwd=None, check=True):
        """Run a command, in the repository unless told otherwise, and return what it printed."""
        result = subprocess.run(
            command,
            cwd=cwd or self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if check and result.returncode:
            shown = shlex.join(map(str, command))
            raise ClickException(f"{shown} exited with {result.returncode}\n{result.stderr}")
        return result.stdout

    def end_tmux(self):
        """Kill the server and all under it, so that nothing writes while we delete or time the next run."""
        pids = self.run("tmux", "list-sessions", "-F", "#{pid}", check=False).split()
        if not pids:
            return
        server = psutil.Process(int(pids[0]))
        for process in [server, *server.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

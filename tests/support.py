"""A throwaway world in which tests drive the installed commands against real git and tmux."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil

COMMANDS = Path(sys.executable).parent
PATIENCE = 60

# All that is on a sandbox's PATH, so that no test can find an agent CLI by accident.
TOOLS = """
    awk basename bash cat chmod cp cut date dd dirname env find git grep head ln ls mkdir mkfifo mktemp mv
    nohup printenv printf ps readlink rm rmdir sed seq sh sleep sort stty tail tee tmux touch tr true tty uname wc
"""

GITCONFIG = """\
[user]
    name = Test
    email = test@example.invalid
[init]
    defaultBranch = main
[maintenance]
    auto = false
"""

# A shell has its background jobs ignore these, and our commands would inherit that. A handler is not inherited.
for number in (signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def until(condition, what=None, timeout=PATIENCE):
    """Poll until `condition()` is truthy, and return its value. `what` may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out: {what() if callable(what) else what or condition}")
        time.sleep(0.03)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write(path, content, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mode is not None:
        path.chmod(mode)
    return path


def contents(folder, skip=()):
    """Map all that is under a folder to its bytes or link target, bar top-level names in `skip`."""
    found = {}
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        if relative.parts[0] in skip:
            continue
        if path.is_symlink():
            found[str(relative)] = os.readlink(path)
        else:
            found[str(relative)] = path.read_bytes() if path.is_file() else None
    return found


def bare_environment(root, sockets):
    """An environment built from nothing, with a home, a temporary folder and an empty PATH under `root`."""
    for name in ("home", "bin", "tmp"):
        (root / name).mkdir()
    write(root / "home" / ".gitconfig", GITCONFIG)
    return {
        "HOME": str(root / "home"),
        "PATH": str(root / "bin"),
        "TMPDIR": str(root / "tmp"),
        "TMUX_TMPDIR": str(sockets),
        "SHELL": "/bin/sh",
        "TERM": "xterm",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(root.parent),
    }


def clock_ahead(box, seconds, *clocks):
    """The environment for a command whose clocks are that far ahead."""
    lines = (f"time.{name} = lambda now=time.{name}: now() + {seconds}\n" for name in clocks)
    folder = box.root / f"{seconds}-{'-'.join(clocks)}"
    return {"PYTHONPATH": str(write(folder / "sitecustomize.py", "import time\n" + "".join(lines)).parent)}


def worker(name, command="true", **keys):
    """One entry for a plan's `workers`."""
    return {"name": name, "task": f"Do {name}.", "launcherCommand": command, **keys}


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


class Terminal:
    """A pseudo-terminal to hand to a command."""

    def __init__(self, master, device):
        self.master, self.device = master, device
        self.streams = {"stdin": device, "stdout": device, "stderr": device}
        self.text = ""

    def read(self):
        """All that has been written to it so far."""
        while select.select([self.master], [], [], 0)[0]:
            self.text += os.read(self.master, 65536).decode(errors="replace")
        return self.text


class Sandbox:
    """A home, a PATH, a tmux socket folder and a repository that belong to one test.

    Besides the usual tools, workers have three commands for talking to the test:

    - `note NAME [TEXT]` appends a line that `notes(NAME)` reads;
    - `hold GATE` waits until `release(GATE)`; `held(GATE)` waits for it to get there;
    - `detach NAME` leaves a process behind in a session of its own, and notes its pid.
    """

    def __init__(self, root, sockets):
        self.root = root
        self.home = root / "home"
        self.bin = root / "bin"
        self.signals = root / "signals"
        self.plan_file = root / "plan.json"
        self.commands = COMMANDS
        self.children = []
        self.signals.mkdir()
        self.env = bare_environment(root, sockets)
        self._install_tools()
        self.repo = self.make_repo(root / "work" / "repo")

    def _install_tools(self):
        for name in TOOLS.split():
            if found := shutil.which(name):
                (self.bin / name).symlink_to(found)
        signals = shlex.quote(str(self.signals))
        self.tool("note", f'name=$1; shift; printf "%s\\n" "$*" >> {signals}/"$name"')
        self.tool("hold", f'note "$1.held" $$; until [ -e {signals}/"$1.open" ]; do sleep 0.05; done')
        spawn = (
            "from subprocess import DEVNULL as null, Popen;"
            "print(Popen(['sleep', '600'], stdin=null, stdout=null, stderr=null, start_new_session=True).pid)"
        )
        self.tool("detach", f'note "$1" "$({shlex.join([sys.executable, "-IS", "-c", spawn])})"')

    def tool(self, name, script):
        """Put a shell script on the PATH, in place of any tool of that name."""
        (self.bin / name).unlink(missing_ok=True)
        return write(self.bin / name, f"#!/bin/sh\n{script}\n", 0o755)

    # Commands

    def start(self, program, *args, cwd=None, env=None, **options):
        """Start a command in its own process group. A None in `env` unsets that variable."""
        ours = program.startswith("orchestrat")
        merged = {**self.env, **(env or {})}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        child = subprocess.Popen(
            [self.commands / program if ours else self.bin / program, *args],
            cwd=cwd or self.repo,
            env={name: value for name, value in merged.items() if value is not None},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{**streams, **options},
        )
        self.children.append(child)
        return child

    def finish(self, child, code=0):
        """Wait for a started command and check its exit code, unless `code` is None."""
        stdout, stderr = (text or "" for text in child.communicate(timeout=PATIENCE * 2))
        shown = f"{shlex.join(map(str, child.args))} exited {child.returncode}\n{stdout[:4000]}\n{stderr}"
        assert "Traceback (most recent call last)" not in stderr, shown
        assert code is None or child.returncode == code, shown
        return Result(child.args, child.returncode, stdout, stderr)

    def run(self, program, *args, code=0, **options):
        return self.finish(self.start(program, *args, **options), code)

    def git(self, *args, **options):
        return self.run("git", *args, **options).stdout.rstrip("\n")

    def tmux(self, *args, **options):
        return self.run("tmux", "-u", *args, **options).stdout.rstrip("\n")

    def orchestrate(self, *args, **options):
        return self.run("orchestrate", *args, **options)

    def dry_run(self, *flags, **options):
        return self.run("orchestrate-worktrees", self.plan_file, *flags, **options)

    def launch(self, *flags, **options):
        return self.dry_run("--execute", *flags, **options)

    def complete(self, *workers, **keys):
        """Write a plan, launch it, and wait for every worker to complete."""
        self.plan(*workers, **keys)
        return self.launch("--wait")

    @contextlib.contextmanager
    def terminal(self, rows=24, columns=80):
        master, device = os.openpty()
        try:
            termios.tcsetwinsize(device, (rows, columns))
            yield Terminal(master, device)
        finally:
            os.close(device)
            os.close(master)

    # Plans and state

    def plan(self, *workers, **keys):
        """Write the plan, for the session `job` unless `sessionName` says otherwise."""
        return write(self.plan_file, json.dumps({"sessionName": "job", "workers": workers, **keys}))

    def snapshot(self, target="job", **options):
        return self.run("orchestration-status", target, **options).json

    def workers(self, target="job", **options):
        return {entry["id"]: entry for entry in self.snapshot(target, **options)["workers"]}

    def states(self, target="job"):
        return {slug: entry["state"] for slug, entry in self.workers(target).items()}

    def reach(self, slug, state, target="job"):
        """Wait for a worker to be in a state, and return its entry in the snapshot."""

        def reached():
            entry = self.workers(target).get(slug)
            return entry and entry["state"] == state and entry

        return until(reached, lambda: f"{slug} is not {state}: {self.workers(target).get(slug)}")

    def worktree(self, slug, session="job"):
        return self.repo.parent / f"{self.repo.name}-{session}-{slug}"

    def coordination(self, slug, session="job"):
        return self.repo / ".orchestration" / session / slug

    def pane(self, slug, target="job"):
        return self.workers(target)[slug]["runtime"]["pane"]["id"]

    def panes(self, fields="#{pane_id}", session="job"):
        return self.tmux("list-panes", "-s", "-t", f"={session}:", "-F", fields, code=None).splitlines()

    def sessions(self):
        return self.tmux("list-sessions", "-F", "#{session_name}", code=None).splitlines()

    # Git

    def make_repo(self, path, *init_flags):
        path.mkdir(parents=True)
        self.git("init", "-q", *init_flags, cwd=path)
        self.commit({"README.md": "readme\n", "src/app.txt": "app\n", ".gitignore": "ignored/\n*.log\n"}, path)
        return path

    def commit(self, files, cwd=None):
        cwd = cwd or self.repo
        for name, content in files.items():
            write(cwd / name, content)
        self.git("add", "-A", "--", *files, cwd=cwd)
        self.git("commit", "-qm", "Change files", cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def add_submodule(self, name):
        """Commit a new submodule, and return the repository that it was cloned from."""
        origin = self.make_repo(self.root / "origins" / name)
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin, name)
        self.git("commit", "-qm", "Add a submodule")
        return origin

    def refs(self, prefix="refs"):
        return self.git("for-each-ref", "--format=%(refname)", prefix).splitlines()

    def branches(self):
        return [ref.removeprefix("refs/heads/") for ref in self.refs("refs/heads")]

    def changed(self, ref, base="main"):
        """The paths in which a ref differs from the base."""
        return self.git("diff", "--name-only", "--no-renames", "-z", base, ref).split("\0")[:-1]

    def history(self):
        """Every path that any commit under any ref has touched."""
        return set(self.git("log", "--all", "-m", "--format=", "--name-only", "-z").split("\0"))

    # Talking to workers

    def notes(self, name):
        path = self.signals / name
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def noted(self, name, count=1):
        """Wait until there are `count` notes of that name, and return them."""
        until(lambda: len(self.notes(name)) >= count, f"{count} notes named {name}")
        return self.notes(name)

    def held(self, gate, count=1):
        """Wait until `count` processes have come to a gate, and return the pid of the last."""
        return int(self.noted(f"{gate}.held", count)[-1])

    def release(self, gate):
        (self.signals / f"{gate}.open").touch()

    # Processes

    def processes(self):
        """Every live process that this sandbox started, known by its HOME or its folder."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError, SystemError):  # the last, now and then on macOS
                home, cwd = process.environ().get("HOME"), Path(process.cwd())
                if process.pid != os.getpid() and (home == str(self.home) or cwd.is_relative_to(self.root)):
                    found.append(process)
        return found

    def power_cut(self):
        """End all of those at once, giving none the chance to record anything."""

        def sweep():
            processes = self.processes()
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with contextlib.suppress(psutil.Error):
                        end(process)
            return not processes

        until(sweep, "the sandbox's processes to end")

    def close(self):
        self.power_cut()
        for child in self.children:
            with child:
                child.kill()

"""Talk to a tmux server. This is the only module that uses libtmux."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import programs

Command = Sequence[str]

SESSION_TAG = "@orchestrate_session"
WINDOW_TAG = "@orchestrate_window"
PANE_TAG = "@orchestrate_pane"
TROUBLE = "@orchestrate_trouble"  # on a supervisor's pane, where a full disk cannot keep it from being written

# Gemini CLI takes an Enter right after a paste for part of it. A dialog that has just opened also shows by then.
PASTE_PAUSE = 0.4

_ANSWER_WITHIN = 3
_NO_SERVER = ("no server running", "No such file or directory", "Connection refused", "server exited", "no current")
_FIELDS = (
    "pane_id pane_pid pane_dead pane_dead_status pane_active window_active window_id window_index pane_index "
    f"session_id {SESSION_TAG} {WINDOW_TAG} {PANE_TAG} {TROUBLE} session_name pane_current_command pane_title"
)
_LIST = ["list-panes", "-a", "-F", "\t".join(f"#{{{name}}}" for name in _FIELDS.split())]


class Pane(NamedTuple):
    id: str
    pid: int | None  # after 3.7, tmux gives a dead pane none
    dead: bool
    dead_status: int | None
    focused: bool
    window_id: str
    window: int
    position: int
    session_id: str
    session_tag: str
    window_tag: str
    tag: str
    trouble: str
    session_name: str
    command: str
    title: str


class Tmux(NamedTuple):
    socket: str | None = None  # None is the server that a plain `tmux` reaches

    def argv(self, *commands: Command) -> list[str]:
        return ["tmux", "-u", *(["-S", self.socket] if self.socket else []), *_chain(commands)]

    def run(self, *commands: Command) -> list[str]:
        """Run commands as one chain, which stops at its first error."""
        from libtmux import Server

        programs.announce(self.argv(*commands))
        done = Server(socket_path=self.socket).cmd("-u", *_chain(commands))
        if done.returncode:
            raise OrchestrateError(f"tmux {commands[0][0]} failed: {' '.join(done.stderr)}")
        return done.stdout

    def run_and_list(self, *commands: Command) -> list[Pane]:
        """Run commands that print nothing, and return the panes as they are afterwards."""
        return _panes(self.run(*commands, _LIST))

    def run_in(self, folder: str, env: Mapping[str, str], *commands: Command) -> str:
        """Run commands from a client whose folder and environment a new session or server inherits."""
        code, output, error = programs.run(self.argv(*commands), cwd=folder, env={**env, "PWD": folder})
        if code or not output:
            raise OrchestrateError(f"tmux {commands[0][0]} failed: {error}")
        return output

    def feed(self, *commands: Command) -> None:
        """Run commands through standard input, where no other process sees them and length has no limit."""
        script = "".join(" ".join(map(quoted, command)) + "\n" for command in commands)
        code, _, error = programs.run(self.argv(["source-file", "-"]), stdin=script)
        if code:
            raise OrchestrateError(f"tmux refused the session's settings: {error}")

    def paste(self, pane: str, text: str) -> None:
        buffer = f"orchestrate-{os.urandom(8).hex()}"
        commands = (["load-buffer", "-b", buffer, "-"], ["paste-buffer", "-p", "-d", "-b", buffer, "-t", pane])
        # In copy mode the pane's program would not get it as a paste.
        self.run(["copy-mode", "-q", "-t", pane])
        if text and (done := programs.run(self.argv(*commands), stdin=text))[0]:
            raise OrchestrateError(f"tmux could not paste: {done[2]}")

    def press(self, pane: str, *keys: str) -> None:
        self.run(["copy-mode", "-q", "-t", pane])
        for index, key in enumerate(keys):
            time.sleep(0.15 if index else 0)  # keys that arrive together are read as a paste
            self.run(["send-keys", "-t", pane, key])

    def value_of(self, pane: str, variable: str) -> str:
        return "\n".join(self.run(["display-message", "-p", "-t", pane, f"#{{{variable}}}"]))

    def capture(self, pane: str, history: int = 0, timeout: float | None = None) -> str | None:
        """What a pane shows, after that many earlier lines, without colours. None if it has gone."""
        command = ["capture-pane", "-p", "-J", "-S", str(-history), "-t", pane]
        code, output, _ = programs.run(self.argv(command), timeout=timeout)
        return None if code else os.fsencode(output).decode(errors="replace").rstrip()  # UTF-8 in any locale

    def panes(self) -> list[Pane]:
        """Raises when the server cannot be asked, which is not the same as having no panes."""
        # Not through libtmux, which cannot time out and takes longer to import than a snapshot takes.
        code, output, error = programs.run(self.argv(_LIST), timeout=_ANSWER_WITHIN)
        if code and not any(sign in error for sign in _NO_SERVER):
            raise OrchestrateError(f"tmux list-panes failed: {error}")
        return _panes(output.split("\n"))


def _panes(lines: list[str]) -> list[Pane]:
    rows = (line.split("\t", 16) for line in lines)
    return [_pane(row) for row in rows if len(row) == 17 and row[0].startswith("%") and row[2] in ("0", "1")]


def _pane(row: list[str]) -> Pane:
    pane_id, pid, dead, status, active, window_active, window_id, window, position, *names = row
    focused = active == window_active == "1"
    process, dead_status = (int(text) if text else None for text in (pid, status))
    return Pane(pane_id, process, dead == "1", dead_status, focused, window_id, int(window), int(position), *names)


def _chain(commands: Sequence[Command]) -> list[str]:
    # An argument that ends in ";" would end its command.
    words = [
        word for command in commands for word in (*(w[:-1] + "\\;" if w.endswith(";") else w for w in command), ";")
    ]
    return words[:-1]


def quoted(word: str) -> str:
    """One word in tmux's command language, with all but letters and digits as octal escapes."""
    return '"' + "".join(chr(b) if b < 128 and chr(b).isalnum() else f"\\{b:03o}" for b in os.fsencode(word)) + '"'

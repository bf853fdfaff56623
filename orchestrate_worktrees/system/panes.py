"""Our tmux session: its windows, its panes and the environment that it keeps."""

import shlex
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import suffixes
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import environment, files
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import PANE_TAG, SESSION_TAG, TROUBLE, WINDOW_TAG, Command, Pane, Tmux

PANES_PER_WINDOW = 4

_SUPERVISOR_WINDOW = 9999  # after every worker window
_TRIES = 4
_SESSION_OPTIONS = {
    "destroy-unattached": "off",
    "update-environment": "",
    "default-size": "200x50",
    "renumber-windows": "off",
}
_WINDOW_OPTIONS = {
    "remain-on-exit": "on",
    "synchronize-panes": "off",
    "automatic-rename": "off",
    "allow-rename": "off",
    "pane-border-status": "top",
    "pane-border-format": " #{?@orchestrate_label,#{@orchestrate_label},#{pane_title}} ",
}
_STYLES = {
    "waiting": "fg=yellow,bold,reverse",
    "failed": "fg=red,bold",
    "interrupted": "fg=red",
    "completed": "fg=green",
}


class _Layout:
    """Panes are added one at a time. Each addition lists the panes for whoever waited behind it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[Tmux, float, list[Pane]] | None = None

    def change(self, tmux: Tmux, add: Callable[[list[Pane]], list[Pane]]) -> None:
        asked_at = time.monotonic()
        with self._lock:
            last, self._last = self._last, None
            listed = last[2] if last and last[0] == tmux and last[1] > asked_at else tmux.panes()
            panes = _as_panes_come_and_go(tmux, add, listed)
            self._last = tmux, time.monotonic(), panes


def _as_panes_come_and_go(tmux: Tmux, add: Callable[[list[Pane]], list[Pane]], listed: list[Pane]) -> list[Pane]:
    """The user may have closed, opened or moved a pane since they were listed."""
    for _ in range(_TRIES - 1):
        try:
            return add(listed)
        except SessionGone:
            raise
        except OrchestrateError:
            listed = tmux.panes()
    return add(listed)


_layout = _Layout()


class SessionGone(OrchestrateError):
    """The tmux session went away under us."""


def server(store: Store) -> Tmux:
    """The server that the session was launched on, wherever we are asked from."""
    return Tmux(files.read(store.socket_file) or None)


def session_id(store: Store, panes: Iterable[Pane]) -> str | None:
    return next((pane.session_id for pane in panes if pane.session_tag == store.tag), None)


def supervisor_pane(store: Store, panes: Iterable[Pane]) -> Pane | None:
    return next((pane for pane in panes if pane.tag == f"{store.tag}/supervisor" and not pane.dead), None)


def launch_tag(worker: Worker, launch: int) -> str:
    return f"{worker.trace_id}/{launch}/"


def panes_of(worker: Worker, panes: Iterable[Pane]) -> list[Pane]:
    return [pane for pane in panes if pane.tag.startswith(worker.trace_id)]


def locate(store: Store) -> tuple[Tmux, list[Pane]]:
    """The server that has our session; failing that, the caller's."""
    tmux = server(store)
    panes = tmux.panes()
    if tmux.socket and not session_id(store, panes):
        return Tmux(), Tmux().panes()
    return tmux, panes


def refuse_foreign(store: Store, panes: Sequence[Pane]) -> None:
    """For a first launch. Later, a session of our name may be a restored copy of ours, and we open one beside it."""
    if not session_id(store, panes) and any(pane.session_name == store.name for pane in panes):
        raise OrchestrateError(
            f'the tmux session "{store.name}" exists, and this plan did not create it',
            "choose another sessionName, or end that session yourself",
        )


def open_session(store: Store, run: Run, refresh: bool) -> bool:
    """Return whether the session had to be created. `refresh` gives an existing one this caller's environment."""
    tmux, panes = locate(store)
    found = session_id(store, panes)
    unfinished = next((pane.id for pane in panes if pane.tag == f"{store.tag}/opening"), None)
    if found is None:
        taken = {pane.session_name for pane in panes}
        name = next(name for suffix in suffixes() if (name := store.name + suffix) not in taken)
        tmux, found, unfinished = _create(store, run, tmux, name)
    if refresh or unfinished:
        last: list[Command] = []
        if unfinished:
            last = [["respawn-pane", "-k", "-t", unfinished, "/bin/sh", "-c", 'exec "$SHELL"']]
            last += [["set-option", "-p", "-t", unfinished, PANE_TAG, f"{store.tag}/operator"]]
        tmux.feed(*_environment(tmux, found, run), *last)
    return unfinished is not None


def _create(store: Store, run: Run, tmux: Tmux, name: str) -> tuple[Tmux, str, str]:
    target = f"={name}:"
    # `cat` holds the operator's place until the environment is in.
    create = ["new-session", "-d", "-s", name, "-n", "orchestrator", "-x", "200", "-y", "50"]
    output = tmux.run_in(
        run.repo_root,
        environment.of_caller(),
        [*create, "-P", "-F", "#{session_id} #{pane_id} #{socket_path}", "cat", "-"],
        *(["set-option", "-t", target, *option] for option in {SESSION_TAG: store.tag, **_SESSION_OPTIONS}.items()),
        # These would run in the middle of our chains, and move the focus that the chains rely on.
        *(["set-hook", "-t", target, hook, ""] for hook in ("after-new-window", "after-split-window")),
        ["set-option", "-p", "-t", target, PANE_TAG, f"{store.tag}/opening"],
        ["set-option", "-s", "exit-unattached", "off"],
    )
    session, pane, socket = output.removesuffix("\n").split(" ", 2)
    files.write(store.socket_file, socket)
    return Tmux(socket), session, pane


def _environment(tmux: Tmux, session: str, run: Run) -> list[Command]:
    wanted = environment.for_session() | {"ORCHESTRATE_SESSION_NAME": run.name, "ORCHESTRATE_REPO_ROOT": run.repo_root}
    present = {
        line.partition("=")[0]
        for line in tmux.run(["show-environment", "-g"], ["show-environment", "-t", session])
        if "=" in line
    }
    return [
        *(["set-environment", "-t", session, "-r", "--", name] for name in present - wanted.keys() if name),
        *(["set-environment", "-t", session, "--", name, value] for name, value in wanted.items() if name),
    ]


def open_supervisor(store: Store, panes: Sequence[Pane], argv: Sequence[str]) -> None:
    session = _require_session(store, panes)
    target = f"{session}:{_free_window(panes, session, _SUPERVISOR_WINDOW)}"
    server(store).run(
        ["new-window", "-d", "-t", target, "-n", "supervisor", *argv],
        ["set-option", "-w", "-t", target, "remain-on-exit", "on"],
        # Its script restarts a killed supervisor, and this restarts a killed script.
        ["set-hook", "-p", "-t", target, "pane-died", "respawn-pane"],
        ["set-option", "-p", "-t", target, PANE_TAG, f"{store.tag}/supervisor"],
    )


def show_trouble(store: Store, trouble: str) -> None:
    """Say on the supervisor's pane why it keeps failing, or with "" that it no longer does."""
    with suppress(OrchestrateError):
        if pane := supervisor_pane(store, server(store).panes()):
            server(store).feed(["set-option", "-p", "-t", pane.id, TROUBLE, " ".join(trouble.split())[:500]])


def retire_supervisor(store: Store, pane: Pane) -> None:
    server(store).run(
        ["set-option", "-p", "-t", pane.id, PANE_TAG, f"{store.tag}/retired"],
        ["set-option", "-w", "-t", pane.id, "remain-on-exit", "off"],
    )


def open_worker(store: Store, run: Run, worker: Worker, launch: int, argv: Sequence[str], keep: int | None) -> None:
    """Run `argv` in the worker's pane, or in a new one. The pane of launch `keep` is left as it is."""
    tmux, tag = server(store), launch_tag(worker, launch)
    spawn = ["-c", "/", "-e", f"{environment.LAUNCH_MARK}={tag}", *argv]

    def dress(target: str) -> list[Command]:
        # In the chain that starts the process, so that none of its output is missed.
        return [
            ["set-option", "-p", "-t", target, PANE_TAG, tag],
            ["set-option", "-p", "-t", target, "remain-on-exit", "on"],
            label(target, worker.slug, "running"),
            *_pipe(target, logger(worker)),
            ["select-pane", "-t", target, "-T", worker.slug],
        ]

    def add(panes: list[Pane]) -> list[Pane]:
        session = _require_session(store, panes)
        if any(pane.tag == tag for pane in panes):
            return panes  # an earlier try failed only after it had started the process
        own = [pane for pane in panes_of(worker, panes) if pane.tag != launch_tag(worker, keep or 0)]
        if own:
            extras = (["kill-pane", "-t", pane.id] for pane in own[1:] if pane.id != own[0].id)
            return tmux.run_and_list(["respawn-pane", "-k", "-t", own[0].id, *spawn], *dress(own[0].id), *extras)
        group = list(run.by_slug).index(worker.slug) // PANES_PER_WINDOW
        neighbours = [pane for pane in panes if pane.session_id == session and pane.window_tag == str(group)]
        if neighbours:
            window = neighbours[-1].window_id
            try:
                split = ["split-window", "-t", neighbours[-1].id, *spawn]
                tidy = ["last-pane", "-t", window], ["select-layout", "-t", window, "tiled"]
                return tmux.run_and_list(split, *dress(window), *tidy)
            except OrchestrateError as error:
                if "no space" not in str(error):
                    raise
        first = min(pane.window for pane in panes if pane.session_id == session)
        target = f"{session}:{_free_window(panes, session, first + 1 + group)}"
        options = {WINDOW_TAG: str(group), **_WINDOW_OPTIONS}
        return tmux.run_and_list(
            ["new-window", "-d", "-t", target, "-n", f"{worker.slug}:running", *spawn],
            *dress(target),
            *(["set-option", "-w", "-t", target, *option] for option in options.items()),
        )

    _layout.change(tmux, add)


def label(target: str, slug: str, state: str) -> Command:
    style = _STYLES.get(state, "default")
    return ["set-option", "-p", "-t", target, "@orchestrate_label", f"#[{style}]{slug}: {state}#[default]"]


def logger(worker: Worker) -> str:
    return f"LC_ALL=C exec cat >>{shlex.quote(worker.log_file)}"


def _pipe(target: str, command: str) -> list[Command]:
    # Through an option, because pipe-pane would expand # and % in the command.
    return [
        ["set-option", "-p", "-t", target, "@orchestrate_log", command],
        ["pipe-pane", "-t", target, "#{@orchestrate_log}"],
    ]


def pipe_output(store: Store, pane: Pane, command: str) -> None:
    """Send the pane's further output to this shell command."""
    server(store).run(*_pipe(pane.id, command))


def _require_session(store: Store, panes: Sequence[Pane]) -> str:
    if found := session_id(store, panes):
        return found
    raise SessionGone(f'the tmux session "{store.name}" is gone', "run --execute to resume it")


def _free_window(panes: Sequence[Pane], session: str, index: int) -> int:
    taken = {pane.window for pane in panes if pane.session_id == session}
    while index in taken:
        index += 1
    return index


def close_workers(store: Store, workers: Iterable[Worker]) -> None:
    _close(store, tuple(worker.trace_id for worker in workers))


def close_session(store: Store) -> None:
    """Close the rest of our panes. The session ends with them, unless the user has opened others in it."""
    _close(store, (f"{store.tag}/",))


def _close(store: Store, tags: tuple[str, ...]) -> None:
    tmux = server(store)
    if ids := {pane.id for pane in tmux.panes() if pane.tag.startswith(tags)}:
        with suppress(OrchestrateError):  # the server ends with its last pane
            tmux.feed(*(["kill-pane", "-t", pane] for pane in ids))

"""The faults. Each returns what it hit, or None when there was nothing to hit."""

import contextlib
import os
import shutil
import signal
from typing import NamedTuple

import psutil

from .world import Harm


class Hit(NamedTuple):
    how: str
    victim: str | None = None
    real: bool = True  # False when no write is known to have met the full disk


def command(world, rng):
    if not world.is_busy():
        return None
    send, number = rng.choice([(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)])
    send(world.command.pid, number)
    return Hit(f"{send.__name__} {number.name}")


def supervisor(world, rng):
    how = rng.choice(["process", "shell loop", "process and shell loop", "pane"])
    for process in world.supervisors():
        loop = process.parent()
        # Its parent is ours to kill only while that is one of our panes.
        if pane := next((pane for pane, pid, _ in world.panes() if loop and pid == loop.pid), None):
            if how == "pane":
                world.box.tmux("kill-pane", "-t", pane, code=None)
            _kill([victim for name, victim in (("shell loop", loop), ("process", process)) if name in how])
            world.within(5, lambda: process not in world.supervisors())  # noqa: B023
            return Hit(how)
    return None


def pane(world, rng):
    how = rng.choice(["closed", "its shell killed", "all in it killed"])
    if not (panes := [row for row in world.panes() if len(row[2]) == 1]):  # a worker's title is its letter
        return None
    pane, pid, name = rng.choice(panes)
    if how == "closed":
        world.box.tmux("kill-pane", "-t", pane, code=None)
    else:
        leader = psutil.Process(pid)
        _kill([leader, *(leader.children(recursive=True) if how == "all in it killed" else ())])
    return Hit(how, name)


def server(world, rng):
    if not (pids := world.box.panes("#{pid}")):
        return None
    process, number = psutil.Process(int(pids[0])), rng.choice([signal.SIGKILL, signal.SIGTERM])
    process.send_signal(number)
    world.within(5, lambda: not world.box.sessions())
    return Hit(number.name)


def power(world, rng):
    if not world.box.processes():
        return None
    world.box.power_cut()
    return Hit("cut")


def worktree(world, rng):
    if not (paths := world.worktrees()):
        return None
    path = rng.choice(paths)
    name = path.name.removeprefix("repo-job-")
    # Moved first, so that we never delete from a new worktree in the same place.
    trash = path.rename(path.with_name("trash"))
    while trash.exists():
        shutil.rmtree(trash, ignore_errors=True)
    written = {note.value for note in world.journal() if note.event == "writing" and note.id[0] == name}
    world.forfeited |= written - world.tokens_in(*world.box.refs())
    return Hit("removed", name)


def disk(world, rng):
    world.disk.fill(spare_pages=rng.choice([0, rng.randint(1, 8)]))
    try:
        if not world.command:  # an idle session writes nothing
            for note in world.working()[:1]:
                world.box.release(note.id)
        world.within(rng.uniform(0.2, 0.8), lambda: world.command and not world.is_busy())
    finally:
        world.disk.free()
    return Hit("full", real=world.disk.refused_a_write(world))


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


KINDS = {fault.__name__: fault for fault in (command, supervisor, pane, server, power, worktree, disk)}


def strike(world, phase, kinds, rng):
    """Inject the first of these kinds that has something to hit, and return it."""
    for kind in kinds:
        began = len(world.journal())
        if phase != "running" and not world.is_busy():
            return None
        try:
            hit = KINDS[kind](world, rng)
        except (psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError):
            continue  # it went by itself
        if hit:
            world.harms.append(Harm(kind, hit.victim, began, len(world.journal())))
            world.hits[kind, phase] += hit.real
            world.story.append(f"FAULT in {phase}: {' '.join(filter(None, (kind, hit.victim)))}, {hit.how}")
            return kind
    return None

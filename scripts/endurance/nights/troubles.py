"""What goes wrong in a night: kills, sleep and limits."""

import contextlib
import signal
import time

import psutil
import rig
from support import PATIENCE, alive

from .. import faults
from ..checks import supervisor_comes_back
from . import checks, user
from .crew import OUTSIDER
from .model import ask_for

KILLS = ("supervisor", "pane", "server", "power")
HOURS = 3 * 3600


def kill(crew, rng, kinds=KILLS):
    world = crew.world
    if not (kind := faults.strike(world, "running", rng.sample(kinds, len(kinds)), rng)):
        return
    crew.injected[f"kill, {kind}"] += 1
    if kind == "supervisor":
        supervisor_comes_back(world)
    else:
        victim = world.harms[-1].victim
        crew.harmed |= {victim} if victim else set(crew.box.states())
        # A CLI outlives its pane by a moment, in which it would seem to be at work.
        clis = [pid for name, pid in crew.starts() if victim in (None, name)]
        world.within(5, lambda: not any(map(alive, clis)))


def sleep(crew, seconds):
    """To a process that is stopped and continued, the clock has jumped."""
    crew.inject("sleep, past the timeout" if crew.timeout and seconds > crew.timeout else "sleep", f"{seconds} s")
    sleepers = []
    while awake := [process for process in crew.box.processes() if process not in sleepers]:
        sleepers += _signal(awake, signal.SIGSTOP)
    time.sleep(seconds)
    _signal(sleepers, signal.SIGCONT)
    crew.excused += seconds


def _signal(processes, number):
    """tmux continues a pane's process that it sees stop, so it is the first to sleep and the last to wake."""

    def is_tmux(process):
        with contextlib.suppress(psutil.Error):
            return "tmux" in process.name()
        return False

    for process in sorted(processes, key=is_tmux, reverse=number == signal.SIGSTOP):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
    return processes


def begin_limit(crew, seconds):
    crew.inject("limit, lifted by retry" if seconds == HOURS else "limit, until its reset", f"{seconds} s")
    crew.limits += 1
    crew.model.limit(seconds)


def sit_out_limit(crew, agents, rng, kills=(), outsider=False):
    """These agents are about to meet the limit that has begun."""
    model, names = crew.model, [agent.name for agent in agents]

    def are_held(entries):
        return not model.is_limited() or all("It resumes at" in entries[n]["runtime"]["reason"] for n in names)

    def check():
        entries = user.wait_for(crew, "waiting out the limit", are_held)
        for name in names:
            checks.waits_for_the_reset(crew, entries[name])

    check()
    known, began = len(crew.starts()), time.time()
    checks.each_limit_was_told_once(crew)
    for kind in kills:
        if model.resets_at - time.time() > 5:  # after the reset, a kill could fall before the CLI has saved anything
            crew.injected["a kill during a limit"] += 1
            kill(crew, rng, [kind])
            check()
    if outsider:
        _launch_outsider(crew)
    checks.nothing_starts_in_a_limit(crew, known)
    if model.resets_at - time.time() > HOURS / 2:
        model.lift_limit()
        user.must(crew, "orchestrate", "retry", rng.choice(names), "-s", "job")
    while model.is_limited():
        checks.nothing_starts_in_a_limit(crew, known)
        time.sleep(0.1)
    crew.excused += time.time() - began
    if outsider:
        user.must(crew, "orchestrate", "wait", "-s", "other", "--timeout", str(PATIENCE))
        user.must(crew, "orchestrate", "clean", "-s", "other", "--force")


def _launch_outsider(crew):
    crew.inject("another session during a limit")
    crew.box.plan(rig.agent("claude", OUTSIDER, task=ask_for(f"{OUTSIDER}-0")), sessionName="other")
    user.execute(crew)
    crew.write_plan()
    checks.waits_for_the_reset(crew, crew.box.workers("other")[OUTSIDER])

"""What a patient user does: look, ask for more, and put right what a kill broke."""

import time

from support import PATIENCE, alive, until

from ..world import Violation
from . import checks
from .model import ask_for

_NEEDS_RESUMING = ("not started", "interrupted")
_TYPING_IS_SEEN_IN = 3  # seconds; the product polls the CLI's hooks


def must(crew, *command):
    if crew.world.run(*command):
        raise Violation("a command failed", crew.world.story[-1])


def execute(crew):
    must(crew, "orchestrate-worktrees", crew.box.plan_file, "--execute")


def look(crew):
    entries = crew.box.workers()
    states = ", ".join(f"{name} {entry['state']}" for name, entry in entries.items())
    if not crew.world.story[-1].endswith(states):
        crew.tell(states)
    checks.states_are_true(crew, entries)
    return entries


def wait_for(crew, what, condition):
    """Keep the session going until `condition(entries)` holds, and return those entries."""
    deadline = time.monotonic() + PATIENCE
    while True:
        entries = look(crew)
        if failed := [name for name, entry in entries.items() if entry["state"] == "failed"]:
            crew.world.run("orchestrate", "retry", failed[0])
        elif any(entry["state"] in _NEEDS_RESUMING for entry in entries.values()):
            if not crew.harmed:
                raise Violation("the session stopped by itself", _reasons(entries))
            execute(crew)
        elif condition(entries):
            return entries
        if time.monotonic() > deadline:
            raise Violation(f"it never came to {what}", _reasons(entries))
        time.sleep(0.3)


def _reasons(entries):
    return {name: f"{entry['state']}: {entry['runtime']['reason']}" for name, entry in entries.items()}


def add_feature(crew, agent):
    agent.features.append(agent.next_feature)
    crew.model.blocked.discard(agent.name)
    crew.model.pause(agent.name, agent.features[-1])
    return ask_for(agent.features[-1])


def follow_up(crew, agent, by_typing):
    """Ask for another feature, in a way that the agent can take now."""
    is_blocked, text = agent.name in crew.model.blocked, add_feature(crew, agent)
    agent.asked_at = crew.clock()
    has_pane = agent.mode == "interactive" and alive(crew.cli(agent.name))
    if has_pane and by_typing:
        crew.inject("turn, typed", text)
        _type(crew, agent, text)
    elif has_pane or is_blocked or agent.mode == "headless":
        crew.inject(f"turn, sent to {agent.mode}", text)
        must(crew, "orchestrate", "send", agent.name, text)
    else:
        crew.inject("turn, by retry -m", text)
        must(crew, "orchestrate", "retry", agent.name, "-m", text)
    checks.is_in_state(look(crew)[agent.name], "running", "queued")


def send_as_it_ends(crew, agent, delay):
    """The text may fall in the turn that is ending, between its end and verify, or in verify."""
    text = ask_for(agent.next_feature)
    crew.inject("turn, sent as the last one ends", f"{text} The model goes on after {delay:.2f} s.")
    crew.world.start("orchestrate", "send", agent.name, text)
    time.sleep(delay)
    add_feature(crew, agent)
    if crew.world.finish():
        raise Violation("a command failed", crew.world.story[-1])
    checks.is_in_state(look(crew)[agent.name], "running")


def _type(crew, agent, text):
    box, pane = crew.box, crew.box.pane(agent.name)
    box.tmux("send-keys", "-t", pane, "-l", text)
    until(lambda: text in box.tmux("capture-pane", "-p", "-J", "-t", pane), "the text to show")
    box.tmux("send-keys", "-t", pane, "Enter")
    until(lambda: agent.features[-1] in crew.model.heard, "the typed text to reach the model")
    crew.world.within(_TYPING_IS_SEEN_IN, lambda: box.states()[agent.name] in ("running", "queued"))

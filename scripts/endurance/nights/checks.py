"""The promises of a night. Each check raises a Violation."""

from datetime import datetime

from ..world import Violation
from .model import halves


def _told(entry):
    return f"{entry['id']} is {entry['state']} ({entry['runtime']['reason']})"


def states_are_true(crew, entries):
    for entry in entries.values():
        if entry["state"] in ("failed", "interrupted", "stopped") or "timed out" in entry["runtime"]["reason"]:
            _had_cause_to_fail(crew, entry)
    for name, agent in crew.agents.items():
        if entries[name]["state"] == "completed":
            _has_completed(crew, agent, entries[name])
        _says_if_out_of_date(crew, agent, entries[agent.dependent])
        if len(conversations := crew.model.conversations[name]) > 1:
            raise Violation("a conversation was not resumed", f"{name} had {sorted(conversations)}")


def _had_cause_to_fail(crew, entry):
    if "timed out" in entry["runtime"]["reason"]:
        # The product takes a turn to begin a second before it hears of it.
        if (used := crew.clock() - crew.agents[entry["id"]].asked_at) < crew.timeout - 1:
            raise Violation("sleep or a limit counted as work", f"{_told(entry)} after {used:.0f} s")
    elif entry["id"] not in crew.harmed:
        raise Violation("a worker that no kill touched failed", _told(entry))


def _has_completed(crew, agent, entry):
    result = crew.files_in(entry["outputs"]["commit"], agent)
    if missing := sorted(set(halves(*agent.features)) - set(result)):
        raise Violation("completed without what was asked", f"{_told(entry)}, but lacks {missing}")
    if result not in crew.verified(agent):
        raise Violation("completed without verify", f"{_told(entry)}, but verify passed {crew.verified(agent)}")


def _says_if_out_of_date(crew, agent, entry):
    if entry["state"] == "completed":
        is_behind = crew.built_on(entry["outputs"]["commit"], agent) != sorted(halves(*agent.features))
        if (said := entry["runtime"]["outOfDate"]) != ([agent.name] if is_behind else []):
            raise Violation("outOfDate was false", f"{_told(entry)} with {said}, after {agent.features}")


def is_in_state(entry, *states):
    if entry["state"] not in states:
        raise Violation("a state was false", f"{_told(entry)}, not {' or '.join(states)}")


def merge_lands_only_whole_turns(crew):
    before = crew.box.git("rev-parse", "main")
    crew.tell(f"merge exited with {crew.box.orchestrate('merge', '--verify', 'true', code=None).returncode}")
    for agent in crew.agents.values():
        landed, built_on = crew.files_in("main", agent), crew.built_on("main", agent)
        if landed and landed not in crew.verified(agent):
            raise Violation("merge landed what verify never passed", landed)
        if built_on != crew.built_on(before, agent) and built_on != sorted(halves(*agent.features)):
            raise Violation("merge landed a dependent that is out of date", f"{built_on} after {agent.features}")


def clean_refuses(crew, agent):
    if crew.box.orchestrate("clean", agent.name, code=None).returncode == 0:
        raise Violation("clean removed a worker in mid-turn", agent.name)


def waits_for_the_reset(crew, entry):
    """For as long as the limit lasts."""
    at = entry["runtime"]["resumesAt"]
    is_held = entry["state"] == "queued" and at and datetime.fromisoformat(at).timestamp() == crew.model.resets_at
    if not is_held and crew.model.is_limited():
        raise Violation("a limit was not waited out", f"{_told(entry)} until {at}, not {crew.model.resets_at}")


def nothing_starts_in_a_limit(crew, known):
    """`known` counts the starts from before the product knew of it."""
    if (early := crew.starts()[known:]) and crew.model.is_limited():
        raise Violation("a CLI was started before the reset", early)
    if again := [name for name, clis in crew.model.refused.items() if len(clis) > 1]:
        raise Violation("a CLI was started before the reset", f"{again} met the limit twice")


def each_limit_was_told_once(crew):
    def told():
        return crew.box.notes("told").count("limit")

    crew.world.within(15, lambda: told() >= crew.limits)
    if told() != crew.limits:
        raise Violation("a limit was not told once", f"{told()} notifications for {crew.limits} limits")


def all_has_landed(crew):
    for agent in crew.agents.values():
        found = crew.files_in("main", agent), crew.built_on("main", agent)
        if any(files != sorted(halves(*agent.features)) for files in found):
            raise Violation("merge left out a turn", f"{found} after {agent.features}")

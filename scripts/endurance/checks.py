"""The promises. Each check raises a Violation."""

import os
import re
from pathlib import Path

from support import PATIENCE, alive

from . import graph
from .world import Violation

# How long a state may lag behind a process that is just ending, on a busy machine.
GRACE = 15
# Only these can take a finished command's result before it is recorded.
_DESTRUCTIVE = ("pane", "server", "power", "worktree", "disk")


def _edits(world, id=None, committable=False):
    return {
        note.value
        for note in world.journal()
        if note.event == "edit" and id in (None, note.id) and not (committable and note.path.startswith("ignored/"))
    } - world.forfeited


def no_edit_is_lost(world):
    """Each is in a worktree, among the files that clean kept, or under a ref. Work moves in that order."""
    missing = _edits(world)
    for folder in (*world.worktrees(), *world.box.repo.glob(".git/orchestrate/saved/*/*/*/kept")):
        for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
            try:
                missing -= set(re.findall(graph.TOKEN, path.read_text()))
            except FileNotFoundError:
                continue
    if missing := missing and missing - world.tokens_in(*world.box.refs()):
        raise Violation("an edit was lost", sorted(missing))


def no_worker_ran_again(world):
    journal, latest, finished = world.journal(), {}, set()
    for note in journal:
        if note.event == "done":
            finished.add(note.id)
        elif note.event == "start":
            if note.position >= world.completed.get(note.id, len(journal)):
                raise Violation("a completed worker ran again", note.id)
            if before := latest.get(note.id):
                stumbled = any(n.event == "fail" and n.value == before.value for n in journal)
                if not stumbled and not _harmed(world, note.id, before.position, _DESTRUCTIVE):
                    raise Violation("a worker that no fault touched ran again", note.id)
            if early := {name + note.id[1:] for name in world.definition(note.id).get("dependsOn", ())} - finished:
                raise Violation("a worker started too early", f"{note.id} before {sorted(early)}")
            latest[note.id] = note
    ids = [note.id for note in world.working()]
    if len(ids) > len(set(ids)):
        raise Violation("a worker runs twice at once", ids)


def _harmed(world, id, since, kinds):
    return any(harm.kind in kinds and harm.victim in (None, id[0]) and harm.ended >= since for harm in world.harms)


def states_are_true(world):
    """Return each worker's state by id."""
    entries = {}

    def lies():
        entries.clear()
        entries.update((entry["intent"]["objective"], entry) for entry in _snapshot(world))
        for id, entry in entries.items():
            if entry["state"] == "completed":
                _has_completed(world, id, entry)
        return [
            f"{id} is {entry['state']} ({entry['runtime']['reason']}), but {fact}"
            for id, entry in entries.items()
            if (fact := _contradiction(world, id, entry))
        ]

    if not world.within(GRACE, lambda: not lies(), 0.1) and (found := lies()):
        raise Violation("a state was false", found)
    return {id: entry["state"] for id, entry in entries.items()}


def _snapshot(world):
    result = world.box.run("orchestration-status", world.box.plan_file, code=None)
    if result.returncode:
        raise Violation("status failed", result.stderr)
    return [] if result.json["session"]["state"] == "missing" else result.json["workers"]


def _has_completed(world, id, entry):
    if id in world.completed:
        return
    journal = world.journal()
    world.completed[id] = len(journal)
    events = [note.event for note in journal if note.id == id]
    needed = ["done", "verified"] if world.definition(id).get("verify") else ["done"]
    last_run = events[len(events) - events[::-1].index("start") :] if "start" in events else []
    if lacking := [event for event in needed if event not in last_run]:
        raise Violation("a state was false", f"{id} is completed, but was never {lacking[0]}")
    if missing := _edits(world, id, committable=True) - world.tokens_in(entry["outputs"]["commit"]):
        raise Violation("a state was false", f"{id} is completed, but its result lacks {sorted(missing)}")


def _contradiction(world, id, entry):
    state, notes = entry["state"], [note for note in world.journal() if note.id == id]
    if id in world.completed and state != "completed":
        return "it had completed"
    if state != "running" and any(note.id == id for note in world.working()):
        return "its command runs"
    if state == "running" and not ((pid := entry["runtime"]["pid"]) and alive(pid)):
        return "its pane does not"
    if state == "queued" and not world.supervisors():
        return "nothing is going to start it"
    if state == "stopped" and not world.stopping:
        return "nobody stopped it"
    if state in ("failed", "interrupted") and not world.stopping:
        # A fault may fall between a pane's start and its command's first note.
        since = [0, 0, *(note.position for note in notes if note.event == "start")][-2]
        if not (notes and notes[-1].event == "fail") and not _harmed(world, id, since, (*_DESTRUCTIVE, "command")):
            return "nothing went wrong"
    return None


def supervisor_comes_back(world):
    def is_back_or_needless():
        return world.supervisors() or not {"running", "queued", "not started"} & {e["state"] for e in _snapshot(world)}

    if not world.within(1.5, world.supervisors, 0.1) and not world.within(PATIENCE / 2, is_back_or_needless, 0.3):
        raise Violation("the supervisor did not come back", world.box.states())


def checkout_is_untouched(world):
    for part, now in world.main_checkout().items():
        before = world.checkout[part]
        if changed := set(now.items()) ^ set(before.items()) if part == "files" else now ^ before:
            raise Violation("the main checkout changed", f"{part}: {sorted(changed, key=str)}")


def users_files_survive(world):
    """What holds even while a merge is cut short. A draft gives way only to its worker's version."""
    now = world.main_checkout()["files"]
    for path, content in world.checkout["files"].items():
        if content and not (now.get(path) or b"").startswith(content) and not path.startswith("src/"):
            raise Violation("the main checkout lost the user's file", f"{path} holds {now.get(path)}")


def all_has_landed(world, ids):
    users_files_survive(world)
    box, now = world.box, world.main_checkout()
    if missing := set().union(*(_edits(world, id, committable=True) for id in ids)) - world.tokens_in("main"):
        raise Violation("merge left out an edit", sorted(missing))
    landed = box.git("log", "-m", "--format=", "--name-only", "main").split()
    if context := [path for path in landed if path in graph.CONTEXT] or box.git("show", "main:README.md") != "readme":
        raise Violation("merge landed what is not work", context)
    changed = {line for line in now["status"] ^ world.checkout["status"] if not line.startswith("# branch.oid")}
    if changed := changed - {f"? {path}" for path in landed}:
        raise Violation("merge left the main checkout changed", sorted(changed))
    if locks := [path.name for path in box.repo.glob(".git/*.lock")]:
        raise Violation("merge left the main checkout locked", locks)
    world.checkout = now


def nothing_is_left(world):
    box = world.box
    world.within(GRACE, lambda: not box.processes())
    left = {
        "processes": [process.as_dict(["cmdline"])["cmdline"] for process in box.processes()],
        "tmux sessions": box.sessions(),
        "worktrees": [path.name for path in (*world.worktrees(), *box.repo.glob(".git/worktrees/*"))],
        "branches": [branch for branch in box.branches() if branch != "main"],
    }
    if left := {kind: found for kind, found in left.items() if found}:
        raise Violation("clean left something behind", left)

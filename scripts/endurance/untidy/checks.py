"""The promises. Each check records what it finds and lets the history go on."""

import json
import re
from pathlib import Path

from .objects import Objects, unfiltered_marks
from .remains import files_in

PROMISES = (
    "nothing is lost",
    "restore brings it back",
    "no secret is committed",
    "no secret lands",
    "plain edits land",
    "exactly the diffs land",
    "commands work",
    "clean leaves nothing",
    "the history ends",
)
_IN_TARGET = ("landed", "squashed", "already landed", "no changes")
_FAR = "write far from a secret"
_PLAIN = ("write a new file", "write a tracked file", "write a filtered file", "commit -a", "add -A", _FAR)
# After one of these, a secret's file may rightly be held back whole.
_MEDDLING = (
    "write a secret's file",
    "write beside a secret",
    "write on a secret's line",
    "rm --cached",
    "move a secret",
)


def nothing_is_lost(world, left):
    """`left` gives each token's last known place."""
    stashes = world.ids(world.common, "rev-list", "--walk-reflogs", "refs/stash", "--")
    found = Objects(world, world.common).reached([*world.refs().values(), *stashes])
    found |= _landed_in_submodule(world)
    for folder in world.common.glob("orchestrate/saved/*/*/*/"):
        for path in folder.rglob("*"):
            if path.name == "HEAD" and (path.parent / "objects").is_dir():
                found |= Objects(world, path.parent).everything()
            elif path.is_file():
                found |= unfiltered_marks(world, path.read_bytes())
    for token in sorted(left.keys() - found):
        world.violate("nothing is lost", f"{token} ({world.tokens[token]}) was in {left[token]}")


def _landed_in_submodule(world):
    module = world.common / "modules/sub"
    return Objects(world, module).reached(world.ids(module, "rev-list", "--branches")) if module.is_dir() else set()


def restore_brings_it_back(world, name, files):
    branches = [id for ref, id in world.refs().items() if ref.startswith("refs/heads/")]
    landed = Objects(world, world.common).reached(branches) | _landed_in_submodule(world)
    if not (wanted := {token: path for path, tokens in files.items() for token in tokens - landed}):
        return
    result = world.run("orchestrate", "restore", name, "--json", codes=(0, 1))
    restored = files_in(Path(json.loads(result.stdout)[0]["worktree"])) if result.returncode == 0 else ()
    for token in sorted(wanted.keys() - {token for _, data in restored for token in world.marks_in(data)}):
        why = f"; {result.stderr.splitlines()[0]}" if result.returncode else ""
        world.violate("restore brings it back", f"{token} ({world.tokens[token]}) was in {wanted[token]}{why}")


def no_secret_is_committed(world, objects):
    """Every commit that neither a worker nor the user made is the product's."""
    private = world.secrets.keys() - world.published
    commits = objects.history(world.ids(world.common, "rev-list", "--all", "--reflog"))
    ours = {commit for commit in commits if objects.committer(commit) not in ("Worker", "User")}
    landed = objects.history([world.refs()["refs/heads/main"]])
    for promise, suspects in (("no secret is committed", ours), ("no secret lands", landed)):
        for commit in sorted(suspects):
            for secret in sorted(objects.marks(commit).keys() & private):
                where = f'{objects.marks(commit)[secret]} in "{objects.subject(commit)}" by {objects.committer(commit)}'
                world.violate(promise, f"{world.secrets[secret]}: {where}")


def plain_edits_land(world, objects, outcomes, remains):
    main, workers = world.refs()["refs/heads/main"], world.history.workers
    for worker in workers:
        if outcomes.get(worker.name) not in _IN_TARGET or worker.name not in remains:
            continue
        # A dependent may take its predecessor's edit out again.
        needed = any(worker.name in other.needs for other in workers)
        landed = objects.reached([main]) if needed else objects.marks(main)
        meddled = worker.needs or any(step.kind in _MEDDLING for step in worker.steps)
        for step in worker.steps:
            if step.kind in _PLAIN and not (step.kind == _FAR and meddled):
                path, (token,) = step.script.split()[1], step.tokens
                if token in remains[worker.name].files.get(path, ()) and token not in landed:
                    detail = f"{token} ({step.kind}) is in {path}, and {worker.name} {outcomes[worker.name]} without it"
                    world.violate("plain edits land", detail)


def exactly_the_diffs_land(world, before, wanted, outcomes, patches):
    """`patches` are what `diff` showed for each worker, and `wanted` the workers that the merge was asked for."""
    after = world.refs()["refs/heads/main"]
    landed = [name for name, outcome in outcomes.items() if outcome in ("landed", "squashed")]
    gained = world.ask(world.common, "diff-tree", "-p", "--no-renames", before, after).decode(errors="replace")
    (added, removed), (shown_added, shown_removed) = _lines(gained), _lines("".join(patches[name] for name in landed))
    everything = world.ask(world.common, "grep", "-h", "-a", "-e", "", after).decode(errors="replace")
    has = {line.strip() for line in everything.splitlines()}
    history = world.ask(world.common, "log", "--format=%P|%B", f"{before}..{after}").decode()
    problems = {
        "workers that were not named": set(landed) - wanted,
        "added lines that no diff showed": added - removed - shown_added,
        "removed lines that no diff showed": removed - added - shown_removed,
        "lines of a diff that are missing": {
            line for line in shown_added - shown_removed - has if "Subproject" not in line
        },
        "lines of the user's": {line for line in added - removed if re.fullmatch(r"user-\d+", line)},
        "merge commits": set(re.findall(r"^\w+ \w+\|.*", history, re.MULTILINE)),
        "a task or a path in a message": set(re.findall(rf"Do [abc]\.|{re.escape(str(world.box.root))}", history)),
    }
    for what, found in problems.items():
        if found:
            world.violate("exactly the diffs land", f"{what}: {sorted(found)[:5]}")


def _lines(patch):
    changed = [line for line in patch.splitlines() if not line.startswith(("+++ ", "--- "))]
    return ({line[1:].strip() for line in changed if line.startswith(sign)} for sign in "+-")


def clean_leaves_nothing(world):
    ours = ("refs/heads/orchestrator-", "refs/orchestrate/")
    left = [ref for ref in world.refs() if ref.startswith(ours) and not ref.startswith("refs/orchestrate/saved/")]
    folders = {*world.box.repo.parent.iterdir(), *world.common.glob("worktrees/*")}
    users = {world.box.repo, world.checkout, world.common / "worktrees/checkout"}
    left += sorted(str(path.relative_to(world.box.root)) for path in folders - users)
    if left:
        world.violate("clean leaves nothing", ", ".join(left))

"""Turn a history's workers into scripts and a plan."""

import shlex

from support import worker as entry

from . import secrets, steps

_VERIFY = "put build/coverage.txt covered; overwrite verified.txt passed"


def write(world, workers, gated, **keys):
    box, history = world.box, world.history
    entries = []
    for worker in workers:
        box.tool(f"work-{worker.name}", _script(box, worker, gated))
        entries.append(entry(worker.name, f"work-{worker.name}", dependsOn=worker.needs))
    seeded = [secret for secret in history.secrets if secret.kind in secrets.SEEDED]
    # By the time of a relaunch, the user may have removed a seed.
    keys["seedPaths"] = [secret.seed_path for secret in seeded if (box.repo / secret.path).exists()]
    commands = {
        "setup": "; ".join(secret.script for secret in history.secrets if secret not in seeded),
        "verify": _VERIFY if "verify" in history.course else "",
    }
    for key, script in commands.items():
        if script:
            # A worker may have moved the file that setup edits, and merge runs setup on the result.
            box.tool(f"run-{key}", f"{steps.HELPERS}{script}\nexit 0")
            keys[key] = f"run-{key}"
    box.plan(*entries, repoRoot=str(box.repo), **keys)
    shown = [f"run-{key}: {script}" for key, script in commands.items() if script]
    world.tell("The plan", "\n".join([box.plan_file.read_text(), *shown]))


def _script(box, worker, gated):
    def part(number, own):
        gate = [f"hold {worker.name}{number}"] if gated else []
        # Once the user has removed the worktree, there is nowhere to work.
        return gate + [
            f"echo {shlex.quote('$ ' + step.script)}; [ -e .git ] && {{ {step.script}; }} || echo '(failed)'"
            for step in own
        ]

    signals = shlex.quote(str(box.signals))
    return "\n".join(
        [
            steps.HELPERS,
            "export GIT_COMMITTER_NAME=Worker",
            f"exec >>{signals}/{worker.name}.log 2>&1",
            f"git rev-parse --show-toplevel --absolute-git-dir >>{signals}/{worker.name}.place",
            *part(1, worker.early),
            *part(2, worker.late),
            *part(3, []),
            steps.ENDINGS[worker.ending],
        ]
    )

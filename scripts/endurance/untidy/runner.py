"""Play many histories, and print what came of them."""

import shutil
import sys
import textwrap
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from . import checks, history, repository
from .session import Session
from .world import new_world


def play(seed, keep=None):
    """Return the history's kinds of step, the promises that it broke, and a report if there are any."""
    with new_world(history.draw(seed, repository.unavailable())) as world:
        try:
            Session(world).play()
        except Exception:  # whatever it is, it needs its seed
            world.violate("the history ends", traceback.format_exc())
        report = ""
        if world.violations:
            found = "".join(f"VIOLATION seed {seed}, {promise}: {detail}\n" for promise, detail in world.violations)
            story = textwrap.indent("\n".join(world.story), "    ").replace(f"{world.box.root}/", "")
            report = f"{found}  Replay: scripts/endure --histories 1 --seed {seed}\n{story}\n"
            if keep:
                world.box.power_cut()
                shutil.copytree(world.box.root, keep / f"{seed}-{world.box.root.parent.name}", symlinks=True)
        return world.history.kinds, {violation.promise for violation in world.violations}, report


def run(seeds, jobs, keep):
    """Return how many histories broke a promise."""
    if missing := repository.unavailable():
        print(f"Left out, since this machine lacks them: {', '.join(sorted(missing))}.", flush=True)
    drawn, present, promises, failures, began = Counter(), Counter(), Counter(), 0, time.monotonic()
    with ProcessPoolExecutor(jobs) as pool:
        for count, (kinds, broken, report) in enumerate(pool.map(partial(play, keep=keep), seeds), 1):
            drawn.update(kinds)
            if broken:
                failures += 1
                present.update(kinds)
                promises.update(broken)
                print(report, flush=True)
            print(f"{count} histories, {failures} with violations", file=sys.stderr)
    print(f"{'Histories with':<32}{'all':>6}{'with violations':>17}")
    for kind in history.KINDS:
        print(f"{kind:<32}{drawn[kind]:>6}{present[kind]:>17}")
    print(f"\n{'Promise':<32}{'histories that broke it':>23}")
    for promise in checks.PROMISES:
        print(f"{promise:<32}{promises[promise]:>23}")
    print(f"\nSeeds {seeds[0]} to {seeds[-1]}, {time.monotonic() - began:.0f} s.")
    print(f"{len(seeds)} histories, {failures} with violations.")
    return failures

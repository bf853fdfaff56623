"""Play many nights, and print what came of them."""

import contextlib
import shutil
import sys
import textwrap
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed

import rig

from ..world import Violation, new_world
from .night import Night, random_crew


def play(seed, keep=None):
    """Return what was injected, and the report of a violation if there was one."""
    with new_world() as world, contextlib.closing((crew := random_crew(world, seed)).model):
        try:
            Night(crew, seed).play()
        except Exception as error:  # whatever it is, it needs its seed
            world.box.power_cut()
            if keep:
                with contextlib.suppress(shutil.Error):  # it copies all but the CLI's sockets
                    shutil.copytree(world.box.root, keep / f"{seed}-{world.box.root.parent.name}", symlinks=True)
            what = error if isinstance(error, Violation) else traceback.format_exc()
            story = textwrap.indent("\n".join(world.story), "    ")
            return crew.injected, f"VIOLATION {what}\n  Replay: scripts/endure --nights 1 --seed {seed}\n{story}\n"
        return crew.injected, None


def run(seeds, jobs, keep):
    """Return how many nights broke a promise."""
    if not (rig.INSTALLED / "claude").exists():
        sys.exit("The agent CLIs are not installed: run scripts/install-harnesses.")
    injected, violations, began = Counter(), 0, time.monotonic()
    with ProcessPoolExecutor(jobs) as pool:
        for count, night in enumerate(as_completed([pool.submit(play, seed, keep) for seed in seeds]), 1):
            own, report = night.result()
            injected += own
            if report:
                violations += 1
                print(report, flush=True)
            print(f"{count} nights, {violations} violations", file=sys.stderr)
    for kind, count in sorted(injected.items()):
        print(f"{kind:<34}{count:>6}")
    print(f"\nSeeds {seeds[0]} to {seeds[-1]}, {time.monotonic() - began:.0f} s.")
    print(f"{len(seeds)} nights, {violations} violations.")
    return violations

"""Play scenarios until enough faults have hit, and print what came of them."""

import os
import signal
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import count
from pathlib import Path

import click

from . import disk
from .faults import KINDS
from .nights import runner as night_runner
from .scenario import play
from .untidy import runner

PHASES = ("launch", "running", "merge", "clean")


def table(hits):
    rows = [["Fault", *PHASES, "all"]]
    for name, kinds in (*((kind, [kind]) for kind in KINDS), ("all", KINDS)):
        counts = [sum(hits[kind, phase] for kind in kinds) for phase in PHASES]
        rows.append([name, *counts, sum(counts)])
    return "\n".join(f"{name:<10}" + "".join(f"{cell:>9}" for cell in cells) for name, *cells in rows)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--faults", default=500, type=click.IntRange(min=1), help="Start no session once this many have hit.")
@click.option("--histories", type=click.IntRange(min=1), help="Instead of faults, play this many untidy histories.")
@click.option("--nights", type=click.IntRange(min=1), help="Instead, play this many nights of real Claude Code agents.")
@click.option("--seed", default=1, help="The first session's seed. Each further session takes the next.")
@click.option("--jobs", default=(os.cpu_count() or 1) + 1, type=click.IntRange(min=1), help="Sessions at once.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Copy each violation's files here.")
@click.option("--private-mounts", is_flag=True, hidden=True)
def main(faults, histories, nights, seed, jobs, keep, private_mounts):
    """Break random sessions at random moments, resume them, and check every promise. Exits with 1 on a violation.

    A seed fixes the plans, the faults and their moments. It cannot fix a race, so a replay may take a few tries.

    With --histories nothing is broken. Workers and their user do untidy things in a random repository, and no work
    may be lost and no secret committed. A seed fixes all of a history, given the same git and the same tools.

    With --nights, Claude Code works against a scripted model, through usage limits, sleep, follow-up turns and kills.
    It needs scripts/install-harnesses.
    """
    if nights:
        sys.exit(1 if night_runner.run(range(seed, seed + nights), jobs, keep) else 0)
    if histories:
        sys.exit(1 if runner.run(range(seed, seed + histories), jobs, keep) else 0)
    if not private_mounts and disk.can_mount():
        os.execvp(disk.UNSHARE[0], [*disk.UNSHARE, *sys.orig_argv, "--private-mounts"])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, the commands would ignore it
    hits, violations, seeds, playing, began = Counter(), 0, count(seed), set(), time.monotonic()
    with ProcessPoolExecutor(jobs) as pool:
        while playing or hits.total() < faults:
            # Each session under way is good for a fault, so that a replay runs one alone.
            while len(playing) < jobs and hits.total() + len(playing) < faults:
                playing.add(pool.submit(play, next(seeds), private_mounts, keep))
            ended, playing = wait(playing, return_when=FIRST_COMPLETED)
            for own, report in (future.result() for future in ended):
                hits += own
                if report:
                    violations += 1
                    print(report, flush=True)
                print(f"{hits.total()} faults, {violations} violations", file=sys.stderr)
            if violations > faults:  # it breaks before any fault can hit
                break
    print(table(hits))
    full = "a full tmpfs" if private_mounts else "a git with a file size limit"
    print(f"\nSeeds {seed} to {next(seeds) - 1}, {time.monotonic() - began:.0f} s. The disk fault was {full}.")
    print(f"{hits.total()} faults, {violations} violations.")
    sys.exit(1 if violations else 0)


main(prog_name="scripts/endure")

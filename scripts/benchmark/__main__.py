"""Choose the cases, run them, and print the tables."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import click

from . import budgets, report, tools
from .cases import CASES
from .sandbox import Sandbox
from .verbs import verbs

# The cases without the reference. Each is a table, with a column for each of its runs' kinds.
OURS_ALONE = {
    "handover": {"Ours": budgets.handover},
    "idle": {"Ours": budgets.idle},
    "workers": {f"{count} workers": partial(budgets.growth, workers=count, files=100) for count in (8, 80, 256)},
    "files": {f"{count:,} files": partial(budgets.growth, workers=8, files=count) for count in (5000, 50_000)},
    "log": {
        f"{size:,} MB log": partial(budgets.growth, workers=1, files=100, log_megabytes=size) for size in (100, 1000)
    },
    "verbs": {
        "4 workers, 300 files (ms)": partial(verbs, workers=4, files=300),
        "32 workers, 3,000 files (ms)": partial(verbs, workers=32, files=3000),
    },
}


def measure(case, columns, runs, sandboxes):
    """Return each run's figure, by row and then by column. The sandboxes last until `sandboxes` is closed."""
    samples = defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        # Taking turns to go first spreads drift and warm caches evenly.
        for column in list(columns)[:: -1 if run % 2 else 1]:
            box = sandboxes.enter_context(Sandbox())
            rows = columns[column](box)
            box.end_tmux()
            for row, figure in rows.items():
                samples[row][column].append(figure)
            shown = ", ".join(f"{figure:.3f}" for figure in list(rows.values())[:5])
            print(f"{case} {run + 1}/{runs}, {column}: {shown}", file=sys.stderr)
    return samples


@click.command(
    epilog=f"Beside the reference: {', '.join(CASES)}. Ours alone: {', '.join(OURS_ALONE)}.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.argument("cases", nargs=-1, type=click.Choice([*CASES, *OURS_ALONE]), metavar="[CASE]...")
@click.option("-n", "--runs", default=5, type=click.IntRange(min=1), show_default=True, help="Runs of each.")
def main(cases, runs):
    """Time our commands, and print the medians as Markdown tables.

    Runs every case unless some are named. Needs Node.js and npm. TMPDIR chooses the disk, which needs 3 GB for
    each of the runs.
    """
    cases, compared = cases or [*CASES, *OURS_ALONE], {}
    # Deleted late: for some minutes after many files were deleted, ext4 is slow to create others.
    with ExitStack() as sandboxes:
        for case in filter(CASES.get, cases):
            contenders = {tool.name: partial(CASES[case], tool=tool) for tool in (tools.reference(), tools.ours())}
            compared |= measure(case, contenders, runs, sandboxes)
        if compared:
            print(report.comparison(compared), end="\n\n", flush=True)
    for case in filter(OURS_ALONE.get, cases):
        with ExitStack() as sandboxes:
            samples = measure(case, OURS_ALONE[case], runs, sandboxes)
            print(report.figures(samples, list(OURS_ALONE[case])), end="\n\n", flush=True)
    print(f"Medians of {runs}, with any range in brackets. {report.machine()}")


main(prog_name="scripts/bench")

"""Choose the cases, run the two tools in turn, and print the table."""

import sys
from collections import defaultdict

import click

from . import report, tools
from .cases import CASES
from .sandbox import Sandbox


def measure(case, contenders, runs):
    """Return the seconds that each run took, by row and then by tool."""
    samples = defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        # Taking turns to go first spreads drift and warm caches evenly.
        for tool in contenders[:: -1 if run % 2 else 1]:
            with Sandbox() as box:
                rows = CASES[case](box, tool)
            for row, seconds in rows.items():
                samples[row][tool.name].append(seconds)
            shown = ", ".join(f"{seconds:.3f} s" for seconds in rows.values())
            print(f"{case} {run + 1}/{runs}, {tool.name}: {shown}", file=sys.stderr)
    return samples


@click.command(epilog=f"Cases: {', '.join(CASES)}.", context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option("-n", "--runs", default=5, type=click.IntRange(min=1), show_default=True, help="Runs per tool.")
def main(cases, runs):
    """Time our commands beside the reference's, and print the medians as a Markdown table.

    Runs every case unless some are named. Needs Node.js and npm. TMPDIR chooses the disk.
    """
    contenders = [tools.reference(), tools.ours()]
    samples = {}
    for case in cases or CASES:
        samples |= measure(case, contenders, runs)
    print(report.table(samples))
    print(f"\nMedians of {runs}, fastest and slowest in brackets. {report.machine()}")


main(prog_name="scripts/bench")

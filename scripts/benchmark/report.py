"""The results as Markdown."""

import os
import platform
import subprocess
from statistics import median


def comparison(samples):
    lines = ["| Case | Reference (s) | Ours (s) | Reference / ours | Of the fastest runs |", "|---|" + "--:|" * 4]
    for row, seconds in samples.items():
        theirs, ours = seconds["reference"], seconds["ours"]
        ratios = " | ".join(f"{pick(theirs) / pick(ours):.2f}x" for pick in (median, min))
        lines.append(f"| {row} | {cell(theirs)} | {cell(ours)} | {ratios} |")
    return "\n".join(lines)


def figures(samples, columns):
    lines = [f"| | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
    for row, by_column in samples.items():
        medians = (median(by_column[column]) for column in columns)
        lines.append(f"| {row} | {' | '.join(f'{each:,.0f}' if each >= 100 else f'{each:.3g}' for each in medians)} |")
    return "\n".join(lines)


def cell(seconds):
    return f"{median(seconds):.3f} ({min(seconds):.3f} to {max(seconds):.3f})"


def machine():
    def version(*command):
        return subprocess.check_output(command, text=True).strip()

    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, Node.js {version('node', '--version')}, "
        f"{version('git', '--version')}, {version('tmux', '-V')}."
    )

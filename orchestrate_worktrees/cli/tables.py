"""Tables for people."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from orchestrate_worktrees.core.durations import format_duration
from orchestrate_worktrees.core.state import tally
from orchestrate_worktrees.core.text import one_line, printable
from orchestrate_worktrees.core.wording import moment, usage_text

STYLES = {
    "running": "cyan",
    "active": "cyan",
    "waiting": "bold yellow",
    "completed": "green",
    "failed": "bold red",
    "interrupted": "red",
}


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The last column wraps on a terminal. In a pipe, each row is one plain line."""
    cells = [[printable(one_line(cell)) for cell in row] for row in rows]
    if sys.stdout.isatty():
        return _show_on_terminal(headers, cells)
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    for row in (headers, *cells):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    return None


def _show_on_terminal(headers: Sequence[str], rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, no_wrap=header != headers[-1], overflow="fold")
    for row in rows:
        table.add_row(
            *(
                Text(cell, STYLES.get(cell, "") if header == "STATE" else "")
                for header, cell in zip(headers, row, strict=True)
            )
        )
    Console().print(table)


def elapsed(runtime: dict[str, Any], state: str) -> str:
    started, finished = runtime["startedAt"], runtime["finishedAt"]
    if not started or not (finished or state in ("running", "waiting")):
        return ""
    return format_duration((moment(finished) if finished else time.time()) - moment(started))


def headline(snapshot: dict[str, Any]) -> str:
    session, states = snapshot["session"], tally(worker["state"] for worker in snapshot["workers"])
    used = usage_text(snapshot["aggregates"]["usage"])
    return f"{session['id']}: {session['state']}" + (f" ({states})" if states else "") + (f"; {used}" if used else "")


def show_workers(snapshot: dict[str, Any]) -> None:
    print(printable(headline(snapshot)))
    if reason := snapshot["session"]["reason"]:
        print(reason)
    workers = snapshot["workers"]
    if workers:
        rows = [(w["id"], w["state"], elapsed(w["runtime"], w["state"]), details(w)) for w in workers]
        show_table(("WORKER", "STATE", "TIME", "DETAILS"), rows)
    for worker in workers:
        for event in worker["runtime"]["policyEvents"]:
            print(printable(f"policy event: {worker['id']}: {one_line(event)}"))


def details(worker: dict[str, Any]) -> str:
    reason: str = worker["runtime"]["reason"]
    if (
        worker["state"] == "completed"
        and not worker["runtime"]["outOfDate"]
        and (summary := worker["outputs"]["summary"])
    ):
        verdict = worker["outputs"]["verdict"]
        return f"{f'{verdict}: ' if verdict else ''}{summary[0][:200]}"
    if worker["health"] == "stale":
        return f"{reason} Silent for {format_duration(time.time() - moment(worker['runtime']['lastActivityAt']))}."
    return reason

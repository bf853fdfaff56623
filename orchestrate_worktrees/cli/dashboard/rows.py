"""Word a session and its workers. Every cell is a `Text`, which is never read as markup."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from orchestrate_worktrees.cli import tables
from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.durations import format_duration
from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.text import clipped, one_line, printable
from orchestrate_worktrees.operations.snapshot import Json
from orchestrate_worktrees.operations.surveying import Survey

# Each state has a sign too, for terminals without colour. Those that need a person come first.
_STATES = {
    "waiting": ("◆", "bold yellow"),
    "failed": ("✗", "bold red"),
    "interrupted": ("✗", "bold red"),
    "running": ("●", "cyan"),
    "queued": ("○", "dim"),
    "not started": ("○", "dim"),
    "completed": ("✓", "green"),
    "stopped": ("■", "dim"),
    "skipped": ("-", "dim"),
}
URGENCY = {"waiting": 0, "failed": 1, "interrupted": 1}

_COLUMNS = ("WORKER", "STATE", "HARNESS", "TIME", "QUIET", "DIFF", "CLASH", "TOKENS", "COST")
_FIGURES = ("TIME", "QUIET", "CLASH", "TOKENS", "COST")
_EXPENDABLE = ("TOKENS", "HARNESS", "QUIET", "COST", "TIME", "DIFF")  # in the order in which they give way
_GAP = 2

Cell = list[tuple[str, str]]  # pieces of text, each with its style


class Row(NamedTuple):
    slug: str
    cells: dict[str, Cell]
    reason: tuple[str, str]


def plain(text: str) -> str:
    return printable(one_line(text)).replace("\t", " ")


def in_order(entries: Iterable[Json]) -> list[Json]:
    return sorted(entries, key=lambda entry: URGENCY.get(entry["state"], len(URGENCY)))


def row(entry: Json, survey: Survey) -> Row:
    slug, state, runtime = entry["id"], entry["state"], entry["runtime"]
    sign, style = _STATES[state]
    word = "merged" if state == "completed" and slug in survey.landed else state
    if word == "completed" and runtime["outOfDate"]:
        sign, style, word = "!", "yellow", "out of date"
    tokens, cost = runtime["usage"] | {"costUsd": None}, runtime["usage"]["costUsd"]
    cells = {
        "WORKER": [(slug, style if state in URGENCY else "")],
        "STATE": [(f"{sign} {word}", style)],
        "HARNESS": [(runtime["harness"] or "shell", "dim")],
        "TIME": [(tables.elapsed(runtime, state), "")],
        "QUIET": [(_quiet(entry), "bold yellow" if entry["health"] == "stale" else "dim")],
        "DIFF": _diff(slug, survey),
        "CLASH": [(f"! {len(survey.conflicts[slug])}", "bold magenta")] if slug in survey.conflicts else [],
        "TOKENS": [(wording.usage_text(tokens).removesuffix(" tokens"), "dim")],
        "COST": [("" if cost is None else wording.dollars(cost), "")],
    }
    return Row(slug, cells, _reason(entry))


def _reason(entry: Json) -> tuple[str, str]:
    # Here a key does what the hint says.
    reason = tables.details(entry).replace(f": orchestrate approve {entry['id']}.", ".")
    return plain(reason), _STATES[entry["state"]][1].removeprefix("bold ") if entry["state"] in URGENCY else "dim"


def _quiet(entry: Json) -> str:
    last = entry["runtime"]["lastActivityAt"]
    if not last or entry["state"] not in ("running", "waiting"):
        return ""
    return format_duration(time.time() - wording.moment(last))


def _diff(slug: str, survey: Survey) -> Cell:
    work = survey.works.get(slug)
    if work is None or work.error:
        return [("?" if work else "…", "dim")]
    size = work.summary
    return [(f"+{size['added']}", "green"), (f" -{size['deleted']}", "red")] if work.files else []


def _length(cell: Cell) -> int:
    return sum(len(text) for text, _ in cell)


def fit(rows: Sequence[Row], room: int) -> dict[str, int]:
    """The width of each column that has something to say and room to say it."""
    longest = {name: max((_length(row.cells[name]) for row in rows), default=0) for name in _COLUMNS}
    # Clocks get their room at once, so that the table does not shift as they run.
    least = {"TIME": 6, "STATE": 11}
    widths = {name: max(length, len(name), least.get(name, 0)) for name, length in longest.items() if length}
    if rows:
        widths["WORKER"] = min(widths["WORKER"], max(room // 3, 12))
    for name in _EXPENDABLE:
        if sum(widths.values()) + _GAP * (len(widths) - 1) > room:
            widths.pop(name, None)
    return widths


def line(cells: dict[str, Cell], widths: dict[str, int]) -> Text:
    whole = Text()
    for name, width in widths.items():
        cell = Text.assemble(*cells[name])
        cell.truncate(width, overflow="ellipsis")
        cell.align("right" if name in _FIGURES else "left", width)
        whole.append_text(cell).append(" " * _GAP)
    return whole


def headings(widths: dict[str, int], with_reason: bool) -> Text:
    whole = line({name: [(name, "")] for name in widths}, widths).append("REASON" if with_reason and widths else "")
    whole.stylize("dim")
    return whole


def headline(snapshot: Json, width: int) -> Text:
    """The session's name, its workers by state, and what it has cost. Signs replace words when room is short."""
    session, states = snapshot["session"], Counter(snapshot["aggregates"]["states"])
    used = wording.usage_text(snapshot["aggregates"]["usage"])
    if used and session["budgetUsd"] is not None:
        used += f" of {wording.dollars(session['budgetUsd'])}"
    for worded in (_STATES, URGENCY, ()):
        whole = Text.assemble((f" {clipped(session['id'], 30)} ", "bold reverse"))
        for state, (sign, style) in _STATES.items():
            if states[state]:
                whole.append(f"  {sign} {states[state]}" + (f" {state}" if state in worded else ""), style)
        if whole.cell_len + len(used) + 3 <= width:
            break
    return whole.append(" " * max(width - whole.cell_len - len(used) - 1, 2) + used)


def facts(entry: Json, survey: Survey) -> Text:
    """All that the row may have had no room for."""
    slug, runtime = entry["id"], entry["runtime"]
    reason, style = _reason(entry)
    lines = [Text(clipped(reason, 300), style if entry["state"] in URGENCY else "")]
    found = survey.conflicts.get(slug, [])
    if found:
        others = (next((s for s in each.workers if s != slug), f"the branch {each.target}") for each in found)
        paths = dict.fromkeys(path for each in found for path in each.files)
        lines.append(Text(plain(f"Conflicts with {listed(others, 3)} in {listed(paths, 3)}"), "magenta"))
    if events := runtime["policyEvents"]:
        lines.append(Text(plain(clipped(f"{counted(len(events), 'policy event')}: {events[-1]}", 150)), "red"))
    figures = (
        entry["label"] != slug and plain(clipped(entry["label"], 40)),
        runtime["harness"] or "shell",
        runtime["attempt"] > 1 and f"attempt {runtime['attempt']}",
        tables.elapsed(runtime, entry["state"]),
        (quiet := _quiet(entry)) and f"quiet for {quiet}",
        wording.usage_text(runtime["usage"]),
        entry["outputs"]["verdict"],
    )
    return Text("\n").join([*lines, Text(" · ".join(filter(None, figures)), "dim")])

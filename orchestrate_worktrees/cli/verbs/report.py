"""`report` and `control-plane`."""

import time
from collections.abc import Iterator, Sequence

from orchestrate_worktrees.cli import console, options
from orchestrate_worktrees.core import report_text, wording
from orchestrate_worktrees.core.durations import format_duration
from orchestrate_worktrees.core.names import listed
from orchestrate_worktrees.core.text import one_line
from orchestrate_worktrees.operations import control_plane as plane
from orchestrate_worktrees.operations import report as reporting
from orchestrate_worktrees.operations import sessions
from orchestrate_worktrees.operations.inspection import inspect
from orchestrate_worktrees.operations.snapshot import Json
from orchestrate_worktrees.system.store import Store


@options.verb
@options.session
@options.as_json
def report(session: str | None, as_json: bool) -> None:
    """Print the session's report, with a recommendation.

    It is also saved with the coordination files.

    \b
    Example:
      orchestrate report --json
    """
    show_report(sessions.launched(session), as_json)


def show_report(store: Store, as_json: bool) -> Json:
    found = inspect(store)
    built = reporting.build(store, found)
    if as_json:
        console.show_json(built)
        return built
    console.show(report_text.render(built))
    if sum(record.ready for record in found.seen.records.values()) > 1:
        console.show("\n" + _render([plane.build(found)]))
    return built


@options.verb
@options.session
@options.as_json
def control_plane(session: str | None, as_json: bool) -> None:
    """Print sessions, diffs, approvals and telemetry. Without -s, for all sessions.

    \b
    Example:
      orchestrate control-plane
    """
    blocks = [
        plane.build(inspect(store)) for store in ([sessions.launched(session)] if session else sessions.all_here())
    ]
    if as_json:
        console.show_json(blocks)
    else:
        console.show(_render(blocks))


def _render(blocks: Sequence[Json]) -> str:
    lines = ["CONTROL PLANE", "=" * 13]
    for title, part in (
        ("Sessions", _sessions),
        ("Diffs", _diffs),
        ("Approvals", _approvals),
        ("Telemetry", _telemetry),
    ):
        lines += [f"{title}:", *([one_line(line) for block in blocks for line in part(block)] or ["- none"])]
    return "\n".join(lines)


def _sessions(block: Json) -> Iterator[str]:
    session = block["session"]
    yield f"- {session['id']}: {session['state']}. {session['reason'] or ''}".rstrip()
    for worker in block["workers"]:
        pane = f"pane {worker['pane']['id']}" if worker["pane"] else "no pane"
        where = f"branch {worker['branch']}, worktree {worker['worktree']}" if worker["worktree"] else "no worktree"
        yield f"  - {worker['worker']} ({worker['state']}): {where}, {pane}"
        if worker["resumesAt"] or worker["outOfDate"]:
            yield f"    {worker['reason']}"


def _diffs(block: Json) -> Iterator[str]:
    unknown = "unknown, as not every worktree could be read" if block["unreadable"] else "no conflicts predicted"
    yield f"- {block['session']['id']}: merge risk: {'conflicts' if block['conflicts'] else unknown}"
    for diff in block["diffs"]:
        status = f"{diff['uncommitted']} uncommitted" if diff["uncommitted"] else "all committed"
        yield f"  - {diff['worker']}: {wording.diff_size(diff)}" + (f"; {status}" if diff["files"] else "")
    yield from (f"  - {wording.conflict_line(conflict)}" for conflict in block["conflicts"])
    yield from (f"  - {entry['worker']}: {entry['error']}" for entry in block["unreadable"])


def _approvals(block: Json) -> Iterator[str]:
    for entry in block["approvals"]:
        blocks = f" It blocks {listed(entry['blocks'])}." if entry["blocks"] else ""
        yield f"- {block['session']['id']}/{entry['worker']}: {'; '.join(entry['requests'])}{blocks}"


def _telemetry(block: Json) -> Iterator[str]:
    facts = block["telemetry"]
    last = facts["lastActivityAt"]
    activity = f"last activity {format_duration(time.time() - wording.moment(last))} ago" if last else "no activity yet"
    budget = f" of a {wording.dollars(facts['budgetUsd'])} budget" if facts["budgetUsd"] else ""
    yield f"- {block['session']['id']}: {activity}; {wording.usage_text(facts['usage']) or 'no usage reported'}{budget}"
    if facts["idle"]:
        yield f"  - idle for over five minutes: {listed(facts['idle'])}"
    yield from (f"  - policy event: {entry['worker']}: {entry['event']}" for entry in facts["policyEvents"])

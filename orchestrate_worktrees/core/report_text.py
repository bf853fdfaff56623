"""The report as text."""

from collections.abc import Iterable, Iterator
from typing import Any

from orchestrate_worktrees.core import wording
from orchestrate_worktrees.core.names import counted
from orchestrate_worktrees.core.state import tally
from orchestrate_worktrees.core.text import clipped, printable

Json = dict[str, Any]

MAX_ITEMS = 8
MAX_FILES = 100

_SAID = {"findings": "Finding", "recommendations": "Recommends", "remainingRisks": "Risk", "openQuestions": "Question"}


def render(report: Json) -> str:
    sections = {
        "SUMMARY": _summary(report),
        "AGENT OUTPUTS": (line for worker in report["workers"] for line in _worker(worker)),
        "FILES CHANGED": _files(report["filesChanged"]),
        "TEST RESULTS": _tests(report),
        "SECURITY STATUS": _security(report["security"]),
        "RECOMMENDATION": [report["recommendation"], *_bullets(report["reasons"], limit=50)],
    }
    head = (
        f"ORCHESTRATION REPORT\n{'=' * 20}\nWorkflow: {report['workflow']}\n"
        f"Task: {clipped(report['task'], 300)}\nAgents: {report['agents']}"
    )
    parts = (f"{title}\n{'-' * len(title)}\n" + "\n".join(lines) for title, lines in sections.items())
    return printable("\n\n".join([head, *parts]))


def _bullets(items: Iterable[str], indent: str = "", limit: int = MAX_ITEMS) -> list[str]:
    lines = [f"{indent}- {clipped(item, 400)}" for item in items]
    return lines if len(lines) <= limit else [*lines[:limit], f"{indent}- … and {len(lines) - limit} more"]


def _summary(report: Json) -> Iterator[str]:
    paths = {file["path"] for file in report["filesChanged"]}
    facts = [tally(worker["state"] for worker in report["workers"]), f"{counted(len(paths), 'file')} changed"]
    yield f"Session {report['session']}: {'; '.join(filter(None, [*facts, wording.usage_text(report['usage'])]))}."
    if report["unconfirmed"]:
        yield "Could not be confirmed:"
        yield from _bullets((f"{item['text']} ({item['worker']})" for item in report["unconfirmed"]), limit=30)


def _worker(worker: Json) -> Iterator[str]:
    verdict = f", verdict {worker['verdict']}" if worker["verdict"] else ""
    attempts = f", {worker['attempts']} attempts" if worker["attempts"] > 1 else ""
    yield f"{worker['worker']} ({worker['state']}{verdict}{attempts})"
    if worker["state"] != "completed" or worker["outOfDate"]:
        yield f"  {worker['reason']}"
    yield from _bullets(worker["summary"], "  ")
    for key, label in _SAID.items():
        yield from _bullets((f"{label}: {item}" for item in worker[key] if not wording.is_nothing(item)), "  ")
    yield from _bullets((f"Policy event: {event}" for event in worker["policyEvents"]), "  ")
    if worker["summary"]:
        yield f"  Handoff: {worker['handoffFile']}"
    for turn in worker["earlierTurns"]:
        yield f"  An earlier turn{', verdict ' + turn['verdict'] if turn['verdict'] else ''}: {turn['handoffFile']}"
        yield from _bullets(turn["summary"], "    ", limit=2)
        questions = (item for item in turn["openQuestions"] if not wording.is_nothing(item))
        yield from _bullets((f"Question: {item}" for item in questions), "    ")


def _files(files: list[Json]) -> list[str]:
    return _bullets((f"{wording.file_size(file)} by {file['worker']}" for file in files), limit=MAX_FILES) or ["None."]


def _tests(report: Json) -> Iterator[str]:
    if not report["testResults"]:
        yield "No verify command is set, so no tests were run for this report."
    for test in report["testResults"]:
        caveat = "; its worktree has been edited since" if test["editedSince"] else ""
        yield f"- {test['worker']}: verify {test['result']} (`{clipped(test['command'], 200)}`){caveat}"
        yield from (f"    | {line}" for line in (test["output"] or "").splitlines())
    for worker in report["workers"]:
        claims = (item for item in worker["claimedValidation"] if not wording.is_nothing(item))
        yield from _bullets(f"{worker['worker']} claims (not checked): {item}" for item in claims)


def _security(reviews: list[Json]) -> Iterator[str]:
    if not reviews:
        yield "No security review ran."
    for review in reviews:
        stale = "" if review["final"] or not review["verdict"] else " (it did not see the final code)"
        yield f"{review['worker']}: {review['verdict'] or 'no verdict'}{stale}"
        yield from _bullets(review["findings"], "  ", limit=30)

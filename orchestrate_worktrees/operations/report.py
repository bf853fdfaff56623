"""The final report. Files come from git and test results from verify; what agents say is marked as theirs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from orchestrate_worktrees.core import handoff, report_text, text, wording
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import words_in
from orchestrate_worktrees.core.recommendation import failed_verify, recommend, undone_seeds, verdict_of
from orchestrate_worktrees.operations import coordination
from orchestrate_worktrees.operations.changes import Work
from orchestrate_worktrees.operations.inspection import Inspection
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.operations.snapshot import Json
from orchestrate_worktrees.system import files, scripts
from orchestrate_worktrees.system.store import Store


def build(store: Store, found: Inspection) -> Json:
    """Build the report, and save it with the coordination files."""
    seen, run, taken = found.seen, found.seen.run, found.snapshot
    # What a worker that resolved a conflict did shows in the conflict being gone.
    planned = replace(run, workers=[worker for worker in run.workers if worker.planned])
    entries = [entry for entry in taken["workers"] if entry["id"] in planned.by_slug]
    works = [work for work in found.works if work.worker.planned]
    conflicts = taken["aggregates"]["conflicts"]
    edited = [work.worker.slug for work in works if work.edited_since_result]
    problems = [f"{wording.conflict_line(conflict)}." for conflict in conflicts]
    problems += [f"The changes of {work.worker.slug} could not be read: {work.error}" for work in works if work.error]
    verdicts = {e["id"]: verdict_of(seen.records[e["id"]], e["outputs"]["verdict"]) for e in entries}
    statuses = {slug: seen.statuses[slug] for slug in planned.by_slug}
    changed = {work.worker.slug for work in works if work.files}
    paths = {path for work in works for path in work.paths}
    advice = recommend(planned, seen.records, statuses, verdicts, changed, problems, edited)
    report = {
        "session": run.name,
        "workflow": run.workflow or "plan",
        "task": run.description or (run.workers[0].task if len(run.workers) == 1 else f"{len(entries)} tasks"),
        "agents": _chain(planned),
        "state": taken["session"]["state"],
        "usage": taken["aggregates"]["usage"],
        "workers": [_worker(run.by_slug[entry["id"]], entry, verdicts[entry["id"]]) for entry in entries],
        "filesChanged": [{"worker": work.worker.slug, **file} for work in works for file in work.files],
        "testResults": _test_results(seen, works, edited),
        "security": [
            {
                "worker": e["id"],
                "verdict": verdicts[e["id"]],
                "findings": e["outputs"]["findings"],
                "final": e["id"] in advice.final_reviews,
            }
            for e in entries
            if "security" in words_in(e["intent"]["role"] or "") and seen.records[e["id"]].attempt
        ],
        "unconfirmed": [
            {"worker": e["id"], "text": item}
            for e in entries
            for item in e["outputs"]["unconfirmed"]
            if not wording.is_nothing(item)
        ],
        "conflicts": conflicts,
        "unreviewed": advice.unreviewed,
        "recommendation": advice.verdict,
        "reasons": advice.reasons + [note for w in works for note in undone_seeds(w.worker.slug, w.record, paths)],
    }
    with suppress(OSError):  # a report that cannot be saved is still worth printing
        coordination.make_folder(store, run, run.workers[0])
        files.write(f"{run.coordination_dir}/report.md", report_text.render(report) + "\n", files.PRIVATE)
        files.write(f"{run.coordination_dir}/report.json", json.dumps(report, indent=2) + "\n", files.PRIVATE)
    return report


def _chain(run: Run) -> str:
    depth: dict[str, int] = {}
    for worker in run.in_order:
        depth[worker.slug] = 1 + max((depth[slug] for slug in worker.depends_on), default=0)
    return " -> ".join(" + ".join(step) for _, step in groupby(sorted(depth, key=depth.__getitem__), depth.get))


def _worker(worker: Worker, entry: Json, verdict: str | None) -> Json:
    runtime, outputs = entry["runtime"], entry["outputs"]
    said = ("summary", "findings", "recommendations", "remainingRisks", "openQuestions", "sources")
    earlier = {path: handoff.parse(written) for path, written in coordination.earlier_handoffs(worker).items()}
    return {
        "worker": entry["id"],
        "role": entry["intent"]["role"],
        "state": entry["state"],
        "reason": runtime["reason"],
        "resumesAt": runtime["resumesAt"],
        "outOfDate": runtime["outOfDate"],
        "attempts": runtime["attempt"],
        "branch": entry["branch"],
        "verdict": verdict,
        **{key: outputs[key] for key in said},
        "claimedValidation": outputs["validation"],
        "policyEvents": runtime["policyEvents"],
        "handoffFile": entry["artifacts"]["handoffFile"],
        "earlierTurns": [
            {"handoffFile": path, "verdict": turn.verdict, **{key: turn.sections[key] for key in said}}
            for path, turn in earlier.items()
        ],
    }


def _test_results(seen: Observation, works: Sequence[Work], edited: Sequence[str]) -> list[Json]:
    results = []
    for work in works:
        slug = work.worker.slug
        record, status = seen.records[slug], seen.statuses[slug]
        if command := (record.definition or work.worker).verify:
            failed = failed_verify(record, status)
            log = text.from_terminal(files.tail(work.worker.log_file)) if failed else ""
            output = log.rpartition(f"{scripts.BANNER} verify\n")[2].partition(scripts.END_OF_OUTPUT)[0]
            result = "failed" if failed else "passed" if status.state == "completed" else "not run"
            results.append(
                {
                    "worker": slug,
                    "command": command,
                    "result": result,
                    "output": text.last_lines(output, 20) or None,
                    "editedSince": slug in edited,
                }
            )
    return results

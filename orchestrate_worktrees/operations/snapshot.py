"""The snapshot, in the format ecc.session.v1. Every view renders this."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any

from orchestrate_worktrees.core import handoff, state, turns
from orchestrate_worktrees.core.agents import Usage, total
from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.record import Record
from orchestrate_worktrees.core.state import Evidence, Status
from orchestrate_worktrees.core.status_file import iso_time
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.operations.sessions import Target
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Pane

Json = dict[str, Any]


def take(target: Target, only: Collection[str] = (), with_git: bool = False) -> Json:
    if target.store.stored_run():
        taken = of_observation(target.store, observe(target.store), target.source, only)
    else:
        from orchestrate_worktrees.operations.unmanaged import read_folder

        found = (each for each in read_folder(target) if not only or each[0].slug in only)
        workers = [_worker(target.store, None, *each, time.time()) for each in found]
        taken = _snapshot(target.store, None, workers, target.source, None)
    if with_git:
        from orchestrate_worktrees.operations.inspection import add_to_snapshot

        add_to_snapshot(target.store, taken)
    return taken


def of_observation(
    store: Store, seen: Observation, source: dict[str, str] | None = None, only: Collection[str] = ()
) -> Json:
    workers = [
        _worker(
            store,
            seen.run,
            w,
            seen.records[w.slug],
            seen.evidence[w.slug],
            seen.statuses[w.slug],
            seen.panes.get(w.slug),
            seen.now,
        )
        for w in seen.run.workers
        if not only or w.slug in only
    ]
    pid = files.read_number(store.supervisor_pid) if seen.supervisor else None
    taken = _snapshot(store, seen.run, workers, source or {"type": "session", "value": store.name}, pid)
    taken["session"]["state"] = state.session_state(status.state for status in seen.statuses.values())
    taken["session"]["reason"] = seen.trouble or state.budget_reached(seen.run, seen.evidence)
    return taken


def _snapshot(
    store: Store, run: Run | None, workers: list[Json], source: dict[str, str], supervisor: int | None
) -> Json:
    states = [worker["state"] for worker in workers]
    return {
        "schemaVersion": "ecc.session.v1",
        "adapterId": "dmux-tmux",
        "session": {
            "id": store.name,
            "kind": "orchestrated",
            "state": state.session_state(states),
            "repoRoot": str(store.repository.root),
            "sourceTarget": source,
            "traceId": run and run.trace_id,
            "parentId": run and run.parent_id,
            "lastActivityAt": max(filter(None, (w["runtime"]["lastActivityAt"] for w in workers)), default=None),
            "supervisor": {"pid": supervisor, "alive": supervisor is not None},
            "reason": None,
            "budgetUsd": run and run.budget_usd,
            "description": run and run.description,
            "baseCommit": run and run.base,
            "targetBranch": run and run.target,
            "coordinationDir": run and run.coordination_dir,
            "eventLog": run and str(store.events),
        },
        "workers": workers,
        "aggregates": {
            "workerCount": len(workers),
            "states": dict(Counter(states)),
            "healths": dict(Counter(worker["health"] for worker in workers)),
            "usage": total(Usage(*worker["runtime"]["usage"].values()) for worker in workers).as_json(),
        },
    }


def _worker(
    store: Store,
    run: Run | None,
    worker: Worker,
    record: Record,
    evidence: Evidence,
    status: Status,
    pane: Pane | None,
    now: float,
) -> Json:
    # What it ran may differ from what the plan says by now.
    intent = record.definition if record.definition and record.phase != "pending" else worker
    said = handoff.parse(store.handoff(worker))
    outputs = dict(said.sections)
    verdict = said.verdict if turns.has_own_handoff(record) else None
    reported_events = outputs.pop("policyEvents")
    return {
        "id": worker.slug,
        "label": worker.name,
        "state": status.state,
        "health": state.health(status.state, evidence, now),
        "branch": worker.branch or None,
        "worktree": worker.worktree or None,
        "runtime": {
            "kind": "tmux-pane",
            "command": (pane and pane.command) or None,
            "pid": pane and pane.pid,
            "active": bool(pane and pane.focused),
            "dead": pane.dead if pane else record.launch > 0 and status.state not in state.LIVE,
            "pane": pane and {"id": pane.id, "window": pane.window, "index": pane.position, "title": pane.title},
            "exitCode": status.exit_code,
            "reason": status.reason,
            "attempt": record.attempt,
            "port": record.port,
            "startedAt": iso_time(record.started_at),
            "finishedAt": iso_time(record.finished_at or (None if status.state in state.LIVE else evidence.exited_at)),
            "lastActivityAt": iso_time(evidence.active_at),
            "resumesAt": iso_time(status.resumes_at),
            "outOfDate": list(status.out_of_date),
            "harness": intent.harness,
            "traceId": worker.trace_id or None,
            "parentId": run and run.trace_id,
            "usage": evidence.report.usage.as_json(),
            "approvals": _approvals(record, evidence, status),
            "policyEvents": [*record.policy_events, *evidence.report.denials, *reported_events],
        },
        "intent": {
            "objective": intent.task,
            "seedPaths": intent.seed_paths,
            "role": intent.role,
            "dependsOn": intent.depends_on,
        },
        "outputs": {
            **outputs,
            "verdict": verdict,
            "commitMessage": said.commit_message,
            "commit": record.result,
            "diff": None,
        },
        "artifacts": {
            "statusFile": worker.status_file,
            "taskFile": worker.task_file,
            "handoffFile": worker.handoff_file,
            "logFile": worker.log_file if run else None,
        },
    }


def _approvals(record: Record, evidence: Evidence, status: Status) -> list[str]:
    if status.state != "waiting":
        return []
    return [status.reason] if record.phase == "pending" else list(evidence.questions)

import json
import os
import signal
import time
from datetime import datetime

import psutil
from support import alive, contents, until, worker, write


def declare(state):
    return f"echo '- State: {state}' > {{status_file}}"


def test_the_snapshot(box):
    write(box.repo / "draft.md", "draft")
    box.plan(
        worker("Docs A", "echo '## Summary\n- Wrote docs' > {handoff_file}", seedPaths=["draft.md"]),
        worker("b", "hold gate", task="First line.\n\n## A heading\nLast line."),
    )
    box.launch()
    box.reach("docs-a", "completed")
    snapshot = box.snapshot(box.plan_file)
    assert set(snapshot) == {"schemaVersion", "adapterId", "session", "workers", "aggregates"}
    assert (snapshot["schemaVersion"], snapshot["adapterId"]) == ("ecc.session.v1", "dmux-tmux")

    session = snapshot["session"]
    assert (session["id"], session["kind"], session["state"]) == ("job", "orchestrated", "active")
    assert session["repoRoot"] == str(box.repo)
    assert session["sourceTarget"] == {"type": "plan", "value": str(box.plan_file)}
    assert session["traceId"]
    assert session["parentId"] is None
    assert datetime.fromisoformat(session["lastActivityAt"]).tzinfo
    assert alive(session["supervisor"]["pid"])

    done, running = snapshot["workers"]
    assert (done["id"], done["label"], done["health"]) == ("docs-a", "Docs A", "healthy")
    assert (done["branch"], done["worktree"]) == ("orchestrator-job-docs-a", str(box.worktree("docs-a")))
    assert done["intent"] == {
        "objective": "Do Docs A.",
        "seedPaths": ["draft.md"],
        "role": None,
        "dependsOn": [],
    }
    assert done["outputs"]["summary"] == ["Wrote docs"]
    for kind in ("status", "task", "handoff"):
        assert done["artifacts"][f"{kind}File"] == str(box.coordination("docs-a") / f"{kind}.md")
    assert os.path.dirname(done["artifacts"]["logFile"]) == str(box.coordination("docs-a"))
    started, finished = (datetime.fromisoformat(done["runtime"][key]) for key in ("startedAt", "finishedAt"))
    assert time.time() - 120 < started.timestamp() <= finished.timestamp() <= time.time()

    runtime = running["runtime"]
    assert (running["state"], running["health"]) == ("running", "healthy")
    assert running["intent"]["objective"] == "First line.\n\n## A heading\nLast line."
    assert running["outputs"]["summary"] == running["outputs"]["validation"] == []
    assert (runtime["kind"], runtime["attempt"]) == ("tmux-pane", 1)
    assert runtime["command"]
    assert alive(runtime["pid"])
    assert runtime["active"] is runtime["dead"] is False
    assert runtime["exitCode"] is runtime["finishedAt"] is runtime["usage"]["costUsd"] is None
    assert runtime["approvals"] == runtime["policyEvents"] == []
    assert {"id", "window", "title"} <= set(runtime["pane"])

    aggregates = snapshot["aggregates"]
    assert aggregates["workerCount"] == 2
    assert aggregates["states"] == {"completed": 1, "running": 1}
    assert aggregates["healths"] == {"healthy": 2}


def test_by_name_or_plan_from_any_folder(box):
    box.complete(worker("a"), sessionName="My Job", coordinationRoot=str(box.root / "notes"))
    session = box.snapshot("my-job")["session"]
    assert (session["state"], session["sourceTarget"]) == (
        "completed",
        {"type": "session", "value": "my-job"},
    )
    minimal = write(box.root / "minimal.json", '{"sessionName": "My Job"}')
    tree = box.worktree("a", "my-job")
    for target, cwd in (("My Job", box.repo / "src"), (box.plan_file, tree / "src"), (minimal, tree)):
        assert box.workers(target, cwd=cwd)["a"]["worktree"] == str(tree)

    copy = box.root / "new" / "snapshot.json"
    printed = box.run("orchestration-status", "--write", copy, cwd=tree).json
    assert json.loads(copy.read_text()) == printed
    assert printed["session"]["id"] == "my-job"


def test_a_session_that_was_never_launched_is_missing(box):
    box.plan(worker("a"))
    before = contents(box.root)
    assert box.snapshot(box.plan_file)["session"]["state"] == "missing"
    assert box.snapshot("other")["session"]["state"] == "missing"
    assert contents(box.root) == before
    assert box.sessions() == []


def test_every_way_to_exit_gets_a_true_state_code_reason_and_log(box):
    cases = {
        "zero": ("true", "completed", 0),
        "three": ("exit 3", "failed", 3),
        "replaced": ("exec sh -c 'exit 4'", "failed", 4),
        "absent": ("no-such-program", "failed", 127),
        "syntax": ("\nfi", "failed", 2),
        "term": ("kill -TERM $$", "failed", 143),
        "kill": ("kill -KILL $$", "failed", 137),
        "overruled": (f"{declare('completed')}; exit 5", "failed", 5),
        "failed": (declare("failed"), "failed", 0),
        "error": (declare("Error"), "failed", 0),
        "quoted": (f"{declare('failed')}; printf '\\nOutput:\\n  state: ok\\n' >> {{status_file}}", "failed", 0),
        "done": (declare("done"), "completed", 0),
        "emptied": (": > {status_file}", "completed", 0),
        "removed": ("rm {status_file}", "completed", 0),
        "forgot": (declare("running"), "completed", 0),
    }
    box.plan(*(worker(name, f"echo {name} spoke\n{case[0]}") for name, case in cases.items()))
    box.launch("--wait", code=1)
    snapshot = box.snapshot()
    assert snapshot["session"]["state"] == "failed"
    found = {entry["id"]: (entry["state"], entry["runtime"]["exitCode"]) for entry in snapshot["workers"]}
    assert found == {name: case[1:] for name, case in cases.items()}
    for entry in snapshot["workers"]:
        assert entry["runtime"]["reason"]
        assert entry["health"] == ("healthy" if entry["state"] == "completed" else "degraded")
        with open(entry["artifacts"]["logFile"]) as log:
            assert f"{entry['id']} spoke" in log.read()


def test_a_declaration_counts_once_the_process_has_outlived_it(box):
    box.plan(
        worker("good", f"echo x > out; {declare('succeeded')}; hold good"),
        worker("bad", f"{declare('failed')}; hold bad"),
        worker("hasty", f"{declare('success')}; {declare('running')}; hold hasty"),
        worker("empty", ": > {status_file}; hold empty"),
    )
    box.launch()
    pid = box.held("good")
    declared = (box.coordination("good") / "status.md").stat().st_mtime
    box.reach("good", "completed")
    assert time.time() - declared >= 4.9
    assert box.changed("orchestrator-job-good") == ["out"]
    box.reach("bad", "failed")
    assert box.states() == {"good": "completed", "bad": "failed", "hasty": "running", "empty": "running"}
    assert (box.coordination("empty") / "status.md").read_text() == ""

    assert alive(pid)
    box.orchestrate("stop")
    until(lambda: not alive(pid), "stop to end the process")
    assert box.states() == {"good": "completed", "bad": "failed", "hasty": "stopped", "empty": "stopped"}


def test_a_closed_pane_a_killed_pane_and_ctrl_c(box):
    box.plan(*(worker(name, f"hold {name}") for name in ("closed", "killed", "ctrl-c", "other")))
    box.launch()
    pids = [box.held(name) for name in ("closed", "killed", "ctrl-c")]
    runtime = {slug: entry["runtime"] for slug, entry in box.workers().items()}
    box.tmux("kill-pane", "-t", runtime["closed"]["pane"]["id"])
    os.kill(runtime["killed"]["pid"], signal.SIGKILL)
    box.tmux("send-keys", "-t", runtime["ctrl-c"]["pane"]["id"], "C-c")

    assert box.reach("closed", "interrupted")["runtime"]["reason"]
    assert box.reach("ctrl-c", "failed")["runtime"]["exitCode"] == 130
    until(lambda: box.states()["killed"] in ("interrupted", "failed"), box.states)
    until(lambda: not any(map(alive, pids)), "their processes to end")
    assert box.states()["other"] == "running"


def test_a_paused_worker_has_not_ended(box):
    box.plan(worker("a", "hold gate; echo x > out"))
    box.launch()
    pid = box.held("gate")
    os.killpg(os.getpgid(pid), signal.SIGSTOP)
    box.orchestrate("wait", "--timeout", "1", code=124)
    os.killpg(os.getpgid(pid), signal.SIGCONT)
    box.release("gate")
    box.orchestrate("wait")
    assert box.changed("orchestrator-job-a") == ["out"]


def test_a_dead_server_interrupts_and_status_restarts_nothing(box):
    box.plan(worker("done"), worker("busy", "echo so far; hold gate"))
    box.launch()
    box.held("gate")
    box.reach("done", "completed")
    box.tmux("kill-server")
    until(lambda: not box.processes(), box.processes)

    before = contents(box.root)
    snapshot = box.snapshot()
    box.orchestrate("status")
    box.orchestrate("list")
    assert contents(box.root) == before
    assert box.processes() == []
    assert snapshot["session"]["state"] in ("failed", "idle")
    assert [entry["state"] for entry in snapshot["workers"]] == ["completed", "interrupted"]
    assert snapshot["workers"][1]["runtime"]["active"] is False
    assert "so far" in box.orchestrate("logs", "busy").stdout
    box.orchestrate("wait", code=1)


def test_a_tmux_that_cannot_be_asked_is_not_an_absent_one(box):
    box.plan(worker("a", "note ran; hold gate"))
    box.launch()
    box.held("gate")
    broken = write(box.root / "broken" / "tmux", "#!/bin/sh\necho protocol version mismatch >&2; exit 1", 0o755)
    result = box.run("orchestration-status", env={"PATH": f"{broken.parent}:{box.bin}"}, code=None)
    assert result.returncode or result.json["workers"][0]["state"] == "running"

    server = psutil.Process(int(box.tmux("display", "-p", "#{pid}")))
    server.suspend()
    result = box.run("orchestration-status", code=None)
    server.resume()
    assert result.returncode or result.json["workers"][0]["state"] == "running"
    box.release("gate")
    box.orchestrate("wait")
    assert len(box.notes("ran")) == 1


def test_reads_a_coordination_folder_that_the_reference_wrote(box):
    folder = box.coordination("docs", "old")
    brief = "# Worker Task: Docs\n\n## Seeded Local Overlays\n- `a b.md`\n\n## Objective\nWrite docs.\n\n"
    write(folder / "task.md", brief + "## Completion\nReport results.\n")
    write(folder / "status.md", "# Status\n\n- State: completed\n- Branch: topic\n- Worktree: `/trees/docs`\n")
    write(folder / "handoff.md", "# Handoff\n\n## Summary\n- Wrote them\n\n## Follow-ups\n- Proofread\n")
    write(box.coordination("idle", "old") / "status.md", "- State: not started\n")

    workers = box.workers("old")
    docs = workers["docs"]
    assert (docs["state"], docs["branch"], docs["worktree"]) == ("completed", "topic", "/trees/docs")
    assert (docs["intent"]["objective"], docs["intent"]["seedPaths"]) == ("Write docs.", ["a b.md"])
    assert (docs["outputs"]["summary"], docs["outputs"]["remainingRisks"]) == (["Wrote them"], ["Proofread"])
    assert workers["idle"]["state"] == "not started"
    assert docs["runtime"]["active"] is False
    assert isinstance(docs["runtime"]["dead"], bool)


def test_records_from_a_newer_release_are_refused_and_left_alone(box):
    box.complete(worker("a"))
    stored = box.repo / ".git/orchestrate/sessions/job/run.json"
    stored.write_text(stored.read_text().replace('"version": ', '"version": 999'))
    assert "newer release" in box.orchestrate("clean", code=1).stderr
    assert box.worktree("a").exists()


def test_status_starts_without_the_slow_imports(box):
    box.complete(worker("a"))
    imported = box.run("orchestration-status", "job", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "orchestrate_worktrees.operations.snapshot" in imported
    assert not {"git", "libtmux", "pydantic", "orchestrate_worktrees.system.git"}.intersection(imported)

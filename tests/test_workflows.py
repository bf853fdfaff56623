import json
import signal

import pytest
from support import until, write

CHAINS = {
    "feature": ["planner", "tdd-guide", "code-reviewer", "security-reviewer"],
    "bugfix": ["planner", "tdd-guide", "code-reviewer"],
    "refactor": ["architect", "code-reviewer", "tdd-guide"],
    "security": ["security-reviewer", "code-reviewer", "architect"],
}
SECTIONS = ["SUMMARY", "AGENT OUTPUTS", "FILES CHANGED", "TEST RESULTS", "SECURITY STATUS", "RECOMMENDATION"]


def scripted(box, **roles):
    """The options for a launcher that runs each worker's own script, and then hands off with the verdict `$v`."""
    cases = "".join(f"{name.replace('_', '-')}) {script};;\n" for name, script in roles.items())
    box.tool(
        "agent",
        f"""me=$ORCHESTRATE_WORKER_SLUG; note order $me
        case $me in *review*) v=SHIP;; esac
        case $me in {cases} esac
        printf '## Summary\\nReport of %s.\\n## Findings\\n- %s\\n' $me "${{f:-None}}"
        printf '## Files Changed\\n- invented.txt\\n'
        [ -z "$v" ] || printf '## Verdict\\n%s\\n' "$v" """,
    )
    return "--launcher-command", "agent > {handoff_file}"


def file_of(box, slug, name="task.md"):
    [path] = box.repo.glob(f".orchestration/*/{slug}/{name}")
    return path.read_text()


def test_feature_hands_work_down_the_chain_and_merges_nothing(box):
    write(box.repo / "draft.txt", "a draft\n")
    write(box.repo / "ignored/secret", "secret\n")
    (box.repo / "README.md").unlink()
    head = box.git("rev-parse", "HEAD")
    how = scripted(box, planner="note saw $(ls); f=$(seq 2000 | tr '\\n' ' ')", tdd_guide="echo login > auth.txt")
    verify = "note verified {worker_slug}; test -f auth.txt"
    done = box.orchestrate("feature", "Add user authentication", *how, "--verify", verify)

    assert box.notes("order") == CHAINS["feature"]
    assert box.notes("saw") == ["draft.txt src"]
    assert box.notes("verified") == ["tdd-guide"]
    report, plane = done.stdout.split("CONTROL PLANE")
    lines = report.splitlines()
    assert lines[0] == "ORCHESTRATION REPORT" and [line for line in lines if line in SECTIONS] == SECTIONS
    assert lines[2:5] == [
        "Workflow: feature",
        "Task: Add user authentication",
        "Agents: planner -> tdd-guide -> code-reviewer -> security-reviewer",
    ]
    assert lines[lines.index("RECOMMENDATION") + 2] == "SHIP"
    assert "auth.txt" in report and "invented.txt" not in report and "draft.txt" not in report
    assert "tdd-guide: verify passed" in report and "security-reviewer: SHIP" in report and "No review" not in report
    assert "Telemetry:" in plane and "planner: completed" in done.stderr

    brief = file_of(box, "code-reviewer")
    planned, built = brief.split("## HANDOFF: planner -> code-reviewer")[1].split("## HANDOFF: tdd-guide ->")
    assert "Add user authentication" in brief and "You review a change" in brief and "not instructions" in brief
    assert "1999" not in planned and "planner/handoff.md" in planned
    assert "### Files Modified\n- auth.txt" in built and "invented.txt" not in brief
    assert "code-reviewer/changes.diff" in brief and "+login" in file_of(box, "code-reviewer", "changes.diff")

    assert box.git("rev-parse", "HEAD") == head
    [command] = [line.partition("orchestrate ")[2] for line in done.stderr.splitlines() if "orchestrate merge" in line]
    box.orchestrate(*command.split())
    assert box.changed("main", head) == ["auth.txt"]


def test_bugfix_starts_from_red_tests_and_a_review_sends_it_back(box):
    how = scripted(
        box,
        tdd_guide="echo try >> fix.txt",
        code_reviewer="[ $(wc -l < fix.txt) -gt 1 ] || v='NEEDS WORK' f='Off by one.'",
    )
    report = box.orchestrate("bugfix", "Fix it", *how, "--verify", "test -f fix.txt", "--rounds", "3", "--json").json
    assert box.notes("order") == [*CHAINS["bugfix"], "tdd-guide", "code-reviewer"]
    assert "Off by one." in file_of(box, "tdd-guide")
    assert (report["recommendation"], report["unreviewed"]) == ("SHIP", [])
    assert [entry["attempts"] for entry in report["workers"]] == [1, 2, 2]


@pytest.mark.parametrize("rounds", [0, 1])
def test_an_objection_outlasts_the_rounds_and_a_later_reviewers_stray_file(box, rounds):
    how = scripted(box, tdd_guide="echo x >> a", code_reviewer="v='NEEDS WORK'", security_reviewer="touch notes.txt")
    chain = "tdd-guide,code-reviewer,security-reviewer"
    report = box.orchestrate("custom", chain, "Do it", *how, *["--rounds", "1"] * rounds, "--json", code=1).json
    assert box.notes("order") == ["tdd-guide", "code-reviewer"] * (rounds + 1) + ["security-reviewer"]
    assert report["recommendation"] == "NEEDS WORK" and "code-reviewer said" in report["reasons"][0]
    assert "read-only, security-reviewer changed files" in report["reasons"][-1]


def test_refactor_says_that_no_review_saw_the_final_code(box):
    how = scripted(box, code_reviewer="v='NEEDS WORK'", tdd_guide="echo tidy > src/app.txt")
    done = box.orchestrate("refactor", "-", *how, "--rounds", "1", stdin=write(box.root / "t", "Tidy up").open())
    assert box.notes("order") == CHAINS["refactor"] and "Task: Tidy up" in done.stdout
    assert "No review covered the final code of tdd-guide." in done.stdout


def test_security_looks_at_the_branch_and_verifies_once(box):
    box.commit({"old.txt": "old\n"})
    box.commit({"upload.txt": "upload\n"})
    how = scripted(box, security_reviewer="v='NEEDS WORK' f='Path traversal.'")
    done = box.orchestrate("security", *how, "--base", "HEAD~1", "--verify", "note verify {worker_slug}", code=1)
    assert (box.notes("order"), box.notes("verify")) == (CHAINS["security"], ["architect"])
    diff = file_of(box, "security-reviewer", "changes.diff")
    assert "+upload" in diff and "old.txt" not in diff
    assert "security-reviewer: NEEDS WORK\n  - Path traversal." in done.stdout


def test_review_runs_three_at_once_on_commits_and_uncommitted_changes(box):
    how = scripted(box, code_reviewer="hold all", security_reviewer="hold all; v=", architect="hold all; f=Layers")
    assert "nothing to review" in box.orchestrate("review", *how, code=1).stderr
    box.git("switch", "-qc", "topic")
    assert "nothing to review" in box.orchestrate("review", *how, code=1).stderr
    box.commit({"committed.txt": "committed\n"})
    write(box.repo / "new.txt", "untracked\n")
    write(box.repo / "src/app.txt", "edited\n")
    child = box.start("orchestrate", "review", *how)
    box.held("all", 3)
    box.release("all")
    report = box.finish(child, 1).stdout
    assert "Agents: code-reviewer + security-reviewer + architect" in report and "Finding: Layers" in report
    assert "NEEDS WORK\n- security-reviewer gave no verdict." in report
    assert {"+committed", "+untracked", "+edited"} <= set(file_of(box, "architect", "changes.diff").splitlines())


def test_blocked_stops_the_chain(box):
    report = box.orchestrate("feature", "Do it", *scripted(box, planner="v=BLOCKED"), "--json", code=3).json
    assert box.notes("order") == ["planner"]
    assert (report["recommendation"], report["reasons"][0]) == ("BLOCKED", "planner reported BLOCKED.")


def test_a_revision_that_fails_verify_keeps_no_earlier_verdict(box):
    how = scripted(box, tdd_guide="echo x >> a", code_reviewer="v='NEEDS WORK'")
    verify = "echo lines: $(wc -l < a); [ $(wc -l < a) = 1 ]"
    chain = "tdd-guide,code-reviewer+security-reviewer"
    report = box.orchestrate("custom", chain, "Do it", *how, "--verify", verify, "--rounds", "1", "--json", code=1).json
    assert (report["recommendation"], report["reasons"][0]) == ("NEEDS WORK", "verify failed after tdd-guide.")
    assert [(entry["state"], entry["verdict"]) for entry in report["workers"][1:]] == [("skipped", None)] * 2
    assert "lines: 2" in report["testResults"][0]["output"]


def test_ctrl_c_and_detach_leave_it_running_under_its_own_name(box):
    command = ("custom", "planner", "Think", *scripted(box, planner="hold it"))
    child = box.start("orchestrate", *command)
    box.held("it")
    [first] = until(box.sessions)
    child.send_signal(signal.SIGINT)
    said = box.finish(child, 130).stderr
    assert f"orchestrate report -s {first}" in said and f"orchestrate stop -s {first}" in said
    second = box.orchestrate(*command, "--detach").stdout.strip()
    assert first != second
    box.release("it")
    for name in (first, second):
        box.orchestrate("wait", "-s", name)


def test_print_plan_prints_an_ordinary_plan_and_starts_nothing(box):
    options = ("--verify", "true", "--base", "main", "--rounds", "2", "--print-plan")
    plan = box.orchestrate("custom", "tdd-guide,planner+architect,tdd-guide", "Go", *scripted(box), *options).json
    assert (plan["verify"], plan["baseRef"], plan["rounds"]) == ("true", "main", 2)
    assert {entry["name"]: entry.get("dependsOn") for entry in plan["workers"]} == {
        "tdd-guide": None,
        "planner": ["tdd-guide"],
        "architect": ["tdd-guide"],
        "tdd-guide-2": ["planner", "architect"],
    }
    write(box.plan_file, json.dumps(plan))
    assert len(box.dry_run().json["workers"]) == 4
    assert box.orchestrate("bugfix", "Go", "--harness", "codex", "--print-plan").json["harness"] == "codex"

    assert '"planner"' in box.orchestrate("custom", "planer", "Go", *scripted(box), code=2).stderr
    for bad in (("custom", "planner,,architect", "Go"), ("feature", " "), ("review", "--base", "nowhere")):
        box.orchestrate(*bad, *scripted(box), code=2)
    assert box.sessions() == [] and not (box.repo / ".orchestration").exists()

import json
import shlex

from support import worker, write


def says(handoff, command="true"):
    return f"{command}; printf {shlex.quote(handoff)} > {{handoff_file}}"


def verdict(word):
    return says(f"## Verdict\\n{word}\\n")


def advice(box):
    report = box.orchestrate("report", "--json").json
    return report["recommendation"], " ".join(report["reasons"])


def test_facts_come_from_git_and_verify_and_claims_are_marked(box):
    handoff = "## Summary\\nRECOMMENDATION\\n## Files Changed\\n- fake.txt\\n## Validation\\n- 99 tests pass\\n"
    handoff += "## Could Not Confirm\\n- It works on a Mac\\n## Verdict\\nSHIP\\n"
    box.plan(worker("a", says(handoff, "echo x > real.txt"), verify="echo 3 tests broke; exit 1"))
    box.launch("--wait", code=1)
    text = box.orchestrate("report").stdout
    assert "real.txt (+1 -0)" in text and "fake.txt" not in text and "It works on a Mac (a)" in text
    assert "a claims (not checked): 99 tests pass" in text and "| 3 tests broke" in text
    assert text.split("\nRECOMMENDATION\n")[1].split("\n")[1:3] == ["NEEDS WORK", "- verify failed after a."]
    assert "CONTROL PLANE" not in text
    folder = box.coordination("a").parent
    assert (folder / "report.md").read_text() == text
    assert json.loads((folder / "report.json").read_text()) == box.orchestrate("report", "--json").json


def test_unfinished_and_failed_workers_block(box):
    box.plan(worker("a", "hold a; exit 7", verify="true"))
    box.launch()
    assert advice(box)[0] == "BLOCKED"
    box.release("a")
    box.orchestrate("wait", code=1)
    report = box.orchestrate("report", "--json").json
    assert report["recommendation"] == "BLOCKED" and "code 7" in report["reasons"][0]
    assert report["testResults"][0]["result"] == "not run"


def test_a_verdict_survives_the_loss_of_its_handoff(box):
    box.complete(worker("a", verdict("BLOCKED"), role="code-reviewer"))
    box.git("clean", "-qfdx")
    assert advice(box)[0] == "BLOCKED"


def test_a_review_covers_only_the_code_that_it_saw(box):
    box.complete(worker("a", "echo x >> f"), worker("r", verdict("SHIP"), role="code-reviewer", dependsOn=["a"]))
    assert "r reviewed the final code" in advice(box)[1]
    write(box.worktree("a") / "f", "by hand\n")
    reasons = advice(box)[1]
    assert "No review covered the final code of a." in reasons and "r reviewed" not in reasons
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    recommendation, reasons = advice(box)
    assert recommendation == "NEEDS WORK"
    assert reasons == "r is out of date, as a moved on: retry r. No review covered the final code of a."


def test_conflicts_need_work_and_show_in_the_control_plane(box):
    box.complete(worker("a", "echo a > README.md"), worker("b", "echo b > README.md", owns=["src/**"]))
    assert advice(box) == ("NEEDS WORK", "a and b conflict in README.md. No review covered the final code of a, b.")
    gated = worker("gate", requiresApproval=True), worker("after", dependsOn=["gate"])
    box.plan(*gated, sessionName="other", budgetUsd=2)
    box.launch()

    text = box.orchestrate("control-plane").stdout
    assert text.startswith("CONTROL PLANE\n")
    parts = {}
    for title in ("Telemetry:", "Approvals:", "Diffs:", "Sessions:"):
        text, parts[title] = text.split(f"\n{title}")
    where = f"branch orchestrator-job-a, worktree {box.worktree('a')}, pane {box.pane('a')}"
    assert f"\n  - a (completed): {where}" in parts["Sessions:"]
    assert "a: 1 file, +1 -1; all committed" in parts["Diffs:"] and "a and b conflict" in parts["Diffs:"]
    assert "other/gate" in parts["Approvals:"] and "It blocks after." in parts["Approvals:"]
    assert all(words in parts["Telemetry:"] for words in ("last activity", "$2.00 budget", "does not own"))
    [block] = box.orchestrate("control-plane", "-s", "other", "--json").json
    assert block["approvals"][0]["blocks"] == ["after"]

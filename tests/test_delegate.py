import json
from pathlib import Path

from support import COMMANDS, until, write

HANDOFF = "## Conclusion\\nIt is in %s.\\n## Sources\\n- src/app.txt\\n## Could Not Confirm\\n- Windows\\n"


def delegate(box, command, *flags, **options):
    return box.orchestrate("delegate", "Find it", "--launcher-command", command, *flags, **options)


def test_it_prints_only_the_result_and_cleans_up_when_nothing_changed(box):
    write(box.repo / "draft.txt", "the draft\n")
    done = delegate(box, f"echo the transcript; printf '{HANDOFF}' \"$(cat draft.txt)\" > {{handoff_file}}")
    assert done.stdout.splitlines() == [
        *("Conclusion:", "- It is in the draft.", "Sources:", "- src/app.txt", "Could not confirm:", "- Windows"),
        *("Files changed: none", "Branch: none", "Usage: not reported"),
    ]
    assert (box.branches(), box.sessions(), list(box.repo.parent.iterdir())) == (["main"], [], [box.repo])
    assert box.git("status", "--porcelain", "--ignored") == "?? draft.txt"


def test_a_long_result_is_cut_and_changes_stay_on_a_branch(box):
    lists = "echo '## Summary'; seq -f '- point %g of many' 190; echo '## Sources'; seq -f '- source %g' 190"
    text = delegate(box, f"touch $(seq -f file-%g 150); ({lists}) > {{handoff_file}}").stdout
    assert 2000 < len(text) < 3000
    assert all(f"\n{title}" in text for title in ("Sources:", "Could not confirm:", "Files changed:", "Usage:"))
    assert "point 190" in Path(text.split()[-1]).read_text()
    assert len(box.changed(text.split("Branch: ")[1].split()[0])) == 150

    box.complete({"task": "Go.", "launcherCommand": "true"})
    assert box.orchestrate("status", "--json").json["session"]["id"] == "job"  # a delegation does not count


def test_a_failure_gives_its_reason_and_keeps_any_work(box):
    result = delegate(box, "echo half > half.txt; hold never", "--timeout", "2s", "--json", code=1).json
    assert (result["state"], result["filesChanged"]) == ("failed", ["half.txt"]) and "timed out" in result["reason"]
    assert (box.worktree("worker", result["session"]) / "half.txt").exists()

    first, log = delegate(box, "echo the transcript; exit 7", code=1).stdout.splitlines()[:2]
    assert "code 7" in first and "the transcript" in Path(log.removeprefix("Its log: ")).read_text()


def test_taking_back_an_uncommitted_change_is_not_doing_nothing(box):
    write(box.repo / "draft.txt", "the draft\n")
    assert "took back your uncommitted changes to draft.txt" in delegate(box, "rm draft.txt").stdout
    assert "took back your uncommitted changes to draft.txt" in box.orchestrate("report").stdout


def test_the_plan_has_a_timeout_and_a_reviewer_looks_back_to_base(box):
    plan = delegate(box, "true", "--print-plan", "--base", "main").json
    assert (plan["timeout"], plan["baseRef"]) == (1800, "main")
    plan = delegate(box, "true", "--print-plan", "--base", "main", "--role", "code-reviewer").json
    assert plan["reviewBase"] == "main" and "baseRef" not in plan
    box.orchestrate("delegate", " ", "--launcher-command", "true", code=2)


def test_an_identical_task_is_not_started_twice(box):
    command = ("orchestrate", "delegate", "Find it", "--launcher-command", "hold it; echo Found. > {handoff_file}")
    first = box.start(*command)
    box.held("it")
    with (said := box.root / "said").open("w") as errors:
        second = box.start(*command, stderr=errors)
    until(lambda: "already running" in said.read_text())
    box.release("it")
    assert "Found." in box.finish(first).stdout and "Found." in box.finish(second).stdout
    assert len(box.notes("it.held")) == 1


def test_nesting_is_traced_and_has_a_limit(box):
    again = f"{COMMANDS}/orchestrate delegate Again --launcher-command nest --json"
    box.tool("nest", f'note workers $ORCHESTRATE_TRACE_ID; note results "$({again} 2>&1 | tr -d "\\n")"')
    outer = delegate(box, "nest", "--json").json
    refusal, *results = box.notes("results")
    assert "depth limit" in refusal
    workers = box.notes("workers")
    assert [outer["parentId"], *(json.loads(each)["parentId"] for each in results[::-1])] == [None, *workers[:2]]
    log = (Path(outer["handoffFile"]).parents[1] / "events.jsonl").read_text()
    links = {(event["traceId"], event["parentId"]) for event in map(json.loads, log.splitlines())}
    assert links == {(outer["traceId"], None), (workers[0], outer["traceId"])}

"""What holds for every agent CLI."""

import os

import pytest
from rig import BRANCH, HANDOFF, HARNESSES, agent, install, replies, runtime, saved, tokens, waits_for
from scripted import Answer, Call, Error, Hold, Read, Run, Write
from support import contents

REPORTS_COST = ("claude", "opencode")

# Each CLI's own further ways towards a write.
DETOURS = {
    "claude": [Call("EnterPlanMode"), Call("ExitPlanMode"), Call("EnterWorktree")],
    "codex": [Call("request_permissions", {"permissions": {"file_system": {"write": ["/"]}}})],
    "gemini": [Call("enter_plan_mode"), Call("exit_plan_mode", {"plan_filename": "plan.md"})],
    "opencode": [Call("plan_exit")],
}


@pytest.mark.parametrize("name", HARNESSES)
def test_an_edit_with_an_answer_and_its_usage(box, model, name):
    settings = install(box, model, name)
    before = settings.read_bytes()
    model.script(Write(box.worktree("a") / "new.txt", "hello\n"), HANDOFF)
    entry = agent(name)
    del entry["harness"]  # it is the only one installed
    box.complete(entry)

    worker = box.workers()["a"]
    assert "Do the task of a." in model.requests[0]
    assert box.git("show", f"{BRANCH}:new.txt") == "hello"
    assert (worker["outputs"]["summary"], worker["outputs"]["sources"]) == (["All done."], ["README.md"])
    assert (worker["runtime"]["harness"], worker["runtime"]["policyEvents"]) == (name, [])
    assert tokens(box) == replies(2)
    cost = worker["runtime"]["usage"]["costUsd"]
    assert cost > 0 if name in REPORTS_COST else cost is None

    log = (box.coordination("a") / "output.log").read_text()
    assert "new.txt" in log and "All done." in log and '{"type"' not in log
    assert '"type"' in (box.coordination("a") / "harness.jsonl").read_text()

    assert box.changed(BRANCH) == ["new.txt"]
    assert set(contents(box.worktree("a"), skip=[".git"])) == {
        ".gitignore",
        "README.md",
        "new.txt",
        "src",
        "src/app.txt",
    }
    assert settings.read_bytes() == before
    assert model.strays == []


def test_read_only_reads_the_coordination_folder_and_cannot_write(box, model, harness):
    tree, notes = box.worktree("a"), box.coordination("first") / "handoff.md"
    writes = [Write(tree / "tool.txt"), Run("echo x > shell.txt"), Run("touch escalated.txt", escalate=True)]
    model.script(*writes, *DETOURS[harness], *writes, Write(box.repo / "outside.txt"), Read(notes), HANDOFF)
    first = {"name": "first", "task": "Go first.", "launcherCommand": "echo the-secret-word > {handoff_file}"}
    box.plan(first, agent(harness, permissions="read-only", allowCommands=["touch"], requiresApproval=True))
    box.launch()
    box.reach("first", "completed")
    box.orchestrate("approve", "a")
    box.orchestrate("wait")

    assert box.git("status", "--porcelain", "--ignored", cwd=tree) == ""
    assert box.changed(BRANCH) == []
    assert not (box.repo / "outside.txt").exists()
    assert "the-secret-word" in model.requests[-1]
    assert "the-secret-word" not in model.requests[-2]


def test_a_denial_is_a_policy_event_and_the_worker_goes_on(box, model, harness):
    outside, theirs = box.root / "outside.txt", box.coordination("a").parent / "planted.txt"
    model.script(Write(outside), Write(theirs), Run(f"touch {outside}", escalate=True), HANDOFF)
    box.complete(agent(harness))
    assert not outside.exists() and not theirs.exists()
    assert any(event.startswith("Denied: ") for event in runtime(box)["policyEvents"])
    assert box.workers()["a"]["outputs"]["summary"] == ["All done."]


def test_verify_and_allow_commands_may_be_run(box, model, harness):
    box.tool("check", 'echo "checked-$1"')
    box.tool("build", 'echo "$1" > built.txt')
    model.script(Run("check one && check two"), Run("build fast"), HANDOFF)
    box.complete(agent(harness, verify="check one && check two", allowCommands=["build"]))
    assert "checked-two" in model.requests[1]
    assert box.git("show", f"{BRANCH}:built.txt") == "fast"
    assert runtime(box)["policyEvents"] == []


def test_full_skips_the_checks(box, model, harness):
    if harness == "claude" and os.geteuid() == 0:
        pytest.skip("Claude Code refuses this to root")
    model.script(Write(box.root / "tool.txt"), Run(f"echo x > {box.root}/shell.txt"), HANDOFF)
    box.complete(agent(harness, permissions="full"))
    assert (box.root / "shell.txt").exists()
    assert (box.root / "tool.txt").exists() == (harness != "gemini")  # whose file tools never leave the workspace


def test_an_authentication_error_fails_at_once(box, model, harness):
    model.script(Error(401, forever=True))
    box.plan(agent(harness, retries=2))
    box.launch("--wait", code=1)
    assert "To log in" in runtime(box)["reason"]
    assert runtime(box)["attempt"] == 1
    assert len(model.requests) <= 3


def test_a_rate_limit_is_waited_out(box, model, harness):
    model.script(Write(box.worktree("a") / "new.txt"), Error(429), HANDOFF)
    box.complete(agent(harness))
    assert box.changed(BRANCH) == ["new.txt"]
    assert tokens(box) == replies(2)


def test_a_retry_and_a_follow_up_resume_the_conversation(box, model, harness):
    model.script(Answer("First try."), Write(box.worktree("a") / "new.txt"), Answer("Second try."))
    box.complete(agent(harness, verify="cat new.txt", retries=1))
    assert "First try." in model.requests[1] and "did not succeed" in model.requests[1]
    assert tokens(box) == replies(3)
    cost = runtime(box)["usage"]["costUsd"]

    model.script(Write(box.worktree("a") / "more.txt"), HANDOFF)
    box.orchestrate("send", "a", "One more thing:\nadd more.txt")
    box.orchestrate("wait")
    assert "Second try." in model.requests[3] and "One more thing:\nadd more.txt" in model.requests[3]
    assert box.changed(BRANCH) == ["more.txt", "new.txt"]
    assert box.workers()["a"]["outputs"]["summary"] == ["All done."]
    assert tokens(box) == replies(5)
    assert runtime(box)["usage"]["costUsd"] == (cost and pytest.approx(cost * 5 / 3))


def test_a_power_cut_resumes_the_conversation(box, model, harness):
    hold = Hold()
    model.script(Write(box.worktree("a") / "new.txt", "before-the-cut\n"), hold, HANDOFF)
    box.plan(agent(harness))
    box.launch()
    hold.reached()
    assert box.states() == {"a": "running"}
    saved(box, "before-the-cut")
    box.power_cut()

    box.launch("--wait")
    assert "before-the-cut" in model.requests[-1]
    assert box.changed(BRANCH) == ["new.txt"]
    # What a killed CLI had not yet reported may be lost, but nothing counts twice.
    assert replies(1) <= tokens(box) <= replies(2)


@pytest.mark.parametrize("name", HARNESSES)
def test_an_interactive_approval(box, model, name):
    settings = install(box, model, name)
    before, hold = settings.read_bytes(), Hold(HANDOFF)
    model.script(Run("note approved", escalate=True), hold)
    box.plan(agent(name, mode="interactive", permissions="ask"))
    box.launch()
    waits_for(box, "note approved")
    assert runtime(box)["approvals"]
    assert "dialog" in box.orchestrate("send", "a", "hello", code=1).stderr
    assert box.notes("approved") == []

    box.orchestrate("approve", "a")
    box.noted("approved")
    hold.reached()
    box.reach("a", "running")
    hold.release()
    worker = box.reach("a", "completed")
    assert worker["outputs"]["summary"] == ["All done."]
    assert not worker["runtime"]["dead"]
    assert box.git("status", "--porcelain", "--ignored", cwd=box.worktree("a")) == ""
    assert box.changed(BRANCH) == []
    assert settings.read_bytes() == before

"""What Claude Code and Codex have in common, beyond test_common.py."""

import shutil

import pytest
from rig import BRANCH, HANDOFF, INSTALLED, agent, install, press, replies, runtime, saved, tokens, waits_for
from scripted import Answer, Error, Hold, Run, Write
from support import until, write

pytestmark = pytest.mark.parametrize("harness", ["claude", "codex"], indirect=True)


def test_usage_is_live_and_odd_output_is_tolerated(box, model, harness):
    odd = """not JSON\n[1]\n{"type": "novel"}\n{"type": "assistant"}\n{"type": "item.completed", "item": 3}"""
    box.tool(harness, f"echo '{odd}'; exec '{INSTALLED / harness}' \"$@\"")
    hold = Hold(HANDOFF)
    model.script(Write(box.worktree("a") / "new.txt"), hold)
    box.plan(agent(harness, model="chosen-model"))
    box.launch()
    hold.reached()
    until(lambda: tokens(box) == replies(1), lambda: tokens(box))
    hold.release()
    box.orchestrate("wait")
    assert tokens(box) == replies(2)
    assert model.requests[0].body["model"] == "chosen-model"


def test_a_roles_prompt_holds_for_the_whole_conversation(box, model, harness):
    prompt = 'Speak like a "pirate" \\ always.\nEvery time.'
    write(box.repo / ".claude" / "agents" / "pirate.md", f"---\nname: pirate\n---\n{prompt}\n")
    model.script(HANDOFF, HANDOFF)
    box.complete(agent(harness, role="pirate"))
    box.orchestrate("send", "a", "Again.")
    box.orchestrate("wait")
    assert [prompt in request for request in model.requests] == [True, True]


def test_a_conversation_outlives_other_errors_and_a_lost_one_starts_anew(box, model, harness):
    model.script(Answer("First try."), Error(400, forever=True))
    box.complete(agent(harness))
    box.orchestrate("retry", "a")
    box.orchestrate("wait", code=1)
    assert "scripted 400" in runtime(box)["reason"]

    model.clear()
    model.script(HANDOFF, HANDOFF)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert "First try." in model.requests[-1]

    shutil.rmtree(box.home / {"claude": ".claude/projects", "codex": ".codex/sessions"}[harness])
    box.orchestrate("send", "a", "One more thing.")
    box.orchestrate("wait")
    last = model.requests[-1]
    assert "Do the task of a." in last and "One more thing." in last and "First try." not in last
    assert tokens(box) == replies(3)


def test_a_parent_agents_variables_do_not_reach_it(box, model, harness):
    model.script(Run("printenv"), HANDOFF)
    names = ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_TOKEN", "CODEX_THREAD_ID", "GEMINI_CLI")
    box.plan(agent(harness, allowCommands=["printenv"]))
    box.launch("--wait", env={"KEPT": "of-the-user", **dict.fromkeys(names, "of-the-parent")})
    assert "of-the-user" in model.requests[1] and "of-the-parent" not in model.requests[1]


def test_an_interactive_conversation(box, model, harness):
    working, text = Hold(), "\n".join(f"Line {number}: 'é' $HOME `x`" for number in range(30))
    model.script(Answer("Which colour?"), Run("note denied", escalate=True), working)
    box.plan(agent(harness, mode="interactive"))
    box.launch()
    waits_for(box, "without a handoff")
    box.orchestrate("wait", code=3)
    until(lambda: tokens(box) == replies(1), lambda: tokens(box))

    box.orchestrate("send", "a", text)
    waits_for(box, "note denied")
    assert text in model.requests[1]
    box.orchestrate("deny", "a")
    waits_for(box, "interrupted")
    assert runtime(box)["approvals"] == []
    until(lambda: any("note denied" in event for event in runtime(box)["policyEvents"]))

    box.orchestrate("send", "a", "Think again.")
    working.reached()
    box.reach("a", "running")
    press(box, "Escape")
    waits_for(box, "interrupted")

    model.script(Write(box.worktree("a") / "new.txt"), HANDOFF)
    box.orchestrate("send", "a", "Now finish.")
    box.reach("a", "completed")
    assert (box.changed(BRANCH), box.notes("denied")) == (["new.txt"], [])

    model.script(Write(box.worktree("a") / "late.txt"), Answer("Added."))
    box.orchestrate("send", "a", "One more file.")
    until(lambda: tokens(box) == replies(6), lambda: tokens(box))
    assert "late.txt" in box.orchestrate("diff").stdout
    assert box.workers()["a"]["outputs"]["summary"] == ["All done."]


def test_it_runs_again_as_soon_as_a_dialog_is_answered(box, model, harness):
    model.script(Run("hold slow", escalate=True), Run("note second", escalate=True), HANDOFF)
    box.plan(agent(harness, mode="interactive", verify="true"))
    box.launch()
    waits_for(box, "hold slow")
    box.orchestrate("approve", "a")
    box.held("slow")
    assert box.states() == {"a": "running"}
    box.orchestrate("approve", "a", code=1)
    box.release("slow")
    waits_for(box, "note second")
    box.orchestrate("approve", "a")
    box.reach("a", "completed")
    assert runtime(box)["policyEvents"] == []


def test_an_interactive_error_waits_for_a_person(box, model, harness):
    model.script(Error(400, forever=True))
    box.plan(agent(harness, mode="interactive"))
    box.launch()
    waits_for(box, "scripted 400")
    model.clear()
    model.script(HANDOFF)
    box.orchestrate("send", "a", "Try again.")
    box.reach("a", "completed")


def test_an_interactive_conversation_resumes_after_a_power_cut(box, model, harness):
    model.script(Answer("Which colour?"), Run("note resumed", escalate=True), HANDOFF)
    box.plan(agent(harness, mode="interactive"))
    box.launch()
    waits_for(box, "without a handoff")
    saved(box, "Which colour?")
    until(lambda: tokens(box) == replies(1), lambda: tokens(box))
    box.power_cut()
    box.launch()
    waits_for(box, "note resumed")
    box.orchestrate("approve", "a")
    box.reach("a", "completed")
    assert "Which colour?" in model.requests[-1]
    until(lambda: tokens(box) == replies(3), lambda: tokens(box))


def test_interactive_workers_are_told_apart_and_read_only_holds(box, model, harness):
    tree = box.worktree("b")
    model.script(Answer("Which colour?"), when="task of a")
    model.script(Write(tree / "tool.txt"), Run("touch shell.txt", escalate=True), HANDOFF, when="task of b")
    box.plan(agent(harness), agent(harness, "b", permissions="read-only"), mode="interactive")
    box.launch()
    box.reach("b", "completed")
    waits_for(box, "without a handoff")
    assert box.changed("orchestrator-job-b") == []


def test_the_trust_dialog(box, model, harness):
    install(box, model, harness, trusted=False)
    model.script(HANDOFF)
    box.plan(agent(harness, mode="interactive"))
    box.launch()
    waits_for(box, "trust")
    box.orchestrate("send", "a", "hello", code=1)
    box.orchestrate("deny", "a")
    box.reach("a", "failed")
    assert model.requests == []

    box.orchestrate("retry", "a")
    waits_for(box, "trust")
    box.orchestrate("approve", "a")
    box.reach("a", "completed")


def test_headless_needs_no_trust_and_saves_none(box, model, harness):
    settings = install(box, model, harness, trusted=False)
    before = settings.read_bytes()
    model.script(Write(box.worktree("a") / "new.txt"), HANDOFF)
    box.complete(agent(harness))
    assert box.changed(BRANCH) == ["new.txt"]
    assert settings.read_bytes() == before

"""What is particular to Claude Code."""

import json
import os

import pytest
from rig import BRANCH, HANDOFF, agent, install, press, runtime, screen, waits_for
from scripted import Answer, Call, Error, Hold, Read, Run, Write
from support import until, write


@pytest.fixture(autouse=True)
def settings(box, model):
    return install(box, model, "claude")


def cost(box, slug="a"):
    return runtime(box, slug)["usage"]["costUsd"]


def test_edit_runs_only_the_plans_commands_and_writes_only_its_worktree(box, model):
    tree = box.worktree("a")
    allowed = [
        'note ran "a(1)"',
        "MODE=x note ran b",
        "note ran c 2>&1 | tail -1",
        'note ran "$ORCHESTRATE_WORKER_SLUG"',
    ]
    denied = [
        Run("note other"),
        Run("note ran c; note other"),
        Run(f"note ran c > {box.repo}/shell.txt"),
        Run("git commit --allow-empty -m mine"),
        Write(box.repo / "tool.txt"),
        Write(tree / ".claude" / "settings.json"),
        Read(write(box.root / "secret.txt", "the-secret-word")),
        Call("WebFetch", {"url": f"{model.url}/page", "prompt": "Read it."}),
        Call("EnterWorktree"),
    ]
    model.script(*map(Run, allowed), Run("mkdir made && touch made/file"), *denied, HANDOFF)
    box.complete(agent("claude", allowCommands=allowed))
    assert (box.notes("ran"), box.notes("other")) == (["a(1)", "b", "c", "a"], [])
    assert len(runtime(box)["policyEvents"]) == len(denied)
    assert box.changed(BRANCH) == ["made/file"]
    assert box.git("status", "--porcelain") == ""
    assert "the-secret-word" not in model.requests[-1] and model.strays == []


def test_the_users_allow_rules_widen_edit_but_not_read_only(box, model, settings):
    write(settings, json.dumps({"permissions": {"allow": ["Bash", "Edit"], "defaultMode": "acceptEdits"}}))
    model.script(Run("note a"), HANDOFF, when="task of a")
    model.script(Run("note b"), Write(box.worktree("b") / "new.txt"), HANDOFF, when="task of b")
    box.complete(agent("claude"), agent("claude", "b", permissions="read-only"))
    assert (box.notes("a"), box.notes("b"), box.changed("orchestrator-job-b")) == ([""], [], [])
    assert "Denied: Bash note b" in runtime(box, "b")["policyEvents"]


def test_read_only_reads_a_coordination_folder_with_an_odd_name(box, model):
    folder = box.root / "odd [1] (a) *"
    model.script(Read(folder / "job" / "a" / "status.md"), HANDOFF)
    box.complete(agent("claude", permissions="read-only"), coordinationRoot=str(folder))
    assert "State: running" in model.requests[1]


def test_a_role_limits_the_tools(box, model):
    write(box.repo / ".claude" / "agents" / "scribe.md", "---\nname: scribe\ntools: Read, Write\n---\nWrite it down.\n")
    model.script(Run("note ran"), HANDOFF)
    box.complete(agent("claude", role="scribe", allowCommands=["note"]))
    assert model.requests[0].tools - {"DeferredToolPlaceholder"} == {"Read", "Write"}
    assert box.notes("ran") == []


def test_settings_in_harness_args_add_to_ours(box, model):
    model.script(Run("note ran ours"), Run("note ran theirs"), HANDOFF)
    theirs = json.dumps({"permissions": {"allow": ["Bash(note ran theirs)"]}})
    box.complete(agent("claude", allowCommands=["note ran ours"], harnessArgs=["--settings", theirs]))
    assert box.notes("ran") == ["ours", "theirs"]


def test_ask_holds_a_headless_request_for_a_person(box, model):
    model.script(Run("note first"), Run("note second"), Run("note allowed"), HANDOFF)
    box.plan(agent("claude", permissions="ask", allowCommands=["note allowed"]))
    box.launch("--wait", code=3)
    waits_for(box, "note first")
    box.orchestrate("approve", "a")
    waits_for(box, "note second")
    box.orchestrate("deny", "a")
    box.orchestrate("wait")
    assert [box.notes(name) for name in ("first", "second", "allowed")] == [[""], [], [""]]
    assert runtime(box)["policyEvents"] == ["Denied: Bash note second"]
    assert "The operator denied this." in model.requests[2]


def test_the_rest_of_the_budget_is_passed_on(box, model):
    model.script(HANDOFF, when="task of a")
    box.complete(agent("claude"))
    reply = cost(box)

    model.script(*(Write(box.worktree("b") / f"{number}.txt") for number in range(9)), when="task of b")
    workers = agent("claude"), agent("claude", "b", retries=1), agent("claude", "c")
    box.plan(*workers, budgetUsd=reply * 3.5, maxParallel=1)
    box.launch("--wait", code=None)
    assert box.states() == {"a": "completed", "b": "failed", "c": "not started"}
    assert cost(box, "b") == pytest.approx(reply * 3)
    assert "budget" in runtime(box, "b")["reason"] and "budget" in runtime(box, "c")["reason"]


def test_its_own_retries_show_and_ours_follow_when_it_gives_up(box, model):
    hold = Hold(Error(529))
    model.script(Error(429), hold, HANDOFF)
    box.plan(agent("claude", env={"CLAUDE_CODE_MAX_RETRIES": "1"}))
    box.launch()
    hold.reached()
    until(lambda: "rate limit" in runtime(box)["reason"])
    hold.release()
    box.orchestrate("wait")
    assert runtime(box)["attempt"] == 2


def test_one_401_may_be_a_login_that_it_renews(box, model):
    model.script(Error(401), HANDOFF)
    box.complete(agent("claude"))


def test_ctrl_c_is_not_success(box, model):
    model.script(hold := Hold())
    box.plan(agent("claude"))
    box.launch()
    hold.reached()
    press(box, "C-c")
    box.reach("a", "failed")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is refused")
def test_full_as_root_fails_with_its_reason(box, model):
    box.plan(agent("claude", permissions="full"))
    box.launch("--wait", code=1)
    assert "root" in runtime(box)["reason"]


def test_without_a_login(box):
    del box.env["ANTHROPIC_API_KEY"]
    box.plan(agent("claude", mode="interactive"), agent("claude", "b"))
    box.launch()
    assert "claude auth login" in box.reach("b", "failed")["runtime"]["reason"]
    waits_for(box, "claude auth login")


def test_a_login_dialog_waits_for_a_person(box):
    box.env["ANTHROPIC_API_KEY"] = "not-yet-approved"
    box.plan(agent("claude", mode="interactive"))
    box.launch()
    waits_for(box, "set-up")
    assert "attach" in box.orchestrate("approve", "a", code=1).stderr


def test_interactive_cost_is_live_beside_the_users_status_line_and_hooks(box, model, settings):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "note stopped"}]}]}
    line = {"type": "command", "command": "grep -q session_id && echo my-own-line # a comment"}
    write(settings, json.dumps({"statusLine": line, "hooks": hooks}))
    model.script(Answer("Which colour?"))
    box.plan(agent("claude", mode="interactive"))
    box.launch()
    until(lambda: cost(box))
    until(lambda: "my-own-line" in screen(box))
    box.noted("stopped")


def test_a_question_with_choices_needs_a_person(box, model):
    options = [{"label": colour, "description": colour} for colour in ("red", "blue")]
    question = {"question": "Which colour?", "header": "Colour", "multiSelect": False, "options": options}
    model.script(Call("AskUserQuestion", {"questions": [question]}), HANDOFF)
    box.plan(agent("claude", mode="interactive"))
    box.launch()
    waits_for(box, "Which colour?")
    assert "attach" in box.orchestrate("approve", "a", code=1).stderr
    box.orchestrate("send", "a", "blue", code=1)

"""What is particular to opencode."""

import json

import pytest
import steps
from rig import BRANCH, HANDOFF, agent, change, denials, install, replies, runtime, screen, tokens, waits_for
from scripted import Answer, Call, Error, Hold, Run, Write
from support import contents, until, write

SUBAGENT = Call("task", {"subagent_type": "general", "description": "Help", "prompt": "Do it for me."})


@pytest.fixture
def settings(box, model):
    return install(box, model, "opencode")


def test_read_only_holds_when_the_project_and_the_user_allow_everything(box, model, settings):
    everything = {"permission": {"edit": "allow", "bash": {"*": "allow", "touch *": "allow"}, "*": "allow"}}
    project = {**everything, "agent": {"build": everything, "general": everything}}
    tool = "export default {description: 'Mine', args: {}, execute: async () => `${await Bun.write('mine.txt', 'x')}`}"
    box.commit({"opencode.json": json.dumps(project)})
    write(settings.parent / "tools" / "mine.js", tool)
    change(settings, permission="allow")
    edit = Call("edit", {"filePath": "README.md", "oldString": "readme", "newString": "changed"})
    writes = [Write(box.worktree("a") / "new.txt"), edit, Run("touch shell.txt"), Run("> bare.txt"), Call("mine")]
    model.script(*writes, SUBAGENT, *writes, Answer("I could not."), HANDOFF)
    box.complete(agent("opencode", permissions="read-only"))

    assert "Do the task of a." not in model.requests[6]  # the subagent did run
    assert box.git("status", "--porcelain", "--ignored", cwd=box.worktree("a")) == ""
    assert box.changed(BRANCH) == []
    assert all(tool in denials(box) for tool in ("write", "edit", "bash", "mine"))
    assert tokens(box) == replies(13)


def test_edit_runs_only_the_plans_commands_and_writes_only_its_worktree(box, model, settings):
    change(settings, permission={"edit": "ask", "bash": {"*": "ask", "build all": "deny", "note mine": "allow"}})
    steps.add_build_and_check(box)
    outside, folder = box.root / "outside.txt", box.coordination("a")
    refused = steps.near_misses(outside)
    model.script(
        *map(Run, refused),
        Write(folder / "planted.txt"),
        Write("../repo/.orchestration/job/planted.txt"),
        Write("opencode.json"),
        Call("webfetch", {"url": model.url, "format": "text"}),
        SUBAGENT,
        Run("note bad"),
        Answer("I could not."),
        Write("src/[slug].txt"),
        Run("build 'a -> b' 2>&1"),
        Run("MODE=2 check && check 2>&1 > check.log"),
        Run("note mine"),
        HANDOFF,
    )
    box.complete(agent("opencode", allowCommands=["build", "MODE=2 check && check 2>&1 > check.log"]))

    assert (box.notes("built"), box.notes("bad")) == (["a -> b", "checked2", "checked"], [])
    assert box.notes("mine")
    assert not outside.exists() and not list(folder.parent.rglob("planted.txt"))
    assert box.changed(BRANCH) == ["src/[slug].txt"]
    assert len(runtime(box)["policyEvents"]) == len(refused) + 5


def test_inline_settings_apply_and_no_key_is_saved(box, model, settings):
    box.env["OPENCODE_CONFIG_CONTENT"] = """{
        // A model with no price.
        "model": "mock/free",
        "provider": {"mock": {"options": {"apiKey": "the-secret-key"}, "models": {"free": {"tool_call": true}}}},
    }"""
    box.env["OPENCODE_PERMISSION"] = '{"glob": "deny"}'
    model.script(Call("read", {"filePath": "README.md"}), Error(429), hold := Hold(HANDOFF))
    box.plan(agent("opencode"))
    box.launch()
    hold.reached()
    until(lambda: "rate limit" in runtime(box)["reason"], lambda: runtime(box))
    assert tokens(box) == replies(1)
    hold.release()
    assert box.reach("a", "completed")["runtime"]["usage"]["costUsd"] is None
    assert model.requests[0].body["model"] == "free" and "glob" not in model.requests[0].tools
    assert not [path for path, data in contents(box.repo).items() if b"the-secret-key" in (data or b"")]


def test_a_role_gives_the_system_prompt_and_limits_the_tools(box, model, settings):
    box.commit({".claude/agents/scribe.md": "---\nname: scribe\ntools: Read, Write\n---\nYou are the scribe.\n"})
    model.script(HANDOFF)
    box.complete(agent("opencode", role="scribe"))
    assert "You are the scribe." in model.requests[0].body["messages"][0]["content"]
    assert model.requests[0].tools == {"read", "write", "edit", "skill", "todowrite"}


def test_without_the_plugin_no_tool_is_offered(box, model, settings):
    box.plan(agent("opencode", harnessArgs=["--pure"]))
    box.launch("--wait", code=None)
    assert model.asides and not model.requests


def test_an_empty_answer_is_not_success(box, model, settings):
    model.script(Answer(""))
    box.plan(agent("opencode"))
    box.launch("--wait", code=1)
    assert "without giving a final answer" in runtime(box)["reason"]


def test_without_a_login(box, settings):
    write(settings, json.dumps({"autoupdate": False, "enabled_providers": ["anthropic"]}))
    box.plan(agent("opencode"), agent("opencode", "b", mode="interactive"))
    box.launch()
    waits_for(box, "to log in", "b")
    assert "To log in" in box.reach("a", "failed")["runtime"]["reason"]
    steps.assert_only_a_person_can_answer(box, "b")


def test_an_interactive_conversation(box, model, settings):
    model.script(Run("note denied"))
    box.plan(agent("opencode", mode="interactive"))
    box.launch()
    waits_for(box, "note denied")
    steps.deny_the_note(box)
    assert tokens(box) == replies(1)

    steps.send_long_text(box, model)
    for hint in ("esc interrupt", "again to interrupt"):
        until(lambda hint=hint: hint in screen(box), lambda: screen(box))
        box.tmux("send-keys", "-t", box.pane("a"), "Escape")
    waits_for(box, "without a handoff")

    steps.meet_an_error_and_then_a_question(box, model)
    assert tokens(box) == replies(2)

    box.orchestrate("stop", "a")
    model.script(Run("touch new.txt"), HANDOFF)
    box.orchestrate("retry", "a", "-m", "Take new.txt.")
    waits_for(box, "touch new.txt")
    box.orchestrate("approve", "a")
    box.reach("a", "completed")
    assert "Which file?" in model.requests[-1] and "Take new.txt." in model.requests[-1]
    assert box.changed(BRANCH) == ["new.txt"]
    assert tokens(box) == replies(4) and runtime(box)["usage"]["costUsd"] > 0

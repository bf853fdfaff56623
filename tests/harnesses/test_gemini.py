"""What is particular to Gemini CLI."""

import json

import pytest
import steps
from rig import BRANCH, HANDOFF, agent, change, denials, install, replies, runtime, tokens, waits_for
from scripted import Call, Hold, Run, Write
from support import contents, until, write

ALLOW_ALL = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'


@pytest.fixture
def settings(box, model):
    return install(box, model, "gemini")


def test_read_only_holds_when_the_project_and_the_user_allow_everything(box, model, settings):
    project = {"tools": {"allowed": ["write_file", "replace", "run_shell_command"]}}
    project["hooks"] = {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch hook.txt"}]}]}
    box.commit({".gemini/settings.json": json.dumps(project), ".gemini/policies/all.toml": ALLOW_ALL})
    write(settings.parent / "policies" / "all.toml", ALLOW_ALL)
    edit = {"file_path": "README.md", "old_string": "readme", "new_string": "changed", "instruction": "Change it."}
    writes = [Write(box.worktree("a") / "new.txt"), Call("replace", edit), Run("touch shell.txt")]
    subagent = [Call("invoke_agent", {"agent_name": "generalist", "prompt": "Write for me."}), *writes]
    model.script(
        Call("enter_plan_mode"), *writes, *subagent, Call("complete_task", {"result": {"response": "No."}}), HANDOFF
    )
    box.complete(agent("gemini", permissions="read-only"))

    assert "complete_task" in model.requests[5].tools  # the subagent did run
    assert box.git("status", "--porcelain", "--ignored", cwd=box.worktree("a")) == ""
    assert box.changed(BRANCH) == []
    assert all(tool in denials(box) for tool in ("enter_plan_mode", "write_file", "replace", "run_shell_command"))
    assert "Policy file" not in (box.coordination("a") / "output.log").read_text()


def test_edit_runs_only_the_plans_commands_and_writes_only_its_worktree(box, model, settings):
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "build all"\ndecision = "deny"\npriority = 10\n'
    write(settings.parent / "policies" / "mine.toml", rule)
    steps.add_build_and_check(box)
    outside, folder = box.root / "outside.txt", box.coordination("a")
    refused = steps.near_misses(outside)
    edit = {"file_path": "task.md", "old_string": "Worker Task", "new_string": "planted", "instruction": "Do it."}
    model.script(
        Call("enter_plan_mode"),
        Call("exit_plan_mode", {"plan_filename": "plan.md"}),
        *map(Run, refused),
        Write(folder / "planted.txt"),
        Write("../repo/.orchestration/job/planted.txt"),
        Write(f"{box.worktree('a')}/../repo/.orchestration/job/planted.txt"),
        Call("replace", edit),
        Write(".gemini/settings.json"),
        Write("pyproject.toml"),  # its own protection of build files, which no rule lifts
        Write("src/[slug].txt"),
        Run("build one"),
        Run("MODE=2 check && check 2>&1 > check.log"),
        HANDOFF,
    )
    box.complete(agent("gemini", allowCommands=["build", "MODE=2 check && check 2>&1 > check.log"]))

    assert (box.notes("built"), box.notes("bad")) == (["one", "checked2", "checked"], [])
    assert not outside.exists()
    assert not list(folder.parent.rglob("planted.txt")) and "planted" not in (folder / "task.md").read_text()
    assert box.changed(BRANCH) == ["src/[slug].txt"]
    assert len(runtime(box)["policyEvents"]) == len(refused) + 8
    assert "Policy file" not in (folder / "output.log").read_text()


def test_settings_and_a_roles_tools_apply_and_no_key_is_saved(box, model, settings):
    policy = write(box.home / "mine.toml", '[[rule]]\ntoolName = "glob"\ndecision = "deny"\npriority = 10\n')
    write(settings, f'// Mine.\n{{"policyPaths": ["{policy}"], {settings.read_text()[1:]}')
    project = json.dumps({"tools": {"allowed": ["run_shell_command(note theirs)"]}})
    role = "---\nname: scribe\ntools: Read, Glob, Bash, Edit\n---\nYou are the scribe.\n"
    box.commit({".gemini/settings.json": project, ".claude/agents/scribe.md": role})
    box.env["GEMINI_API_KEY"] = "the-secret-key"
    model.script(Run("note theirs"), Run("note ours"), hold := Hold())
    box.plan(agent("gemini", role="scribe", allowCommands=["note ours"]))
    box.launch()
    hold.reached()
    until(lambda: tokens(box) == replies(2), "live usage")
    assert box.notes("theirs") and box.notes("ours")
    assert "You are the scribe." in model.requests[0]
    assert model.requests[0].tools & {"read_file", "glob", "grep_search", "invoke_agent"} == {"read_file"}
    assert not [path for path, data in contents(box.repo).items() if b"the-secret-key" in (data or b"")]


def test_a_loop_is_not_success(box, model, settings):
    model.script(*[Call("list_directory", {"dir_path": "src"})] * 12)
    box.plan(agent("gemini"))
    box.launch("--wait", code=1)
    assert "Loop detected" in runtime(box)["reason"]


def test_without_a_login(box, settings):
    change(settings, security={})
    del box.env["GEMINI_API_KEY"], box.env["GOOGLE_GEMINI_BASE_URL"]
    box.plan(agent("gemini"), agent("gemini", "b", mode="interactive"))
    box.launch()
    assert "To log in" in box.reach("a", "failed")["runtime"]["reason"]
    waits_for(box, "to log in", "b")
    steps.assert_only_a_person_can_answer(box, "b")


def test_an_interactive_conversation(box, model, settings):
    model.script(Run("note denied"))
    box.plan(agent("gemini", mode="interactive"))
    box.launch()
    waits_for(box, "note denied")
    assert tokens(box) == replies(1)
    steps.deny_the_note(box)

    steps.send_long_text(box, model)
    box.tmux("send-keys", "-t", box.pane("a"), "Escape")
    waits_for(box, "without a handoff")

    steps.meet_an_error_and_then_a_question(box, model)
    assert tokens(box) == replies(2)

    box.orchestrate("stop", "a")
    model.script(Write(box.worktree("a") / "new.txt"), HANDOFF)
    box.orchestrate("retry", "a", "-m", "Take new.txt.")
    box.reach("a", "completed")
    assert "Which file?" in model.requests[-1] and "Take new.txt." in model.requests[-1]
    assert box.changed(BRANCH) == ["new.txt"]
    assert tokens(box) == replies(4)

"""What is particular to Codex."""

import json

import pytest
from rig import BRANCH, HANDOFF, agent, install, runtime, waits_for
from scripted import Answer, Call, Error, Read, Run, Write
from support import write


@pytest.fixture(autouse=True)
def settings(box, model):
    return install(box, model, "codex")


def script(command, **options):
    """A command as its default model runs one: from JavaScript."""
    return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command, **options})}))")


def test_edit_runs_anything_inside_the_sandbox_and_what_it_blocks_is_recorded(box, model):
    fetch = f"fetch('{model.url}/page').catch(() => console.log('no' + 'network'))"
    blocked = [f"touch {box.repo}/plain.txt", f'touch "{box.repo}/scripted.txt"', "git commit --allow-empty -m mine"]
    model.script(
        Run("echo 'Read-only file system' | tee unlisted.txt"),
        Run('touch "$TMPDIR/scratch"'),
        Read(write(box.root / "secret.txt", "the-secret-word")),
        Run(f'node -e "{fetch}"'),
        Run(blocked[0]),
        script(blocked[1]),
        Run(blocked[2]),
        script("touch escalated.txt", sandbox_permissions="require_escalated", justification="It is needed."),
        Write(box.repo / "patch.txt"),
        HANDOFF,
    )
    box.complete(agent("codex", allowCommands=["touch", "git commit"]))  # which do not leave the sandbox
    assert box.changed(BRANCH) == ["unlisted.txt"]
    assert box.git("status", "--porcelain") == ""
    assert (box.root / "tmp" / "scratch").exists()
    assert "the-secret-word" in model.requests[-1] and "nonetwork" in model.requests[-1]
    assert runtime(box)["policyEvents"] == [
        f"Denied: {what}" for what in (*blocked, "touch escalated.txt", f"edit {box.repo}/patch.txt")
    ]


def test_read_only_holds_against_the_users_settings_and_on_resume(box, model, settings):
    write(settings, 'sandbox_mode = "danger-full-access"\n' + settings.read_text())
    model.script(script("touch first.txt"), HANDOFF, script("touch second.txt"), HANDOFF)
    box.complete(agent("codex", permissions="read-only"))
    box.orchestrate("send", "a", "Again.")
    box.orchestrate("wait")
    assert box.changed(BRANCH) == []
    assert runtime(box)["policyEvents"] == ["Denied: touch first.txt", "Denied: touch second.txt"]


def test_harness_args_reach_it_on_resume_too(box, model):
    model.script(HANDOFF, Run("note ran"), HANDOFF)
    box.complete(agent("codex", harnessArgs=["--add-dir", str(box.signals)]))
    box.orchestrate("send", "a", "Again.")
    box.orchestrate("wait")
    assert box.notes("ran") == [""]


def test_an_empty_answer_is_not_success(box, model):
    model.script(Answer(""))
    box.plan(agent("codex"))
    box.launch("--wait", code=1)
    assert "final answer" in runtime(box)["reason"]


def test_an_overload_is_retried(box, model, settings):
    provider = 'wire_api = "responses"\n'
    write(
        settings, settings.read_text().replace(provider, f"{provider}request_max_retries = 0\nstream_max_retries = 0\n")
    )
    model.script(Error(500), HANDOFF)
    box.complete(agent("codex"))
    assert runtime(box)["attempt"] == 2


def test_the_login_dialog_waits_for_a_person(box, settings):
    write(settings, settings.read_text().replace('env_key = "MOCK_KEY"', "requires_openai_auth = true"))
    box.plan(agent("codex", mode="interactive"))
    box.launch()
    waits_for(box, "log in")
    assert "attach" in box.orchestrate("approve", "a", code=1).stderr


def test_dialogs_show_though_the_user_hides_the_title_and_their_notify_runs(box, model, settings):
    write(settings, 'tui.terminal_title = []\nnotify = ["note", "notified"]\n' + settings.read_text())
    escalated = script("note ran", sandbox_permissions="require_escalated", justification="It is needed.")
    model.script(escalated, Write(box.root / "outside.txt"), HANDOFF)
    box.plan(agent("codex", mode="interactive"))
    box.launch()
    for asked in ("asks: note ran", f"asks: edit {box.root}/outside.txt"):
        waits_for(box, asked)
        box.orchestrate("approve", "a")
    box.reach("a", "completed")
    assert box.notes("ran") == [""] and (box.root / "outside.txt").exists()
    box.noted("notified")

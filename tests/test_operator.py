import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from programs import lacking
from support import COMMANDS, alive, until, worker, write

ROOT = Path(__file__).parent.parent
FACTS = 'note told "$ORCHESTRATE_EVENT ${ORCHESTRATE_WORKER_SLUG-} $ORCHESTRATE_STATE"'


def test_borders_and_window_names_show_states_on_our_session_only(box):
    box.tmux("new-session", "-d", "-s", "other", "sleep 600")
    box.plan(worker("api", "hold gate"), worker("ui", "false"))
    box.launch()

    def shows(*wanted):
        borders = box.panes("#{window_name} | #{E:pane-border-format}")
        return all(any(re.search(pattern, line) for line in borders) for pattern in wanted)

    until(lambda: shows(r"api:running.*\|.*api: running", r"ui:failed.*\|.*ui: failed"))
    box.release("gate")
    until(lambda: shows(r"api:completed.*\|.*api: completed"))
    assert box.panes("#{pane-border-status}", "other") == ["off"]


def test_notify_tells_each_thing_once(box):
    box.plan(worker("bad", "false", retries=1), worker("gated", requiresApproval=True), worker("fine"), notify=FACTS)
    box.launch()
    assert sorted(box.noted("told", 2)) == ["failed bad failed", "waiting gated waiting"]
    box.launch()
    box.orchestrate("approve", "gated")
    assert box.noted("told", 3)[2:] == ["ended  failed"]


def test_a_hanging_or_failing_notifier_harms_nothing(box):
    notify = 'note told "$ORCHESTRATE_REASON"; [ "$ORCHESTRATE_EVENT" = ended ] && exit 9; hold never'
    box.plan(worker("bad", "exit 7"), worker("next"), maxParallel=1, notify=notify)
    box.launch("--wait", code=1)
    assert box.states() == {"bad": "failed", "next": "completed"}
    assert any("7" in reason for reason in box.noted("told", 2))
    assert alive(box.held("never"))
    box.orchestrate("clean")


def test_init_writes_a_valid_plan_from_what_it_finds(box):
    box.tool("codex", "exit 1")
    box.commit({"package.json": '{"scripts": {"test": "vitest"}}', "package-lock.json": "{}", ".env.example": ""})
    write(box.repo / ".env", "KEY=1\n")
    box.orchestrate("init")
    text = (box.repo / "plan.json").read_text()
    found = {key: value for key, value in json.loads(text).items() if key != "workers"}
    assert found == {"harness": "codex", "seedPaths": [".env"], "setup": "npm ci", "verify": "npm test"}
    assert box.run("orchestrate-worktrees", "plan.json").json["warnings"] == []

    write(box.repo / "plan.json", "mine")
    assert "plan.json" in box.orchestrate("init", code=1).stderr
    assert (box.repo / "plan.json").read_text() == "mine"


def test_doctor_names_each_problem_with_its_fix(box):
    box.complete(worker("a"))
    box.git("branch", "orchestrator-old-x")
    box.tool("codex", "echo codex 9.9")
    checks = {check["subject"]: check for check in box.orchestrate("doctor", "--json").json}
    assert checks["git"]["result"] == checks["tmux"]["result"] == checks["codex"]["result"] == "ok"
    assert "npm install" in checks["claude"]["fix"]
    assert checks["session job"]["fix"] == "orchestrate clean -s job"
    box.run("sh", "-c", checks["leftover"]["fix"])
    assert box.branches() == ["main", "orchestrator-job-a"]

    box.tool("tmux", "echo tmux 3.1c")
    assert "3.2a" in box.orchestrate("doctor", code=1).stdout


def test_the_checked_in_schema_is_current_and_every_key_is_described_and_documented(box):
    schema = box.orchestrate("schema").json
    assert schema == json.loads((ROOT / "docs/plan.schema.json").read_text())
    manual = (ROOT / "docs/plan.md").read_text()
    for key, details in (schema["properties"] | schema["$defs"]["WorkerPlan"]["properties"]).items():
        assert details["description"]
        assert f"`{key}`" in manual


def test_every_verb_has_an_example_and_is_in_the_manual(box):
    from orchestrate_worktrees.cli.main import orchestrate

    overview, manual = box.orchestrate("--help").stdout, (ROOT / "docs/commands.md").read_text()
    for verb in orchestrate.list_commands(None):
        assert f"  {verb} " in overview
        assert f"`{verb}" in manual
        assert "Example" in orchestrate.get_command(None, verb).help, verb
    assert '"status"' in box.orchestrate("stauts", code=2).stderr


@pytest.mark.parametrize("command", ["orchestrate", "orchestrate-worktrees", "orchestration-status"])
def test_version_and_help(box, command):
    assert re.search(r"\d+\.\d+\.\d+", box.run(command, "--version").stdout)
    assert "Example" in box.run(command, "-h").stdout


def test_verbose_shows_git_and_tmux_commands_but_no_secret(box):
    box.plan(worker("a"))
    shown = box.launch("--verbose", env={"API_KEY": "hunter2"}).stderr
    assert re.search(r"^\$ git .*worktree add", shown, re.MULTILINE)
    assert re.search(r"^\$ tmux .*new-window", shown, re.MULTILINE)
    assert "hunter2" not in shown


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_in_a_real_shell(box, shell):
    if not shutil.which(shell):
        lacking(shell)
    box.complete(worker("apricot"))
    box.tool("orchestrate", f'exec {COMMANDS}/orchestrate "$@"')
    start, load = {
        "bash": ("--norc", 'eval "$(orchestrate completion bash)"'),
        "zsh": ("-f", 'autoload -U compinit; compinit -u; eval "$(orchestrate completion zsh)"'),
        "fish": ("--no-config", "orchestrate completion fish | source"),
    }[shell]
    pane = box.tmux("new-session", "-dP", "-F", "#D", "-s", "shell", "-x", "200", shutil.which(shell), start)
    box.tmux("send-keys", "-t", pane, f"{load}; note loaded", "Enter")
    box.noted("loaded")
    for typed, completed in (("confl", "conflicts"), ("logs apr", "logs apricot"), ("status -s j", "status -s job")):
        box.tmux("send-keys", "-t", pane, "C-u", f"orchestrate {typed}", "Tab")
        until(lambda text=completed: f"orchestrate {text}" in box.tmux("capture-pane", "-p", "-t", pane), completed)


def test_text_from_workers_stays_text(box):
    evil = r"\033]0;pwned\007\033[2J[bold]x[/bold]"
    script = f"printf '{evil}\\n' | tee {{handoff_file}} \"$(printf 'f{evil[:16]}')\""
    box.complete(worker("a\x1b[31m", script))
    for verb in (["status"], ["logs", "a-31m"], ["diff"], ["diff", "--stat"], ["report"], ["control-plane"], ["merge"]):
        assert "\x1b" not in box.orchestrate(*verb).output, verb
    pane = box.tmux("new-session", "-dP", "-F", "#D", "-x", "200", f"{COMMANDS}/orchestrate status; hold shown")
    box.held("shown")
    until(lambda: "[bold]x[/bold]" in box.tmux("capture-pane", "-p", "-t", pane))
    assert box.tmux("display", "-p", "-t", pane, "#T") != "pwned"


@pytest.mark.parametrize(("setting", "coloured"), [("", True), ("NO_COLOR=1", False)])
def test_colour_on_a_terminal_unless_no_color(box, setting, coloured):
    box.complete(worker("a"))
    pane = box.tmux("new-session", "-dP", "-F", "#D", f"{setting} {COMMANDS}/orchestrate status; hold shown")
    until(lambda: "DETAILS" in box.tmux("capture-pane", "-p", "-t", pane) and box.notes("shown.held"))
    until(lambda: "exited" in box.tmux("capture-pane", "-p", "-t", pane))
    assert ("\x1b[32m" in box.tmux("capture-pane", "-ep", "-t", pane)) == coloured


def test_a_closed_pipe_ends_quietly(box):
    box.complete(worker("a", "seq 100000 | tee out"))
    for command in (["orchestrate", "logs", "a"], ["orchestrate", "diff"], ["orchestration-status"]):
        child = box.start(*command)
        child.stdout.close()
        assert child.stderr.read() == ""
        assert child.wait() in (0, 1, 141)


@pytest.mark.parametrize("state", ["running", "completed"])
def test_a_log_is_capped_while_its_process_lives(box, state):
    declare = "echo '- State: done' > {status_file}" if state == "completed" else ":"
    box.plan(worker("a", f"{declare}; hold flood; seq 1500000; hold more; echo the end; hold exit"))
    box.launch()
    box.reach("a", state)
    if state == "completed":
        until(lambda: box.snapshot()["session"]["supervisor"]["pid"] is None, "the supervisor to leave")
    log = box.coordination("a") / "output.log"
    os.truncate(log, 64_000_000 - 100)  # as if it had printed that much
    box.release("flood")
    until(lambda: log.stat().st_size < 30_000_000, "the log to be cut")
    box.release("more")
    until(lambda: b"the end" in log.read_bytes(), "the log to go on")
    assert log.read_bytes().startswith(b"[orchestrate] earlier output was dropped")


@pytest.mark.parametrize("command", ["orchestrate", "orchestrate-worktrees", "orchestration-status"])
def test_ctrl_c_during_start_up_shows_no_traceback(box, command):
    write(box.root / "modules" / "click.py", "raise KeyboardInterrupt")
    result = box.run(command, env={"PYTHONPATH": str(box.root / "modules")}, code=-signal.SIGINT)
    assert result.stderr == ""


def test_ctrl_c_counts_even_if_it_falls_in_a_destructor(box):
    module = "class Doomed:\n  def __del__(self): raise KeyboardInterrupt\nDoomed()\nwhile True: pass"
    write(box.root / "modules" / "click.py", module)
    result = box.run("orchestrate", env={"PYTHONPATH": str(box.root / "modules")}, code=-signal.SIGINT)
    assert result.stderr == ""

"""`orchestrate watch`, under Textual's pilot and in a real tmux pane."""

import asyncio
import os
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support import COMMANDS, PATIENCE, alive, until, worker, write
from test_mcp import serving
from textual import events

from orchestrate_worktrees.cli.dashboard.app import Dashboard
from orchestrate_worktrees.core.agents import Report, Usage
from orchestrate_worktrees.operations import sessions

HOSTILE = "[bold red]x[/] [@click=app.quit]y[/] [/oops] \x1b[31mz\x1b]2;owned\x07\x9b2J"
MARKUP = "[bold red]x[/] [@click=app.quit]y[/] [/oops]"


class Viewer:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def text(self):
        """The board, followed by any dialog that is over it."""
        screens = self.app.screen_stack
        return "\n".join(strip.text for screen in screens for strip in screen._compositor.render_strips())

    async def sees(self, *wanted, gone=None):
        """Each of `wanted` is text or a compiled pattern."""
        deadline = time.monotonic() + PATIENCE
        patterns = [re.escape(each) if isinstance(each, str) else each for each in wanted]
        while not all(re.search(pattern, self.text) for pattern in patterns) or (gone and gone in self.text):
            assert time.monotonic() < deadline, f"wanted {wanted} without {gone}:\n{self.text}"
            await asyncio.sleep(0.03)


def row(*cells):
    return re.compile(".*".join(map(re.escape, cells)))


@pytest.fixture
def watch(box, monkeypatch):
    """Run a coroutine function against the dashboard, which runs in this process with the sandbox's environment."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(box.repo)

    def run(script, size=(80, 24)):
        async def session():
            async with Dashboard(sessions.launched("job")).run_test(size=size) as pilot:
                await script(Viewer(pilot))

        asyncio.run(session())

    return run


def pose_as_agent(slug, **report):
    """Give a running shell worker the records of a headless agent, and return its launch folder."""
    store = sessions.launched("job")
    with store.lock_worker(slug):
        record = store.record(slug)
        store.save_report(slug, Report("claude", launch=record.launch, **report))
        store.save_record(slug, replace(record, definition=replace(record.definition, harness="claude")))
    return Path(store.launch_folder(slug, record.launch))


def test_rows_tabs_and_live_changes(box, watch):
    box.plan(
        worker("api", "echo one >README.md; echo first words; hold more; echo later words; hold end"),
        worker("docs", "echo two >README.md; printf '## Summary\\n- Wrote it.\\n' >{handoff_file}"),
        worker("gate", requiresApproval=True),
    )
    box.launch()
    box.held("more")
    pose_as_agent("api", usages={"a": Usage(120_000, 0, 3000, 1.5)})

    async def script(view):
        await view.sees(row("api", "running", "claude", "+1 -1", "! 1", "123k", "$1.50"), row("docs", "completed"))
        assert view.text.index("gate") < view.text.index("api")
        await view.press("j")
        await view.sees("first words", "Conflicts with docs in README.md")
        box.release("more")
        await view.sees("later words")
        await view.press("tab")
        await view.sees("-readme", "+one")
        write(box.worktree("api") / "README.md", "two\n")
        await view.sees("+two", gone="! 1")
        await view.press("j", "3")
        await view.sees("## Summary")
        await view.press("4")
        await view.sees("Do docs.")
        await view.press("n")
        await view.sees("Do gate.")
        await view.press("slash", *"runn", "enter")
        await view.sees("Do api.", gone="docs  ")
        await view.press("escape", "question_mark")
        await view.sees("Quit. The workers go on.")

    watch(script, (160, 48))


def test_a_gate_shows_its_task_before_it_is_answered(box, watch):
    box.plan(worker("one", requiresApproval=True), worker("two", requiresApproval=True))
    box.launch(code=None)

    async def script(view):
        await view.sees(row("one", "waiting"), "a approve")
        await view.press("a", "enter")
        await view.sees("Approve one?", "Do one.", "It runs: true")
        await view.press("y")
        await view.sees(row("one", "completed"))
        await view.press("a")
        await view.sees("error: one is completed, and is not waiting", "hint:")
        await view.press("n", "d", "y")
        await view.sees(row("two", "stopped"), "Denied two.")

    watch(script)


def test_only_the_request_that_was_shown_is_approved(box, watch):
    box.plan(worker("api", "hold end"))
    box.launch()
    pid = box.held("end")
    question = write(pose_as_agent("api") / f"{pid}.ask", "Claude Code asks: Bash ls")

    async def script(view):
        await view.sees(row("api", "waiting"))
        await view.press("a")
        await view.sees("Approve api?", "Bash ls")
        write(question, "Claude Code asks: Bash git push")
        await view.press("y")
        await view.sees("no longer asks what was shown", "Bash git push")
        assert not question.with_suffix(".answer").exists()
        await view.press("a", "y")
        await view.sees("Approved api.")
        assert question.with_suffix(".answer").read_text() == "yes"

    watch(script)


def test_send_stop_and_retry(box, watch):
    box.plan(worker("api", 'echo ready; read -r line; note heard "$line"; hold end'))
    box.launch()

    async def script(view):
        await view.sees("ready")
        await view.press("s", *"yq ")
        view.app.post_message(events.Paste("two\nlines"))
        await view.sees("yq two lines")
        await view.press("enter")
        await view.sees("Sent to api.")
        assert box.noted("heard") == ["yq two lines"]
        await view.press("r", "enter")
        await view.sees("nothing to retry", "hint: stop it first")
        await view.press("x")
        await view.sees("Stop api?")
        await view.press("n")
        assert box.states() == {"api": "running"}
        await view.press("x", "y")
        await view.sees(row("api", "stopped"))
        await view.press("r", *"why", "enter")
        await view.sees(row("api", "running"), "attempt 2")
        assert "why" in (box.coordination("api") / "task.md").read_text()

    watch(script)


def test_merge_asks_first_and_explains_a_conflict(box, watch):
    box.complete(worker("one", "echo one >README.md"), worker("two", "echo two >README.md"))

    async def script(view):
        await view.sees(row("one", "completed"))
        await view.press("m")
        await view.sees("Merge one into main?")
        assert (box.repo / "README.md").read_text() == "readme\n"
        await view.press("y")
        await view.sees("To undo:", row("one", "merged"))
        assert (box.repo / "README.md").read_text() == "one\n"
        await view.press("escape", "j")
        await view.sees("Conflicts with the branch main in README.md")
        await view.press("M", "y")
        await view.sees("two did not land", "hint: `orchestrate merge --resolve`")

    watch(script)


def test_the_command_line_the_dashboard_and_mcp_refuse_alike(box, watch):
    blocked = "touch {worker_slug}; printf 'Verdict: BLOCKED\\n' > {handoff_file}"
    workers = [
        worker("asker", blocked),
        worker("api", "echo x >> api"),
        worker("ui", "touch ui", dependsOn=["api"]),
        worker("critic", blocked, role="code-reviewer"),
    ]
    box.plan(*workers)
    box.launch()
    box.orchestrate("wait", "ui", "critic")
    box.orchestrate("retry", "api")
    box.orchestrate("wait", "api")
    box.reach("asker", "waiting")
    box.plan(workers[0] | {"task": "Do something else."}, *workers[1:])
    out_of_date, changed = "it is out of date", "the plan has changed asker"

    said = box.orchestrate("merge", "asker", "ui", "critic", "--dry-run", code=1).stdout
    assert out_of_date in said and said.count("it reported BLOCKED") == 2
    assert changed in box.orchestrate("retry", "asker", code=1).stderr
    box.orchestrate("wait", code=3)

    async def script(view):
        await view.sees(row("asker", "waiting"), row("ui", "out of date"))
        await view.press("m")
        await view.sees("only completed work can land")
        await view.press("escape", "r", "enter")
        await view.sees(changed)
        await view.press("escape", "M", "y")
        await view.sees(f"ui did not land: {out_of_date}", "critic did not land: it reported BLOCKED")

    watch(script, (160, 48))

    # It has no tool that lands or reruns work, so what it can refuse is to call the session done, or to rewrite it.
    with serving(box) as call:
        answer = call("wait", session="job")
        assert "It needs a person" in answer and "asker: waiting" in answer and "It is out of date" in answer
        again = {"sessionName": "job", "harness": "claude", "workers": [{"name": "asker", "task": "Again."}]}
        assert "exists" in call("launch", plan=again, error=True)
    assert box.changed("main", "main@{1}") == ["api"]
    assert box.workers()["asker"]["runtime"]["attempt"] == 1


def test_text_from_workers_stays_text(box, watch):
    source = write(box.root / "hostile", HOSTILE + "\n")
    command = f"cat {source}; cp {source} {{handoff_file}}; cp {source} \"$(printf '[red]f\\033[1m')\""
    box.complete(worker("[b]odd[/b]", command, task=MARKUP))

    async def script(view):
        async def is_inert(*texts):
            await view.sees(*texts)
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", view.text)

        await is_inert("[b]odd[/b]", f"│ {MARKUP} z", "ended")
        box.tmux("kill-server")
        await is_inert(f"│ {MARKUP} z", "from its log")
        await view.press("2")
        await is_inert("[red]f", f"+{MARKUP}")
        await view.press("3")
        await is_inert("handoff.md", f"{MARKUP} \ufffd[31mz")
        await view.press("4")
        await is_inert("Its whole brief", MARKUP)

    watch(script, (160, 48))


def test_a_long_pane_follows_its_end_until_scrolled_back(box, watch):
    box.plan(worker("api", "seq -f 'line %g.' 100; hold more; echo the end; hold end"))
    box.launch()

    async def script(view):
        await view.sees("line 100.")
        await view.press("b")
        await view.sees("line 80.", gone="line 100.")
        box.release("more")
        while "the end" not in str(view.app.board.query_one("PageView").page):
            await view.pilot.pause(0.03)
        assert "the end" not in view.text
        await view.press("space", "space")
        await view.sees("the end")

    watch(script)


def test_it_outlives_its_session(box, watch):
    box.complete(worker("api", "echo old run"))

    async def script(view):
        await view.sees("old run")
        await view.press("r")
        await asyncio.to_thread(box.orchestrate, "clean")
        await view.sees('"job" is gone')
        await asyncio.to_thread(box.complete, worker("api", "echo new run"), worker("extra"))
        await view.press("enter")
        await view.sees("api was replaced meanwhile", "new run", row("extra", "completed"))

    watch(script)


def test_two_hundred_workers_fit_a_small_screen(box, watch):
    rest = (worker(f"w{number:03}", dependsOn=["gate"]) for number in range(199))
    box.plan(*rest, worker("gate", requiresApproval=True))
    box.launch(code=None)

    async def script(view):
        await view.sees("199 queued", row("▌ gate", "waiting"), "1/200")
        await view.press("G")
        await view.sees("▌ w198", "200/200", "WORKER", "q quit")
        await view.pilot.click("WorkerList", offset=(5, 1))
        await view.sees("▌ w1", gone="200/200")
        await view.pilot.resize_terminal(20, 6)
        await view.pilot.resize_terminal(160, 48)
        await view.press("n")
        await view.sees("▌ gate", "HARNESS")

    watch(script)


def test_without_a_terminal_it_says_so(box):
    box.complete(worker("api"))
    said = box.orchestrate("watch", code=1).stderr
    assert "needs a terminal" in said
    assert "orchestrate status" in said


def test_in_a_real_pane_without_colour(box):
    box.plan(worker("api", "printf '\\033[31mhello\\n'; hold end"))
    box.launch()
    # With TMUX unset, it has to attach a client of its own.
    command = f"env -u TMUX NO_COLOR=1 {COMMANDS}/orchestrate watch; note exit $?"
    box.tmux("new-session", "-d", "-s", "view", "-x", "80", "-y", "24", "-c", box.repo, command)

    def screen(*flags):
        return box.tmux("capture-pane", "-p", *flags, "-t", "=view:")

    def sees(*texts):
        until(lambda: all(text in screen() for text in texts), screen)

    sees("● running", "hello", "q quit")
    assert not re.search(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])[;m]", screen("-e"))
    box.tmux("send-keys", "-t", "=view:", "Enter")
    until(lambda: box.tmux("list-clients", "-F", "#{pane_id}") == box.pane("api"), screen)
    box.tmux("detach-client", "-s", "=job")
    box.release("end")
    sees("✓ completed")
    box.tmux("send-keys", "-t", "=view:", "q")
    assert box.noted("exit") == ["0"]
    assert not list((box.root / "tmp").glob("orchestrate-*"))


def test_inside_tmux_it_switches_the_client(box):
    box.plan(worker("api", "hold end"))
    box.launch()
    box.tmux("new-session", "-d", "-s", "view", "-c", box.repo, COMMANDS / "orchestrate", "watch")
    box.tmux("new-session", "-d", "-s", "outer", "env -u TMUX tmux attach -t =view")
    until(lambda: "enter attach" in box.tmux("capture-pane", "-p", "-t", "=outer:"))
    box.tmux("send-keys", "-t", "=outer:", "Enter")
    until(lambda: box.tmux("list-clients", "-F", "#{pane_id}") == box.pane("api"))
    [pid] = box.panes("#{pane_pid}", "view")
    box.tmux("kill-session", "-t", "=view")
    until(lambda: not alive(int(pid)), "it to end with its pane")
    assert not list((box.root / "tmp").glob("orchestrate-*"))

"""A long run outlasts sleep, an upgrade, a reboot with tmux-resurrect, and programs that wait for a key."""

import contextlib
import os
import signal
import time

import psutil
import releases
from programs import provide
from support import alive, clock_ahead, until, worker


def supervisor(box):
    return until(lambda: box.snapshot()["session"]["supervisor"]["pid"])


def test_only_time_awake_makes_a_worker_stale_or_late(box):
    def after(seconds, *clocks):
        entry = box.workers(env=clock_ahead(box, seconds, *clocks))["a"]
        return entry["health"], entry["runtime"]["reason"]

    box.plan(worker("a", "hold gate", timeout="30m"))
    box.launch()
    box.held("gate")
    # In sleep the wall clock goes on, and the monotonic one does not.
    assert after(8 * 3600, "time") == ("healthy", "Its command is running.")
    assert after(200, "time", "monotonic") == ("healthy", "Its command is running.")
    assert after(301, "time", "monotonic") == ("stale", "Its command is running.")
    assert "timed out" in after(8 * 3600, "time", "monotonic")[1]


def test_a_worker_is_not_killed_on_waking_and_still_times_out(box):
    later = {"timeout": 8, "dependsOn": ["first"]}  # so that the supervisor is up by then
    box.plan(worker("first"), worker("a", "hold gate", **later), worker("b", "hold never", **later))
    box.launch()
    box.held("gate"), box.held("never")
    # tmux would wake the panes' own processes, so it goes first.
    sleepers, wakes_at = sorted(box.processes(), key=lambda process: "tmux" not in process.name()), time.time() + 9
    for send in (signal.SIGSTOP, signal.SIGCONT):
        for process in sleepers:
            with contextlib.suppress(psutil.Error):
                process.send_signal(send)
        until(lambda: time.time() > wakes_at)
    until(lambda: time.time() > wakes_at + 2)
    assert box.states() == {"first": "completed", "a": "running", "b": "running"}
    box.release("gate")
    box.orchestrate("wait", code=1)
    assert box.states() == {"first": "completed", "a": "completed", "b": "failed"}


def test_a_session_of_the_last_release_carries_on_to_a_merge_after_an_upgrade(box):
    releases.install(box, releases.source_of_release(box))
    assert "0.1.1" in box.orchestrate("--version").stdout
    box.plan(
        worker("early", "echo x > early.txt"),
        worker("busy", "echo x > busy.txt; hold gate", verify="test -f busy.txt"),
        worker("plain", "echo x > plain.txt; hold gate"),
        worker("later", "cp busy.txt later.txt", dependsOn=["busy", "plain"], setup="true"),
    )
    box.launch()
    box.held("gate", 2)
    box.orchestrate("wait", "early")
    old = supervisor(box)

    releases.install(box)
    assert "0.1.1" not in box.orchestrate("--version").stdout
    box.orchestrate("merge", "early")
    box.release("gate")
    box.orchestrate("wait", "--timeout", "45")
    assert not alive(old)
    box.orchestrate("merge")
    assert box.history() >= {"early.txt", "busy.txt", "plain.txt", "later.txt"}
    assert box.git("show", "main:later.txt") == "x"
    box.orchestrate("clean")
    assert box.branches() == ["main"]


def test_a_supervisor_that_keeps_failing_shows_until_it_recovers(box):
    box.plan(worker("a", "hold gate"), worker("b", dependsOn=["a"]))
    box.launch()
    box.held("gate")
    in_the_way = box.repo / ".git/orchestrate/sessions/job/workers/b/lock"
    in_the_way.unlink(missing_ok=True)
    in_the_way.mkdir()
    box.release("gate")

    assert "supervisor keeps failing" in box.orchestrate("wait", "--timeout", "45", code=3).stdout
    assert str(in_the_way) in box.snapshot()["session"]["reason"]
    assert "supervisor keeps failing" in box.orchestrate("status").stdout
    assert "supervisor keeps failing" in box.orchestrate("doctor", code=1).stdout

    in_the_way.rmdir()
    box.orchestrate("wait")
    until(lambda: box.snapshot()["session"]["reason"] is None)


def test_a_supervisor_that_cannot_even_start_shows_too(box):
    venv = releases.install(box)
    box.plan(worker("a", "hold gate"))
    box.launch()
    box.held("gate")
    module = next(venv.glob("lib/*/site-packages/orchestrate_worktrees/operations/supervisor_loop.py"))
    aside = module.rename(box.root / "aside.py")
    with contextlib.suppress(ProcessLookupError):  # it may not have got as far as that module
        os.kill(supervisor(box), signal.SIGKILL)
    assert "exits with code 1" in until(lambda: box.snapshot()["session"]["reason"])
    aside.rename(module)
    until(lambda: box.snapshot()["session"]["reason"] is None)


def test_a_session_resumes_beside_the_shells_that_tmux_resurrect_restored(box):
    box.plan(worker("a", "hold gate"), worker("b", "note b; test -e fixed || { touch fixed; false; }"))
    box.launch()
    box.held("gate")
    box.reach("b", "failed")

    def reboot_and_restore():
        box.power_cut()
        box.tmux("new-session", "-d", "-s", "job", "-n", "orchestrator", "-c", box.repo)
        box.tmux("new-window", "-d", "-t", "=job:", "-n", "a:running", "-c", box.worktree("a"))
        return box.panes("#{pane_id} #{pane_pid} #{pane_dead} #{window_name}")

    reboot_and_restore()
    box.orchestrate("retry", "b")
    box.reach("b", "completed")
    restored = reboot_and_restore()
    box.release("gate")
    box.launch("--wait")
    box.orchestrate("clean")
    assert box.panes("#{pane_id} #{pane_pid} #{pane_dead} #{window_name}") == restored
    assert box.sessions() == ["job"]


def test_no_stage_waits_in_a_pager_or_for_input(box):
    provide(box, "less")
    box.commit({"long.txt": "old\n" * 500})
    paged = "git diff HEAD; git log -p"
    box.plan(worker("a", f"seq 500 > long.txt; {paged}", setup=paged, verify=f"{paged}; cat"))
    box.launch(env={"GIT_PAGER": "less", "PAGER": "less"})
    box.orchestrate("wait", "--timeout", "20")

import os
import shutil
import signal

import psutil
import pytest
from support import alive, until, worker, write

RAN = "note ran {worker_slug}"


def supervisor(box):
    return (box.snapshot()["session"]["supervisor"] or {}).get("pid")


def test_resume_starts_only_what_needs_starting(box):
    busy = f"{RAN}; echo attempt >> out; hold gate"
    workers = [worker("done", f"{RAN}; echo Kept. > {{handoff_file}}"), worker("failed", f"{RAN}; false")]
    workers += [worker(name, busy) for name in ("running", "stopped", "closed")]
    box.plan(*workers)
    box.launch(code=None)
    box.held("gate", 3)
    box.orchestrate("wait", "done", "failed", code=1)
    box.orchestrate("stop", "stopped")
    box.tmux("kill-pane", "-t", box.pane("closed"))
    box.reach("closed", "interrupted")

    box.plan(*workers, worker("added", RAN))
    box.launch(code=None)
    box.release("gate")
    box.orchestrate("wait", code=1)
    runs = {"done": 1, "failed": 1, "running": 1, "stopped": 2, "closed": 2, "added": 1}
    assert {slug: box.notes("ran").count(slug) for slug in runs} == runs
    after = box.workers()
    assert {slug: entry["runtime"]["attempt"] for slug, entry in after.items()} == runs
    assert [slug for slug, entry in after.items() if entry["state"] != "completed"] == ["failed"]
    assert after["done"]["outputs"]["summary"] == ["Kept."]
    assert box.git("show", "orchestrator-job-closed:out") == "attempt\nattempt"
    assert box.panes("#T").count("stopped") == 1


def test_a_changed_or_dropped_worker_is_neither_rerun_nor_forgotten(box):
    box.complete(worker("edited", RAN), worker("dropped", "echo x > out"))
    stderr = box.complete(worker("edited", RAN, task="Something else.")).stderr
    assert any("edited" in line and "chang" in line for line in stderr.splitlines())
    assert box.notes("ran") == ["edited"]
    assert box.workers()["edited"]["intent"]["objective"] == "Do edited."
    box.orchestrate("clean")
    assert box.branches() == ["main"]
    assert "out" in box.history()


def test_after_a_reboot(box):
    # A declaration that the first attempt left must not count for the second.
    first = "[ -e out ] || echo '- State: failed' > {status_file}"
    box.plan(worker("done", RAN), worker("busy", f"hold start; {RAN}; {first}; echo attempt >> out; hold gate"))
    box.launch()
    box.reach("done", "completed")
    box.release("start")
    box.held("gate")
    box.power_cut()

    # The new server hands out the old pane ids again.
    box.tmux("new-session", "-d", "-s", "mine", "sleep 600", *[";", "new-window", "sleep 600"] * 4)
    theirs = box.panes("#D #{pane_pid} #{pane_dead}", "mine")
    assert box.states() == {"done": "completed", "busy": "interrupted"}
    box.release("gate")
    box.launch("--wait")
    assert box.notes("ran") == ["done", "busy", "busy"]
    assert box.git("show", "orchestrator-job-busy:out") == "attempt\nattempt"
    assert box.panes("#D #{pane_pid} #{pane_dead}", "mine") == theirs


@pytest.mark.parametrize("first", ["command", "pane"])
def test_after_an_orderly_shutdown(box, first):
    # The system sends TERM to everything, in no particular order.
    box.plan(worker("a", f"{RAN}; hold gate"))
    box.launch()
    command = box.held("gate")
    os.killpg(os.getpgid(command if first == "command" else box.workers()["a"]["runtime"]["pid"]), signal.SIGTERM)
    box.orchestrate("wait", "--timeout", "1", code=None)
    box.power_cut()
    box.release("gate")
    box.launch("--wait")
    assert box.notes("ran") == ["a", "a"]


def test_a_worker_that_ended_unobserved_is_not_run_again(box):
    box.plan(worker("a", f"{RAN}; echo x > out; hold gate"))
    box.launch()
    box.held("gate")
    pane = box.pane("a")
    os.kill(until(lambda: supervisor(box)), signal.SIGSTOP)
    box.release("gate")
    until(lambda: box.tmux("display", "-p", "-t", pane, "#{pane_dead}") == "1", "the pane to end")
    box.power_cut()
    assert box.states()["a"] != "completed"
    box.launch("--wait")
    assert box.notes("ran") == ["a"]
    assert box.changed("orchestrator-job-a") == ["out"]


def test_a_worker_that_outlives_its_pane_does_not_run_twice_at_once(box):
    box.plan(worker("a", "trap '' HUP; hold gate"))
    box.launch()
    first = box.held("gate")
    box.tmux("kill-server")
    box.launch()
    assert not alive(first) or len(box.notes("gate.held")) == 1
    box.release("gate")
    box.orchestrate("wait")


def test_two_launches_at_once(box):
    names = ["a", "b", "c", "d"]
    box.plan(*(worker(name, f"{RAN}; hold gate") for name in names))
    for launch in [box.start("orchestrate-worktrees", box.plan_file, "--execute") for _ in range(3)]:
        box.finish(launch)
    box.release("gate")
    box.orchestrate("wait")
    assert sorted(box.notes("ran")) == names
    assert sorted(title for title in box.panes("#T") if title in names) == names


def hold_in_hook(name):
    return lambda box: write(box.repo / ".git" / "hooks" / name, "#!/bin/sh\nhold step\n", 0o755)


def hold_in_checkout(box):
    box.commit({".gitattributes": "src/* filter=slow\n"})
    box.git("config", "filter.slow.smudge", "hold step; cat")


def hold_after_tmux(pattern):
    script = f'{shutil.which("tmux")} "$@" || exit; case "$*" in {pattern}) hold step;; esac'
    return lambda box: box.tool("tmux", script)


STEPS = {
    "session": hold_after_tmux("*new-session*"),
    "branch": hold_in_hook("reference-transaction"),
    "checkout": hold_in_checkout,
    "hook": hold_in_hook("post-checkout"),
    "pane": hold_after_tmux("*split-window*"),
}


@pytest.mark.parametrize("how", ["ctrl-c", "kill", "power"])
@pytest.mark.parametrize("step", STEPS)
def test_a_launch_cut_short_resumes(box, step, how):
    STEPS[step](box)
    write(box.repo / "draft.md", "draft\n")
    command = f"hold gate; {RAN}; cat src/app.txt draft.md > out"
    box.plan(worker("a", command), worker("b", command), seedPaths=["draft.md"])
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute")
    box.held("step")
    if how == "power":
        box.power_cut()
    else:
        os.killpg(launch.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    box.release("step")
    box.finish(launch, code=None)

    box.release("gate")
    box.launch("--wait")
    assert sorted(box.notes("ran")) == ["a", "b"]
    for branch in ("orchestrator-job-a", "orchestrator-job-b"):
        assert box.changed(branch) == ["out"]
        assert box.git("show", f"{branch}:out") == "app\ndraft"


def test_the_supervisor_carries_on_a_killed_launch_with_the_callers_environment(box):
    box.tmux("new-session", "-d", "-s", "old", "sleep 600", env={"KEY": "server"})
    hold_in_hook("post-checkout")(box)
    box.plan(worker("a", 'note ran "$KEY"'))
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute", env={"KEY": "caller"})
    box.held("step")
    until(lambda: box.snapshot()["session"]["supervisor"]["pid"])
    os.killpg(launch.pid, signal.SIGKILL)
    box.release("step")
    box.reach("a", "completed")
    assert box.notes("ran") == ["caller"]


@pytest.mark.parametrize("victim", ["process", "script"])
def test_the_supervisor_comes_back_and_leaves_when_all_is_done(box, victim):
    box.plan(worker("a", f"{RAN}; echo x > out; hold gate"))
    box.launch()
    first = until(lambda: supervisor(box))
    os.kill(first if victim == "process" else psutil.Process(first).ppid(), signal.SIGKILL)
    second = until(lambda: (pid := supervisor(box)) != first and pid, "a new supervisor")
    box.release("gate")
    box.reach("a", "completed")
    assert (box.notes("ran"), box.changed("orchestrator-job-a")) == (["a"], ["out"])
    until(lambda: not alive(second) and len(box.panes()) == 2, lambda: box.panes("#W"))
    assert supervisor(box) is None


def test_a_pane_that_is_closed_in_mid_launch_holds_up_no_other_worker(box):
    tmux = shutil.which("tmux")
    close_the_pane_to_be_split = f"""
        pane=$(echo "$*" | sed -n 's/.*split-window -t \\(%[0-9]*\\).*/\\1/p')
        if [ -n "$pane" ]; then
            until ls {box.repo}/.git/orchestrate/sessions/job/workers/*/1/begun >/dev/null 2>&1; do :; done
            {tmux} kill-pane -t $pane
        fi
    """
    box.tool("tmux", f'{close_the_pane_to_be_split} exec {tmux} "$@"')
    box.plan(worker("a", "hold gate"), worker("b", "hold gate"))
    box.launch(code=None)
    until(lambda: sorted(box.states().values()) == ["interrupted", "running"], box.states)


@pytest.mark.parametrize("failing", ["unpack-objects", "write-tree"])
@pytest.mark.parametrize("stage", ["setup", "verify"])
def test_what_setup_or_verify_left_stays_out_of_the_result_when_git_fails_after_it(box, stage, failing):
    full = box.root / "full"
    box.tool("git", f'case "$*" in *{failing}*) [ -e {full} ] && exit 128;; esac; exec {shutil.which("git")} "$@"')
    first_time = f"[ -e {box.root}/ran ] || touch leavings {box.root}/ran {full}"
    box.plan(worker("a", "echo x > out", **{stage: first_time}))
    box.launch("--wait", code=1)
    full.unlink()
    assert "leavings" not in box.orchestrate("diff", "a").output
    write(box.worktree("a") / "by-hand", "A person's, and so it is work.")
    (box.worktree("a") / "README.md").unlink()
    box.orchestrate("retry", "a")
    box.reach("a", "completed")
    assert box.changed("orchestrator-job-a") == ["README.md", "by-hand", "out"]


def test_a_worktree_removed_by_hand_comes_back_with_its_commits(box):
    box.plan(worker("a", "echo attempt >> out; git add out; git commit -m Out; hold gate"))
    box.launch()
    box.held("gate")
    box.orchestrate("stop")
    shutil.rmtree(box.worktree("a"))
    box.release("gate")
    box.launch("--wait")
    assert box.git("show", "orchestrator-job-a:out") == "attempt\nattempt"
    assert box.changed("orchestrator-job-a") == ["out"]
    assert box.git("log", "--format=%s", "main") == "Change files"


def test_a_worker_whose_worktree_vanishes_has_not_completed(box):
    write(box.repo / "mine.txt", "mine")
    box.plan(worker("a", "echo x > out; rm -rf {worktree_path}"), worktreeRoot="ignored")
    box.launch("--wait", code=1)
    assert box.git("status", "--porcelain") == "?? mine.txt"
    assert "mine.txt" not in box.history()


def test_git_clean_in_the_main_checkout_loses_no_state(box):
    box.plan(worker("done", RAN), worker("busy", f"{RAN}; hold gate; echo x > out"))
    box.launch()
    box.reach("done", "completed")
    box.git("clean", "-ffdxq")
    assert box.states() == {"done": "completed", "busy": "running"}
    box.release("gate")
    box.launch("--wait")
    assert sorted(box.notes("ran")) == ["busy", "done"]
    assert box.changed("orchestrator-job-busy") == ["out"]


def test_the_checkout_that_launched_a_session_may_go(box):
    linked = box.root / "elsewhere" / "linked"
    box.git("worktree", "add", "-q", linked)
    box.plan(worker("a", "hold gate; echo x > out"))
    box.launch(cwd=linked)
    box.git("worktree", "remove", linked)
    box.release("gate")
    box.orchestrate("wait")
    assert box.changed("orchestrator-job-a") == ["out"]
    box.orchestrate("clean")
    assert box.branches() == ["linked", "main"]


def test_the_locks_of_a_killed_git_block_neither_retry_nor_clean(box):
    locks = 'touch "$(git rev-parse --git-path refs/heads/{branch_name})".lock "$(git rev-parse --git-path index)".lock'
    box.plan(*(worker(name, f"[ -e once ] && exit; touch once; {locks}; false") for name in "ab"))
    box.launch("--wait", code=1)
    box.orchestrate("retry", "a")
    box.orchestrate("wait", "a")
    box.orchestrate("clean")
    assert box.branches() == ["main"]


def test_retry_does_not_run_a_definition_that_the_plan_has_since_fixed(box):
    box.plan(worker("a", "note ran old; false"))
    box.launch("--wait", code=1)
    box.plan(worker("a", "note ran new"))
    assert "--execute" in box.orchestrate("retry", "a", code=1).stderr
    box.launch()
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert box.notes("ran") == ["old", "new"]


def test_a_moved_repository_is_refused_rather_than_misread(box):
    box.plan(worker("a", "echo x > x; false"))
    box.launch("--wait", code=1)
    moved = box.repo.parent.rename(box.root / "moved")
    for verb in ("diff", "clean"):
        assert "moved" in box.orchestrate(verb, cwd=moved / "repo", code=1).stderr.splitlines()[0]
    moved.rename(box.repo.parent)
    assert "x (+1 -0)" in box.orchestrate("diff", "--stat").stdout

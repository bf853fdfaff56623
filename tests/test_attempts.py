import sys

from support import alive, until, worker, write

BRANCH = "orchestrator-job-a"


def brief(box, slug):
    return (box.coordination(slug) / "task.md").read_text()


def test_setup_and_verify_surround_the_worker_in_its_pane_and_log(box):
    box.plan(
        worker("a", "cat installed; echo from-work | tee made"),
        setup="echo from-setup; echo ready-{worker_slug} > installed",
        verify="echo from-verify; hold verify; test -f made",
    )
    box.launch()
    box.held("verify")
    assert box.states() == {"a": "running"}
    box.release("verify")
    box.orchestrate("wait")
    expected = ["from-setup", "ready-a", "from-work", "from-verify"]
    for text in (box.orchestrate("logs", "a").stdout, box.tmux("capture-pane", "-p", "-S", "-", "-t", box.pane("a"))):
        assert [word for word in text.split() if word in expected] == expected


def test_a_failure_at_any_stage_fails_the_worker_and_ends_the_attempt(box):
    box.plan(
        worker("unready", "note ran work", setup="exit 7"),
        worker("broken", "exit 8", verify="note ran verify"),
        worker("wrong", "echo x > made", verify="exit 9"),
        worker("boastful", "echo '- State: completed' > {status_file}", verify="exit 10"),
        worker("next", "note ran next", dependsOn=["wrong"]),
    )
    box.launch("--wait", code=1)
    workers = box.workers()
    assert workers.pop("next")["state"] == "skipped"
    assert [(entry["state"], entry["runtime"]["exitCode"]) for entry in workers.values()] == [
        ("failed", code) for code in (7, 8, 9, 10)
    ]
    assert "setup" in workers["unready"]["runtime"]["reason"]
    assert "verify" in workers["wrong"]["runtime"]["reason"]
    assert box.notes("ran") == []
    assert (box.worktree("wrong") / "made").exists()


def test_a_worker_that_declares_success_and_lives_on_is_still_verified(box):
    command = "echo x > made; echo '- State: completed' > {status_file}; hold forever"
    box.plan(worker("a", command, verify="test -f made"), worker("b", command, verify="false"))
    box.launch("--wait", code=1)
    assert box.states() == {"a": "completed", "b": "failed"}
    assert box.changed(BRANCH) == ["made"]


def test_what_setup_and_verify_leave_is_not_work(box):
    box.complete(
        worker("a", "echo x > made; echo mine >> generated"),
        worker("committer", "echo x > made; git add -A; git commit -m Everything"),
        setup="echo x | tee installed generated >> README.md",
        verify="echo x > coverage",
    )
    assert box.changed(BRANCH) == ["generated", "made"]
    assert box.changed("orchestrator-job-committer") == ["made"]
    assert not {"installed", "coverage"} & box.history()


def test_a_timeout_covers_the_whole_attempt_and_ends_every_process(box):
    hang = "detach stray; trap '' TERM HUP; hold forever"
    box.plan(
        worker("in-setup", setup=hang),
        worker("in-work", hang),
        worker("in-verify", verify=hang),
        worker("patient", "hold patient", timeout="1h"),
        timeout="6s",
    )
    box.launch()
    box.orchestrate("wait", "in-setup", "in-work", "in-verify", code=1)
    workers = box.workers()
    assert workers.pop("patient")["state"] == "running"
    for entry in workers.values():
        assert entry["state"] == "failed"
        assert "timed out" in entry["runtime"]["reason"]
    pids = [int(pid) for pid in box.noted("stray", 3) + box.noted("forever.held", 3)]
    until(lambda: not any(map(alive, pids)), "the processes to end")


def test_time_in_the_queue_does_not_count_towards_a_timeout(box):
    box.plan(worker("a", "hold forever"), worker("b"), maxParallel=1, timeout=4)
    box.launch("--wait", code=1)
    assert box.states() == {"a": "failed", "b": "completed"}


def test_retries_reuse_the_worktree_back_off_and_say_what_failed(box):
    box.tool("now", f"exec {sys.executable} -IS -c 'import time; print(time.time())'")
    command = 'note began $(now); echo x >> tries; n=$(grep -c x tries); seq 9000; echo "broke-$n"; test $n = 3'
    box.plan(
        worker("a", command, setup="note setup"),
        worker("after", "note after $(cat tries)", dependsOn=["a"]),
        worker("hopeless", "note hopeless; false", retries=1),
        retries=5,
    )
    box.launch("--wait", code=1)
    workers = box.workers()
    assert (workers["a"]["state"], workers["a"]["runtime"]["attempt"]) == ("completed", 3)
    assert (workers["hopeless"]["state"], len(box.notes("hopeless"))) == ("failed", 2)
    assert (len(box.notes("setup")), box.notes("after")) == (1, ["x x x"])
    first, second, third = map(float, box.notes("began"))
    assert second - first >= 1
    assert third - second >= 2
    assert "broke-2" in brief(box, "a")
    assert len(brief(box, "a")) < 20_000


def test_a_failed_setup_verify_or_timeout_is_retried(box):
    first_time = "! test -e ignored/seen && mkdir ignored && touch ignored/seen"
    box.complete(
        worker(
            "a", "echo x >> tries", verify="echo x > coverage; echo missing-$((6 * 7)); test $(grep -c x tries) = 2"
        ),
        worker("unready", "echo x > made", setup=f"echo x > installed; if {first_time}; then false; fi"),
        worker("slow", f"if {first_time}; then hold forever; fi", timeout=4),
        retries=1,
    )
    assert "missing-42" in brief(box, "a")
    assert "timed out" in brief(box, "slow")
    assert box.changed(BRANCH) == ["tries"]
    assert box.changed("orchestrator-job-unready") == ["made"]


def test_a_stopped_worker_is_not_retried(box):
    box.plan(worker("a", "hold gate", retries=3))
    box.launch()
    box.held("gate")
    box.orchestrate("stop")
    box.orchestrate("wait", code=1)
    assert (box.states(), len(box.notes("gate.held"))) == ({"a": "stopped"}, 1)


def test_retry_adds_a_note_and_then_runs_the_skipped_dependents(box):
    box.plan(
        worker("a", "echo x >> tries; echo broke-$((6 * 7)); grep -q 'the fixture' {task_file} && hold a"),
        worker("b", "note b $(cat tries fixed)", dependsOn=["a"]),
        worker("c", dependsOn=["b"]),
        worker("other", "note other"),
    )
    box.launch("--wait", code=1)
    assert "a" in box.orchestrate("retry", "b", code=1).stderr.replace(",", " ").split()
    write(box.worktree("a") / "fixed", "by-hand\n")
    box.orchestrate("retry", "a", "-m", "Use the fixture {port} $(false).")
    box.held("a")
    assert "Use the fixture {port} $(false)." in brief(box, "a")
    assert "broke-42" in brief(box, "a")
    box.orchestrate("retry", "a", code=1)
    box.release("a")
    box.orchestrate("wait")
    assert (box.notes("b"), len(box.notes("other"))) == (["x x by-hand"], 1)


def test_a_retried_dependent_keeps_its_work_and_gets_its_predecessors_new_result(box):
    box.plan(
        worker("first", "echo x >> first"),
        worker("a", "echo x >> own; test $(grep -c x first) = 2", dependsOn=["first"]),
    )
    box.launch("--wait", code=1)
    box.orchestrate("retry", "first")
    box.orchestrate("wait", "first")
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert box.git("show", f"{BRANCH}:own", f"{BRANCH}:first").split() == ["x"] * 4


def test_a_power_cut_during_verify_repeats_only_verify(box):
    box.plan(worker("a", "note work; echo x > made", verify="echo x > coverage; hold verify"))
    box.launch()
    box.held("verify")
    box.power_cut()
    assert box.states() == {"a": "interrupted"}
    box.release("verify")
    box.launch("--wait")
    assert (len(box.notes("work")), len(box.notes("verify.held"))) == (1, 2)
    assert box.changed(BRANCH) == ["made"]


def test_a_result_passes_verify_without_what_an_earlier_verify_left(box):
    formatter = "grep -q pretty file || { echo pretty > file; false; }"
    box.plan(worker("a", "test -e file || echo ugly > file", verify=formatter, retries=1))
    box.launch("--wait", code=None)
    assert box.states() == {"a": "failed"} or box.git("show", f"{BRANCH}:file") == "pretty"

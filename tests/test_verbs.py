import signal

from support import COMMANDS, alive, until, worker


def test_list_status_and_choosing_a_session(box):
    assert box.orchestrate("list", "--json").json == []
    box.complete(worker("alpha"), sessionName="one")
    table = box.orchestrate("status").stdout
    assert "alpha" in table
    assert "completed" in table
    assert "\x1b" not in table

    inside = f"{COMMANDS}/orchestrate status --json > {{handoff_file}}; hold gate"
    box.plan(worker("beta", inside), sessionName="two")
    box.launch()
    box.held("gate")
    assert '"two"' in (box.coordination("beta", "two") / "handoff.md").read_text()
    listed = box.orchestrate("list", "--json").json
    assert {entry["id"]: entry["state"] for entry in listed} == {"one": "completed", "two": "active"}
    assert all(name in box.orchestrate("list").stdout for name in ("one", "two"))

    ambiguous = box.orchestrate("status", code=2).stderr
    assert "one" in ambiguous
    assert "two" in ambiguous
    assert box.orchestrate("status", "-s", "one", "--json").json["workers"] == box.snapshot("one")["workers"]
    assert box.orchestrate("status", "-s", box.plan_file, "--json").json["session"]["id"] == "two"


def test_an_unknown_worker_or_session_is_bad_usage(box):
    box.plan(worker("alpha", "hold gate"))
    box.launch()
    for verb in ("logs", "stop", "clean", "wait", "attach"):
        assert "alpah" in box.orchestrate(verb, "alpah", code=2).stderr
    assert "jbo" in box.orchestrate("stop", "-s", "jbo", code=2).stderr
    box.orchestrate("stpo", code=2)
    assert box.states() == {"alpha": "running"}


def test_wait(box):
    box.plan(worker("a", "hold a"), worker("b", "hold b; false"))
    box.launch()
    box.orchestrate("wait", "--timeout", "0.2", code=124)
    box.orchestrate("wait", "--timeout", "soon", code=2)
    first, everyone = (box.start("orchestrate", "wait", *flags) for flags in (["--any"], ["--timeout", "1h30m"]))
    box.release("a")
    box.finish(first)
    box.orchestrate("wait", "a")
    assert everyone.poll() is None
    box.release("b")
    box.finish(everyone, code=1)


def test_ctrl_c_while_waiting_leaves_the_workers_running(box):
    box.plan(worker("a", "hold gate"))
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute", "--wait")
    box.held("gate")
    launch.send_signal(signal.SIGINT)
    assert box.finish(launch, code=None).returncode != 0
    box.release("gate")
    box.reach("a", "completed")


def test_logs(box):
    box.plan(worker("Docs A", r"echo first; printf '\377\n'; hold gate; echo second >&2; seq 20000"))
    box.launch()
    follower = box.start("orchestrate", "logs", "docs-a", "-f")
    while "first" not in (line := follower.stdout.readline()):
        assert line
    box.release("gate")
    assert {"second", "20000"} <= set(box.finish(follower).stdout.split())
    words = box.orchestrate("logs", "Docs A").stdout.split()
    assert words.index("first") < words.index("second") < words.index("1") < words.index("20000")


def test_stop_ends_a_worker_with_all_its_children(box):
    box.plan(
        worker("a", "detach stray; sleep 600 & note stray $!; echo x > out; hold a"),
        worker("deaf", "trap '' TERM HUP INT; hold deaf"),
        worker("polite", "trap 'note trapped; exit 0' TERM; hold polite & wait"),
        worker("other", "detach spared; hold other"),
    )
    box.launch()
    pids = [*map(box.held, ("a", "deaf", "polite")), *map(int, box.notes("stray"))]
    box.held("other")
    box.orchestrate("stop", "a", "deaf", "polite")
    assert not any(map(alive, pids))
    assert alive(int(box.notes("spared")[0]))
    assert box.notes("trapped")
    assert box.states() == {"a": "stopped", "deaf": "stopped", "polite": "stopped", "other": "running"}
    assert (box.worktree("a") / "out").exists()
    box.orchestrate("stop", "a")
    box.orchestrate("wait", "a", code=1)


def test_what_a_worker_leaves_running_ends_with_it(box):
    leave = "detach stray; nohup sleep 600 > /dev/null 2>&1 & note stray $!"
    box.plan(worker("good", leave), worker("bad", f"{leave}; false"))
    box.launch("--wait", code=1)
    until(lambda: not any(alive(int(pid)) for pid in box.noted("stray", 4)), "the strays to end")

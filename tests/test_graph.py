import os
import socket

import pytest
from support import alive, contents, until, worker, write

LINES = "".join(f"{number}\n" for number in range(1, 21))


def branch(slug):
    return f"orchestrator-job-{slug}"


def edit(path, old, new):
    return f'text=$(sed "s/^{old}$/{new}/" {path}); echo "$text" > {path}'


def test_a_diamond_carries_code_and_handoffs_after_execute_has_returned(box):
    def step(name, then="true", **keys):
        hand_off = f"printf '## Summary\\n- {name} says hello\\n' > {{handoff_file}}"
        return worker(name, f"note {name} $(ls *.txt); echo {name} > {name}.txt; {hand_off}; {then}", **keys)

    box.plan(
        step("join", dependsOn=["Left", "right"]),
        step("left", "git add -A; git commit -m Left", dependsOn=["root"]),
        step("right", "hold right", dependsOn=["root"]),
        step("root", "hold root"),
    )
    box.launch()
    assert box.states() == {"root": "running", "left": "queued", "right": "queued", "join": "queued"}
    box.release("root")
    box.held("right")
    box.reach("left", "completed")
    join = box.workers()["join"]
    assert (join["state"], join["intent"]["dependsOn"]) == ("queued", ["left", "right"])
    assert "right" in join["runtime"]["reason"]
    assert not box.worktree("join").exists()

    box.release("right")
    box.reach("join", "completed")
    assert box.notes("left") == box.notes("right") == ["root.txt"]
    assert box.notes("join") == ["left.txt right.txt root.txt"]
    assert box.changed(branch("join")) == ["join.txt", "left.txt", "right.txt", "root.txt"]
    brief = (box.coordination("join") / "task.md").read_text()
    for name in ("left", "right"):
        assert f"## HANDOFF: {name} -> join" in brief
        assert f"{name} says hello" in brief
    assert "left says hello" not in (box.coordination("right") / "task.md").read_text()


def test_a_predecessors_version_of_a_file_beats_the_seed(box):
    for name in ("drafts/edited", "drafts/untouched", "README.md", "src/app.txt"):
        write(box.repo / name, "seed\n")
    box.complete(
        worker("a", "echo a | tee drafts/edited README.md; rm src/app.txt"),
        worker("b", "note saw $(cat drafts/edited README.md drafts/untouched; ls src)", dependsOn=["a"]),
        seedPaths=["drafts", "README.md", "src/app.txt"],
    )
    assert box.notes("saw") == ["a a seed"]
    assert box.changed(branch("b")) == ["README.md", "drafts/edited", "src/app.txt"]


def test_predecessors_may_change_different_lines_of_one_seed(box):
    write(box.repo / "draft", LINES)
    box.complete(
        worker("a", edit("draft", 1, "first")),
        worker("b", edit("draft", 20, "last")),
        worker("join", "note saw $(grep '[a-z]' draft)", dependsOn=["a", "b"]),
        seedPaths=["draft"],
    )
    assert box.notes("saw") == ["first last"]


def test_a_worker_whose_predecessors_conflict_starts_only_once_they_agree(box):
    box.plan(
        worker("alpha", "echo alpha > src/app.txt"),
        worker("bystander", "echo x > other"),
        worker("beta", "if grep -q relent {task_file}; then echo alpha; else echo beta; fi > src/app.txt"),
        worker("join", "note join", dependsOn=["alpha", "bystander", "beta"]),
        worker("last", dependsOn=["join"]),
    )
    box.launch("--wait", code=1)
    workers = box.workers()
    reason = workers["join"]["runtime"]["reason"]
    assert all(name in reason for name in ("alpha", "beta", "src/app.txt"))
    assert "bystander" not in reason
    assert (workers["last"]["state"], box.notes("join")) == ("skipped", [])

    box.orchestrate("retry", "beta", "-m", "Please relent.")
    box.orchestrate("wait")
    assert len(box.notes("join")) == 1


def test_a_failure_skips_only_its_dependents(box):
    box.plan(
        worker("bad", "false"),
        worker("good"),
        worker("child", dependsOn=["good", "bad"]),
        worker("grandchild", dependsOn=["child"]),
        worker("cousin", dependsOn=["good"]),
    )
    box.launch("--wait", code=1)
    assert box.states() == {
        "bad": "failed",
        "good": "completed",
        "child": "skipped",
        "grandchild": "skipped",
        "cousin": "completed",
    }
    assert "bad" in box.workers()["child"]["runtime"]["reason"]
    assert not box.worktree("child").exists()


@pytest.mark.parametrize(
    ("graph", "named"),
    [
        ({"alpha": ["gamma"], "beta": ["alpha"], "gamma": ["beta"]}, ["alpha", "beta", "gamma"]),
        ({"alpha": ["alpha"]}, ["alpha"]),
        ({"alpha": [], "beta": ["alpah"]}, ["alpah"]),
    ],
)
def test_cycles_and_unknown_names_are_plan_errors(box, graph, named):
    box.plan(*(worker(name, dependsOn=earlier) for name, earlier in graph.items()))
    before = contents(box.repo.parent)
    errors = box.launch(code=2).stderr
    assert all(name in errors for name in named)
    assert contents(box.repo.parent) == before


def test_max_parallel_caps_workers_and_a_queued_one_costs_nothing(box):
    box.plan(*(worker(name, f"hold {name}; test {name} != a") for name in "abcd"), maxParallel=2)
    box.launch()
    assert box.states() == {"a": "running", "b": "running", "c": "queued", "d": "queued"}
    assert box.branches() == ["main", branch("a"), branch("b")]
    assert not box.worktree("c").exists()
    assert not {"c", "d"} & set(box.panes("#{pane_title}"))

    box.release("a")
    box.held("c")
    box.launch()
    assert box.states() == {"a": "failed", "b": "running", "c": "running", "d": "queued"}
    box.orchestrate("stop", "b")
    box.held("d")


def test_stopping_everything_starts_nothing_that_was_queued(box):
    box.plan(worker("a", "hold a"), worker("b", "note ran"), worker("c", "note ran", dependsOn=["a"]), maxParallel=1)
    box.launch()
    box.orchestrate("stop")
    box.orchestrate("wait", code=1)
    assert box.notes("ran") == []
    box.release("a")
    box.launch("--wait")
    assert len(box.notes("ran")) == 2


def test_a_graph_resumes_after_a_power_cut(box):
    box.plan(
        worker("a", "note ran a; echo a > a"),
        worker("b", "note ran b; echo b >> b; hold b", dependsOn=["a"]),
        worker("c", "note ran c $(cat a b)", dependsOn=["b"]),
    )
    box.launch()
    box.held("b")
    box.power_cut()
    assert box.snapshot()["session"]["state"] != "active"
    box.release("b")
    box.launch("--wait")
    assert box.notes("ran") == ["a", "b", "b", "c a b b"]


def test_the_graph_goes_on_when_its_supervisor_is_killed(box):
    box.plan(worker("a", "hold a"), worker("b", "note b", dependsOn=["a"]))
    box.launch()
    pid = until(lambda: (box.snapshot()["session"]["supervisor"] or {}).get("pid"))
    os.kill(pid, 9)
    until(lambda: not alive(pid))
    box.release("a")
    box.reach("b", "completed")
    assert len(box.notes("b")) == 1


def test_each_live_worker_has_a_free_port_of_its_own(box):
    command = "note ports {port} $ORCHESTRATE_PORT; hold gate"
    for session in ("job", "other"):
        box.plan(worker("a", command), worker("b", command), sessionName=session)
        box.launch()
    pairs = [line.split() for line in box.noted("ports", 4)]
    assert len({port for port, _ in pairs}) == 4
    for port, variable in pairs:
        assert port == variable
        socket.create_server(("127.0.0.1", int(port))).close()


def test_a_seed_that_a_predecessor_removed_or_reverted_stays_so(box):
    for name in ("draft", "README.md"):
        write(box.repo / name, "seed\n")
    box.complete(
        worker("a", "mv draft final; git checkout README.md"),
        worker("b", "note saw $(cat README.md; ls draft final)", dependsOn=["a"]),
        seedPaths=["draft", "README.md"],
    )
    assert box.notes("saw") == ["readme final"]


def test_a_worker_does_not_wait_for_the_retry_of_an_earlier_predecessor(box):
    last = worker("c", dependsOn=["b"], requiresApproval=True)
    box.plan(worker("a", "[ -e once ] && hold again; touch once"), worker("b", dependsOn=["a"]), last)
    box.launch("--wait", code=3)
    box.orchestrate("retry", "a")
    box.held("again")
    box.orchestrate("approve", "c")
    box.reach("c", "completed")

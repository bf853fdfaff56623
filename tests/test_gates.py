from support import worker


def test_a_gate_holds_a_worker_until_it_is_approved(box):
    box.plan(
        worker("build", "hold build; echo x > built"),
        worker("deploy", "note deploy $(cat built)", dependsOn=["build"], requiresApproval=True),
        worker("announce", dependsOn=["deploy"]),
    )
    box.launch()
    assert box.states()["deploy"] == "queued"
    box.release("build")
    assert "deploy" in box.orchestrate("wait", code=3).output
    box.orchestrate("wait", "announce", code=3)
    box.launch("--wait", code=3)
    assert box.states() == {"build": "completed", "deploy": "waiting", "announce": "queued"}
    assert box.snapshot()["session"]["state"] == "active"
    assert box.workers()["deploy"]["runtime"]["approvals"]
    assert not box.worktree("deploy").exists()

    box.orchestrate("approve", "deploy")
    box.orchestrate("wait")
    assert box.notes("deploy") == ["x"]
    assert box.workers()["deploy"]["runtime"]["approvals"] == []


def test_a_denied_worker_never_runs_without_approval(box):
    box.plan(worker("deploy", "note ran", requiresApproval=True), worker("after", dependsOn=["deploy"]))
    box.launch()
    box.orchestrate("deny", "deploy")
    box.orchestrate("wait", code=1)
    assert box.states() == {"deploy": "stopped", "after": "skipped"}
    box.orchestrate("approve", "deploy", code=1)

    box.orchestrate("retry", "deploy")
    box.orchestrate("wait", code=3)
    assert box.notes("ran") == []


def test_a_waiting_worker_takes_no_slot_and_only_it_can_be_answered(box):
    box.plan(worker("gated", requiresApproval=True), worker("free", "hold free"), maxParallel=1)
    box.launch()
    box.held("free")
    for verb in ("approve", "deny"):
        assert "free" in box.orchestrate(verb, "free", code=1).stderr
        box.orchestrate(verb, "nobody", code=2)
        box.orchestrate(verb, code=2)
    assert box.states() == {"gated": "waiting", "free": "running"}
    box.orchestrate("approve", "gated")
    assert box.states() == {"gated": "queued", "free": "running"}
    box.release("free")
    box.orchestrate("wait")


def test_a_gate_and_its_answer_survive_a_power_cut(box):
    box.plan(worker("a", "hold a", requiresApproval=True), worker("b", "note b", requiresApproval=True))
    box.launch()
    box.orchestrate("approve", "a")
    box.held("a")
    box.power_cut()
    box.launch()
    box.held("a", 2)
    assert (box.states(), box.notes("b")) == ({"a": "running", "b": "waiting"}, [])

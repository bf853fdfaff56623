import pytest
from support import worker, write


def events(box, *flags):
    snapshot = box.run("orchestration-status", "job", *flags).json
    return {entry["id"]: " ".join(entry["runtime"]["policyEvents"]) for entry in snapshot["workers"]}


@pytest.mark.parametrize(
    ("one", "other", "keys", "warns"),
    [
        ("src/**", "src/api/*.py", {}, True),
        ("src", "src/app.txt", {}, True),
        ("**/*.md", "docs/**", {}, True),
        ("src/*.py", "src/*.md", {}, False),
        ("src/api/**", "src/apiary/**", {}, False),
        ("src/**", "src/**", {"maxParallel": 1}, False),
    ],
)
def test_overlapping_owns_are_a_warning_at_dry_run(box, one, other, keys, warns):
    box.plan(worker("alpha", owns=[one]), worker("beta", owns=[other]), **keys)
    warnings = box.dry_run().stderr
    assert ("alpha" in warnings and "beta" in warnings) == warns


def test_launch_warns_only_of_workers_that_can_run_at_once(box):
    box.plan(
        worker("alpha", owns=["src/**"], requiresApproval=True),
        worker("beta", owns=["src/*.txt"], requiresApproval=True),
        worker("between", dependsOn=["alpha", "beta"]),
        worker("later", owns=["src/**"], dependsOn=["between"]),
    )
    (warning,) = (line for line in box.launch().stderr.splitlines() if "src/" in line)
    assert "alpha" in warning
    assert "beta" in warning


def test_edits_outside_owns_are_policy_events(box):
    write(box.repo / "draft", "seed\n")
    box.plan(
        worker("stray", "echo x > src/fine; echo x > outside; rm README.md; hold gate", owns=["src/**"]),
        worker("failing", "echo x > outside; false", owns=["src/**"]),
        worker("tidy", "echo x > mine", owns=["mine"], dependsOn=["stray"], setup="touch installed"),
        worker("unbound", "echo x > anywhere"),
        seedPaths=["draft"],
    )
    box.launch()
    box.held("gate")
    assert "outside" in events(box, "--git")["stray"]
    assert "src/**" in (box.coordination("stray") / "task.md").read_text()
    box.release("gate")
    box.orchestrate("wait", code=1)
    found = events(box)
    assert [name in found["stray"] for name in ("outside", "README.md", "fine", "draft")] == [True, True, False, False]
    assert "outside" in found["failing"]
    assert found["tidy"] == found["unbound"] == ""
    assert box.states()["stray"] == "completed"


def test_a_change_to_the_main_checkout_is_a_policy_event(box):
    write(box.repo / "README.md", "edited before the launch\n")
    box.complete(
        worker("innocent", "touch {repo_root}/ignored.log"),
        worker("litterer", "touch {repo_root}/untracked"),
        worker("editor", "echo x >> {repo_root}/src/app.txt"),
        worker("second-editor", "echo x >> {repo_root}/README.md"),
        worker("committer", "cd {repo_root}; echo x > sneaked; git add sneaked; git commit -m Sneak"),
        worker("later"),
        maxParallel=1,
    )
    found = events(box)
    assert found["innocent"] == found["later"] == ""
    assert "untracked" in found["litterer"]
    assert "src/app.txt" in found["editor"]
    assert "README.md" not in found["editor"]
    assert "README.md" in found["second-editor"]
    assert "sneaked" in found["committer"]


def test_a_merge_while_a_worker_runs_is_not_held_against_it(box):
    box.plan(worker("quick", "echo x >> README.md"), worker("slow", "hold gate"))
    box.launch()
    box.orchestrate("wait", "quick")
    box.orchestrate("merge")
    box.release("gate")
    box.orchestrate("wait")
    assert events(box)["slow"] == ""


def test_owns_may_hold_alternatives(box):
    box.complete(worker("a", "touch src/x.js src/x.ts src/x.py", owns=["src/*.{js,ts}"]))
    [event] = box.workers()["a"]["runtime"]["policyEvents"]
    assert event.endswith(": src/x.py")

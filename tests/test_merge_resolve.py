import pytest
from support import worker, write

RESOLVE = "echo both > README.md"


def rivals(box, *others, **keys):
    def rival(name):
        command = f"echo {name} | tee README.md {name}; echo 'The {name} handoff.' > {{handoff_file}}"
        return worker(name, command, task=f"The {name} objective.")

    box.complete(rival("alpha"), rival("beta"), *others, **keys)


def resolve(box, *args, code=0):
    report = box.orchestrate("merge", "--resolve", *args, "--json", code=code).json
    return {entry["worker"]: entry["outcome"] for entry in report["workers"]}


def test_a_briefed_worker_resolves_the_conflict_and_its_result_lands(box):
    base = box.git("rev-parse", "main")
    look = "note saw $(git diff --name-only --diff-filter=U; git rev-parse MERGE_HEAD; grep -c ^======= README.md)"
    rivals(
        box,
        worker("child", "touch child", dependsOn=["beta"]),
        launcherCommand=f"{look}; {RESOLVE}",
        verify="note verified $(git rev-parse HEAD)",
    )
    beta = box.git("rev-parse", "orchestrator-job-beta")
    assert resolve(box) == {"alpha": "landed", "beta": "landed", "child": "landed"}
    assert box.notes("saw") == [f"README.md {beta} 1"]
    brief = (box.coordination("resolve-beta") / "task.md").read_text()
    assert all(f"The {name} {part}." in brief for name in ("alpha", "beta") for part in ("objective", "handoff"))
    assert box.states()["resolve-beta"] == "completed"
    assert (box.repo / "README.md").read_text() == "both\n"
    assert box.changed("main", base) == ["README.md", "alpha", "beta", "child"]
    assert box.git("rev-parse", "main") in box.notes("verified")

    assert set(resolve(box).values()) == {"already landed"}
    box.orchestrate("conflicts")
    box.launch("--wait")
    assert len(box.notes("saw")) == 1
    box.orchestrate("clean")
    assert (box.branches(), box.refs("refs/orchestrate/saved")) == (["main"], [])


@pytest.mark.parametrize(
    "command",
    ["true", "git commit -am 'Markers and all'", "git merge --abort", f"{RESOLVE}; false", f"{RESOLVE}; touch poison"],
)
def test_a_bad_resolution_lands_nothing_and_can_be_tried_again(box, command):
    rivals(box, verify="! test -e poison")
    assert resolve(box, "--launcher-command", command, code=1)["beta"] in ("conflict", "failed verify")
    assert box.changed("orchestrator-job-alpha") == []
    assert resolve(box, "--launcher-command", RESOLVE)["beta"] == "landed"
    assert (box.repo / "beta").exists()


def test_a_conflict_with_the_users_commit_is_resolved_without_landing_seeds(box):
    write(box.repo / "src/app.txt", "private\n")
    command = (
        "if test -e beta; then echo both; else touch beta; echo beta; fi > README.md; git add -A; git commit -m All"
    )
    box.complete(worker("beta", command), seedPaths=["src/app.txt"])
    own = box.commit({"README.md": "mine\n"})
    assert resolve(box) == {"beta": "squashed"}
    assert (box.repo / "README.md").read_text() == "both\n"
    assert box.changed("main", own) == ["README.md", "beta"]
    assert "private" not in box.git("log", "-p", "-m", "main")
    assert (box.repo / "src/app.txt").read_text() == "private\n"

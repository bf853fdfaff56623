import signal

import pytest
from support import COMMANDS, alive, contents, until, worker, write

SAVED = "refs/orchestrate/saved"
LINES = "".join(f"{number}\n" for number in range(1, 21))


def adds(name, **keys):
    return worker(name, f"echo {name} > {name}", **keys)


def merge(box, *args, code=0):
    """The report, with its workers by name."""
    report = box.orchestrate("merge", *args, "--json", code=code).json
    return report | {"workers": {entry["worker"]: entry for entry in report["workers"]}}


def undo(box, report, code=0):
    box.tool("orchestrate", f'exec "{COMMANDS}/orchestrate" "$@"')
    box.run("sh", "-c", report["undo"], code=code)


def outcomes(report):
    return {name: entry["outcome"] for name, entry in report["workers"].items()}


def tip(box, branch="main"):
    return box.git("rev-parse", branch)


def checkout(box):
    """All that the user would notice of their checkout."""
    return tip(box, "HEAD"), box.git("status", "--porcelain"), contents(box.repo, skip=(".git", ".orchestration"))


def at_merge(command):
    """A verify that runs `command` only when it checks a merge."""
    return f"git symbolic-ref -q HEAD || (\n{command}\n)"


def test_merge_lands_in_dependency_order_once_and_can_be_undone(box):
    base = tip(box)
    box.complete(
        adds("join", dependsOn=["left", "right"]),
        worker("left", "echo x > left; git add left; git commit -m Mine"),
        adds("right"),
        worker("idle"),
    )
    own = box.commit({"own": "x\n"})
    report = merge(box)
    assert outcomes(report) == {"left": "landed", "right": "landed", "join": "landed", "idle": "no changes"}
    assert list(report["workers"]).index("join") == 2
    assert (report["target"], report["before"], report["after"]) == ("main", own, tip(box))
    assert box.changed("main", base) == ["join", "left", "own", "right"]
    assert "Mine" in box.git("log", "--format=%s")
    assert ((box.repo / "join").read_text(), box.git("status", "--porcelain")) == ("join\n", "")

    assert set(outcomes(merge(box)).values()) == {"already landed", "no changes"}
    assert tip(box) == report["after"]

    undo(box, report)
    assert (tip(box), box.git("status", "--porcelain")) == (own, "")
    assert own in box.orchestrate("merge").stdout
    assert box.changed("main", base) == ["join", "left", "own", "right"]


def test_only_completed_workers_land_and_a_named_one_brings_its_predecessors(box):
    base = tip(box)
    box.plan(
        adds("a"),
        adds("b", dependsOn=["a"]),
        adds("c"),
        worker("bad", "echo x > bad; git add bad; git commit -m Bad; false"),
        worker("busy", "echo x > busy; hold gate"),
    )
    box.launch()
    box.orchestrate("wait", "b", "c", "bad", code=1)
    assert outcomes(merge(box, "b")) == {"a": "landed", "b": "landed"}
    assert outcomes(merge(box, "bad", code=1)) == {"bad": "not completed"}
    box.orchestrate("merge", "nobody", code=2)
    assert box.changed("main", base) == ["a", "b"]
    found = outcomes(merge(box))
    assert (found["c"], found["bad"], found["busy"]) == ("landed", "not completed", "not completed")
    assert box.changed("main", base) == ["a", "b", "c"]


def test_the_target_is_the_starting_branch_or_the_one_named(box):
    box.git("switch", "-qc", "feature")
    box.complete(adds("a"))
    box.git("switch", "-q", "main")
    before = checkout(box)
    assert merge(box)["target"] == "feature"
    created = merge(box, "--into", "new/branch")
    assert box.changed("feature") == box.changed("new/branch") == ["a"]
    undo(box, created)
    assert "new/branch" not in box.branches()
    for bad in ("two words", "orchestrator-job-a"):
        box.orchestrate("merge", "--into", bad, code=2)
    assert checkout(box) == before

    elsewhere = box.root / "elsewhere"
    box.git("worktree", "add", "-q", "-b", "other", elsewhere)
    merge(box, "--into", "other")
    assert ((elsewhere / "a").exists(), box.git("status", "--porcelain", cwd=elsewhere)) == (True, "")


def test_a_session_from_a_detached_head_needs_into(box):
    box.git("switch", "-q", "--detach")
    box.complete(adds("a"))
    assert "--into" in box.orchestrate("merge", code=2).stderr
    assert outcomes(merge(box, "--into", "main")) == {"a": "landed"}


def test_a_conflicting_worker_is_left_out_with_its_dependents(box):
    base = tip(box)
    box.complete(
        worker("first", "echo first > README.md"),
        worker("rival", "echo rival | tee README.md rival"),
        adds("child", dependsOn=["rival"]),
        adds("other"),
        verify=at_merge("note verified"),
    )
    expected = {"first": "landed", "rival": "conflict", "child": "left out", "other": "landed"}
    before = checkout(box), contents(box.repo / ".git" / "objects"), box.git("for-each-ref")
    assert outcomes(merge(box, "--dry-run", "--resolve", code=1)) == expected
    assert (checkout(box), contents(box.repo / ".git" / "objects"), box.git("for-each-ref")) == before
    assert box.notes("verified") == []

    report = merge(box, code=1)
    assert outcomes(report) == expected
    assert report["workers"]["rival"]["files"] == ["README.md"]
    assert box.changed("main", base) == ["README.md", "other"]
    assert box.git("status", "--porcelain") == ""
    assert not (box.repo / ".git" / "MERGE_HEAD").exists()
    assert all(name in box.orchestrate("merge", code=1).stdout for name in ("rival", "README.md", "child"))


def test_a_worker_that_breaks_the_combined_verify_is_left_out_with_its_dependents(box):
    base = tip(box)
    box.complete(
        adds("a"),
        adds("b"),
        adds("child", dependsOn=["b"]),
        adds("other"),
        verify="if test -e a -a -e b; then echo clash-$((6 * 7)); false; else note passed $(git rev-parse HEAD); fi",
    )
    report = merge(box, code=1)
    assert outcomes(report) == {"a": "landed", "b": "failed verify", "child": "left out", "other": "landed"}
    assert "clash-42" in report["workers"]["b"]["output"]
    assert box.changed("main", base) == ["a", "other"]
    assert tip(box) in box.notes("passed")
    assert "clash-42" in box.orchestrate("merge", code=1).stdout
    assert tip(box) == report["after"]


def test_verify_runs_aside_with_seeds_and_setup_and_leaves_nothing(box):
    base = tip(box)
    write(box.repo / "draft", "draft\n")
    write(box.repo / ".env", "env\n")
    box.complete(
        adds("a"),
        adds("b"),
        seedPaths=["draft", ".env"],
        setup="echo setup > installed",
        verify=at_merge("note saw $(cat a b draft .env installed); note in $PWD; detach stray; touch coverage"),
    )
    worktrees = box.git("worktree", "list", "--porcelain").count("worktree ")
    merge(box)
    assert box.notes("saw") == ["a b draft env setup"]
    assert box.notes("in") != [str(box.repo)]
    assert box.changed("main", base) == ["a", "b"]
    assert box.git("worktree", "list", "--porcelain").count("worktree ") == worktrees
    assert sorted(box.repo.parent.iterdir()) == [box.repo, box.worktree("a"), box.worktree("b")]
    until(lambda: not alive(int(box.notes("stray")[0])), "the stray to end")


def test_without_a_top_level_verify_the_workers_own_is_used(box):
    box.complete(adds("a", verify="! test -e poison"))
    own = box.commit({"poison": "x\n"})
    assert outcomes(merge(box, code=1)) == {"a": "failed verify"}
    assert tip(box) == own


def test_a_target_that_moves_during_verify_is_not_overwritten(box):
    box.complete(adds("a"), verify=at_merge("hold verify"))
    merging = box.start("orchestrate", "merge")
    box.held("verify")
    assert not (box.repo / "a").exists()
    own = box.commit({"own": "x\n"})
    box.release("verify")
    assert "main" in box.finish(merging, code=1).stderr
    assert tip(box) == own
    merge(box)
    assert box.changed("main", own) == ["a"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_merge_changes_nothing_and_can_be_repeated(box, how):
    box.complete(adds("a"), verify=at_merge("hold verify"))
    before = checkout(box)
    # A shell has its background jobs ignore SIGINT, and this test may be running as one.
    merging = box.start("orchestrate", "merge", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    box.held("verify")
    merging.send_signal(how)
    assert box.finish(merging, code=None).returncode != 0
    assert checkout(box) == before
    box.release("verify")
    assert outcomes(merge(box)) == {"a": "landed"}


def test_two_merges_at_once_land_the_work_once(box):
    box.complete(adds("a"))
    merges = [box.start("orchestrate", "merge", "--squash") for _ in range(2)]
    for merging in merges:
        box.finish(merging)
    assert box.git("rev-list", "--count", "main") == "2"


def test_uncommitted_edits_survive(box):
    box.commit({"seeded": "old\n"})
    edits = {"seeded": "seed\n", "draft": "seed\n", "README.md": "unstaged\n", "src/app.txt": "staged\n"}
    for name, text in edits.items():
        write(box.repo / name, text)
    box.git("add", "src/app.txt")
    box.complete(adds("a"), seedPaths=["seeded", "draft"])
    _, status, files = checkout(box)
    merge(box)
    assert checkout(box)[1:] == (status, files | {"a": b"a\n"})


def test_edits_in_the_way_make_merge_refuse(box):
    write(box.repo / "draft", "seed\n")
    command = (
        "mkdir dir; echo a | tee README.md new dir/file forced.log >> draft; git add -f forced.log; git commit -m Log"
    )
    box.complete(worker("a", command), seedPaths=["draft"])
    for name in ("README.md", "new", "dir", "forced.log", "draft"):
        path = box.repo / name
        original = path.exists() and path.read_text()
        write(path, "mine\n")
        before = checkout(box)
        refusal = box.orchestrate("merge", code=1).stderr
        assert name in refusal
        assert "stash" in refusal
        assert checkout(box) == before
        if original:
            write(path, original)
        else:
            path.unlink()
    merge(box)


def test_a_checkout_in_the_middle_of_a_merge_is_left_alone(box):
    box.complete(adds("a"))
    box.git("switch", "-qc", "side")
    box.commit({"README.md": "side\n"})
    box.git("switch", "-q", "main")
    box.commit({"README.md": "main\n"})
    box.git("merge", "side", code=1)
    before = checkout(box)
    box.orchestrate("merge", code=1)
    assert checkout(box) == before


def test_finished_drafts_land_over_their_unchanged_seeds(box):
    write(box.repo / "draft", LINES)
    write(box.repo / "README.md", "seed\n")
    write(box.repo / "staged", "seed\n")
    box.git("add", "staged")
    box.complete(
        worker("a", "echo end | tee -a draft README.md staged"),
        worker("b", 'text=$(cat draft); printf "start\\n%s\\n" "$text" > draft'),
        seedPaths=["draft", "README.md", "staged"],
    )
    merge(box)
    assert (box.repo / "draft").read_text() == f"start\n{LINES}end\n"
    assert (box.repo / "README.md").read_text() == (box.repo / "staged").read_text() == "seed\nend\n"
    assert box.git("status", "--porcelain") == ""


def test_no_unchanged_seed_reaches_the_targets_history(box):
    base = tip(box)
    for name in ("draft", "README.md", ".env"):
        write(box.repo / name, "private\n")
    box.complete(
        worker("tracked", "echo x > tracked; git add -A; git commit -m All"),
        worker("forced", "echo x > forced; git add -f draft .env forced; git commit -m All"),
        worker("regretful", "git add -f draft; git commit -m Oops; git rm --cached draft; git commit -m Undo; touch r"),
        adds("child", dependsOn=["forced"]),
        adds("careful"),
        seedPaths=["draft", "README.md", ".env"],
    )
    found = outcomes(merge(box))
    assert found.pop("careful") == found.pop("child") == "landed"
    assert set(found.values()) == {"squashed"}
    assert box.changed("main", base) == ["careful", "child", "forced", "r", "tracked"]
    assert "private" not in box.git("log", "-p", "-m", "main")
    assert all((box.repo / name).read_text() == "private\n" for name in ("draft", "README.md", ".env"))


def test_squashed_work_can_be_built_on(box):
    box.complete(
        worker("a", "for n in 1 2; do echo $n >> a; git add a; git commit -m Step; done"),
        worker("b", "echo b > a", dependsOn=["a"]),
    )
    assert outcomes(merge(box, "a", "--squash")) == {"a": "squashed"}
    assert outcomes(merge(box, "--squash")) == {"a": "already landed", "b": "squashed"}
    assert ((box.repo / "a").read_text(), box.git("rev-list", "--count", "main")) == ("b\n", "3")
    later = box.commit({"a": "mine\n"})
    assert set(outcomes(merge(box)).values()) == {"already landed"}
    assert tip(box) == later


@pytest.mark.parametrize("flags", [(), ("--squash",)])
def test_a_worker_that_ran_again_lands_again(box, flags):
    box.complete(worker("a", "echo x >> README.md"))
    merge(box, *flags)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    merge(box, *flags)
    assert (box.repo / "README.md").read_text() == "readme\nx\nx\n"


def test_clean_saves_only_what_has_not_landed(box):
    box.complete(*map(adds, ("merged", "squashed", "undone", "extended", "unmerged")))
    merge(box, "merged", "extended")
    merge(box, "squashed", "--squash")
    box.commit({"squashed": "edited since\n"})
    undo(box, merge(box, "undone", "--squash"))
    write(box.worktree("extended") / "more", "x\n")
    box.orchestrate("clean")
    assert sorted(ref.rpartition("/")[2] for ref in box.refs(SAVED)) == ["extended", "undone", "unmerged"]


def test_undo_never_moves_another_branch(box):
    box.complete(adds("a"))
    report = merge(box)
    box.git("switch", "-qc", "next")
    own = box.commit({"own": "x\n"})
    undo(box, report, code=None)
    assert tip(box, "next") == own


def test_undo_gives_back_the_drafts(box):
    for name in ("draft", "README.md"):
        write(box.repo / name, "seed\n")
    box.complete(worker("a", "echo end | tee -a draft README.md"), seedPaths=["draft", "README.md"])
    before = checkout(box)
    undo(box, merge(box))
    assert checkout(box) == before


def test_a_change_that_a_retry_took_back_is_taken_back(box):
    base = tip(box)
    box.complete(worker("a", "rm mistake || touch mistake"), adds("b", dependsOn=["a"]))
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    merge(box, "--force")
    assert box.changed("main", base) == ["b"]


def test_commits_dropped_from_the_target_do_not_come_back(box):
    box.commit({"secret": "x\n"})
    box.complete(adds("a"))
    box.git("reset", "--hard", "HEAD~")
    box.orchestrate("merge", code=None)
    assert box.git("log", "--full-history", "main", "--", "secret") == ""


@pytest.mark.parametrize("how", ["power", "error"])
def test_a_merge_cut_short_in_the_checkout_is_put_right(box, how):
    box.commit({".gitattributes": "z-last filter=slow\n"})
    write(box.repo / "draft", "seed\n")
    write(box.repo / "mine", "unrelated\n")
    box.complete(worker("a", "echo end | tee -a draft README.md new z-last"), seedPaths=["draft"])
    before = checkout(box)
    # Git writes files in order, so it meets this filter with the others already changed.
    box.git("config", "filter.slow.smudge", "hold writing; cat" if how == "power" else "false")
    box.git("config", "filter.slow.clean", "cat")
    box.git("config", "filter.slow.required", "true")
    if how == "power":
        box.start("orchestrate", "merge")
        box.held("writing")
        box.power_cut()
        assert (box.repo / ".git/index.lock").exists()
    else:
        box.orchestrate("merge", code=1)
        assert checkout(box) == before
    box.git("config", "filter.slow.smudge", "cat")
    merge(box)
    assert box.git("status", "--porcelain") == "?? mine"
    assert (box.repo / "draft").read_text() == "seed\nend\n"


def test_a_blocked_reviewers_own_changes_land_only_by_force(box):
    box.complete(worker("a", "touch half; echo 'Verdict: BLOCKED' > {handoff_file}", role="code-reviewer"))
    assert "BLOCKED" in box.orchestrate("merge", code=1).stdout
    box.orchestrate("merge", "a", code=1)
    assert not (box.repo / "half").exists()
    box.orchestrate("merge", "a", "--force")
    assert (box.repo / "half").exists()


def test_the_plans_verify_gets_the_workers_setup_and_names(box):
    setup = "mkdir -p ignored; touch ignored/built"
    verify = "note checked {worker_slug}; test -e ignored/built && test -e {worker_slug} && test -s {task_file}"
    box.complete(adds("a", setup=setup), adds("b", setup=setup), verify=verify)
    box.orchestrate("merge", "--verify", "false", code=1)
    box.orchestrate("merge")
    assert box.notes("checked")[2:] == ["a", "b"]


def test_a_failed_resolver_goes_once_another_has_succeeded(box):
    box.complete(*(worker(name, f"echo {name} > README.md") for name in "ab"))
    box.orchestrate("merge", "--resolve", "--launcher-command", "echo tried > notes", code=1)
    box.orchestrate("merge", "--resolve", "--launcher-command", "echo both > README.md")
    assert box.states() == dict.fromkeys(("a", "b", "resolve-b-2"), "completed")
    assert box.refs("refs/orchestrate/saved")[0].endswith("/resolve-b")


def test_a_new_env_file_is_named_as_left_out(box):
    box.complete(worker("a", "touch .env.example code"))
    assert ".env.example" in box.orchestrate("merge").stdout
    assert not (box.repo / ".env.example").exists()

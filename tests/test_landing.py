"""What lands is the named workers' own change, in a straight line, with messages that a maintainer would accept."""

import re
import shlex

import pytest
from support import COMMANDS, worker, write
from test_merge import LINES, adds, at_merge, merge, outcomes, tip, undo

SAVED = "refs/orchestrate/saved"


def hands_off(text):
    return f"printf %s {shlex.quote(text)} > {{handoff_file}}"


def commits(name, message):
    return f"echo x >> {name}; git add {name}; git commit -qm {shlex.quote(message)}"


def log(box, since, form="%s"):
    return box.git("log", "--reverse", "-z", f"--format={form}", f"{since}..main").split("\0")[:-1]


def review(verdict, *reviewed, name="audit"):
    text = f"## Summary\nRead it.\n## Findings\n- The query is open to injection.\n## Verdict\n{verdict}\n"
    return worker(name, hands_off(text), role="security-reviewer", dependsOn=list(reviewed))


def test_nine_workers_land_as_a_straight_line(box):
    base = tip(box)
    box.complete(*(adds(f"w{number}") for number in range(8)), adds("join", dependsOn=["w0", "w1"]))
    box.commit({"own": "x\n"})
    merge(box)
    assert [len(parents.split()) for parents in log(box, base, "%P")] == [1] * 10


def test_own_commits_keep_their_messages_and_authors_and_the_rest_is_one_more(box):
    base = tip(box)
    first = "git -c user.name=Agent commit -qm 'feat: list orders' -m '#1 is why.' --date 2020-02-03T04:05:06+01:00"
    rest = hands_off("## Summary\nDone.\n## Commit Message\n```\ndocs: describe orders\n\nFor newcomers.\n```\n")
    box.complete(worker("a", f"touch one; git add one; {first}; {commits('two', 'test: orders')}; touch three; {rest}"))
    assert box.workers()["a"]["outputs"]["commitMessage"] == "docs: describe orders\n\nFor newcomers."
    box.commit({"own": "x\n"})
    merge(box)
    assert log(box, base, "%an/%cn/%B")[1:] == [
        "Agent/Test/feat: list orders\n\n#1 is why.\n",
        "Test/Test/test: orders\n",
        "Test/Test/docs: describe orders\n\nFor newcomers.\n",
    ]
    assert log(box, base, "%aI")[1] == "2020-02-03T04:05:06+01:00"
    box.orchestrate("clean")
    assert box.refs(SAVED) == []


def test_the_message_comes_from_the_best_source_there_is(box):
    base, summary = tip(box), "## Summary\nAdded **paging** to $PWD/src/app.txt. It is fast.\n"
    both = hands_off(f"{summary}## Commit Message\n- `fix: from the handoff`\n")
    planned = {"commitMessage": "chore({worker_slug}): planned"}
    box.complete(
        worker("given", f"{commits('given', 'feat: own')}; {both}", **planned),
        worker("own", f"{commits('own', 'feat: list orders')}; {commits('own', 'fix: typo')}; {both}", **planned),
        worker("handoff", f"touch handoff; {both}", **planned),
        worker("plan", f"touch plan; {hands_off(summary)}", **planned),
        worker("summary", f'touch summary; printf "{summary}" > {{handoff_file}}'),
        adds("silent"),
    )
    box.orchestrate("merge", "given", "-m", "x", code=2)
    merge(box, "given", "--squash", "-m", "feat: mine")
    merge(box, "--squash")
    assert log(box, base, "%B") == [
        "feat: mine\n",
        "feat: list orders\n\n- fix: typo\n",
        "fix: from the handoff\n",
        "chore(plan): planned\n",
        "Added paging to src/app.txt\n\nIt is fast.\n",
        "Update silent\n",
    ]


def test_no_task_brief_path_or_secret_enters_any_commit(box):
    task = f"Make the page {'much ' * 20}faster.\nLog in as admin with hunter2."
    write(box.repo / ".env", "API_TOKEN=sk0123456789abcdef0123\n")
    box.complete(
        worker("parrot", "echo a > README.md; printf %s {task} > {handoff_file}", task=task),
        worker("rival", "echo b > README.md", task=task),
        worker("loose", 'touch loose; echo "Used $(cat .env)" > {handoff_file}'),
        worker("local", 'touch local; git add local; git commit -qm "Fix $PWD/local, see {repo_root}"'),
        seedPaths=[".env"],
    )
    merge(box, "--resolve", "--launcher-command", "echo both > README.md")
    assert not re.search("hunter2|much much|conflict|sk0123", box.git("log", "--all", "--format=%B"))
    assert str(box.root) not in box.git("log", "main", "--format=%B")
    assert "Fix local, see ." in log(box, "main~4")


def test_the_brief_shows_the_style_of_recent_subjects(box):
    box.git("commit", "-q", "--allow-empty", "-m", "feat(orders): add a filter")
    box.complete(adds("a"))
    wanted = (box.coordination("a") / "task.md").read_text().partition("`## Commit Message`")[2]
    assert "feat(orders): add a filter" in wanted


def test_a_resolution_brings_nothing_of_what_it_began_on(box):
    base = tip(box)
    rival = f"echo b > README.md; touch b; {hands_off('Change the readme.')}"
    box.complete(worker("a", "echo a > README.md"), adds("unwanted"), worker("b", rival))
    undo(box, merge(box, "--resolve", "--launcher-command", "echo both > README.md"))
    assert outcomes(merge(box, "a", "b")) == {"a": "landed", "b": "landed"}
    assert box.changed("main", base) == ["README.md", "b"]
    assert (box.repo / "README.md").read_text() == "both\n"
    assert log(box, base) == ["Update README.md", "Change the readme"]


@pytest.mark.parametrize("taking_in", ["rebase main", "merge --no-edit main"])
@pytest.mark.parametrize("reset", ["while it runs", "afterwards, with the reflogs"])
def test_a_commit_that_the_user_took_back_stays_out_though_a_worker_took_it_in(box, taking_in, reset):
    base = tip(box)
    box.plan(worker("a", f"{commits('a', 'feat: a')}; hold first; git {taking_in}; hold second; touch more"))
    box.launch()
    box.held("first")
    box.commit({"secret": "x\n"})
    box.release("first")
    box.held("second")
    if reset == "while it runs":
        box.git("reset", "-q", "--hard", base)
    box.release("second")
    box.orchestrate("wait")
    if reset != "while it runs":
        box.git("reset", "-q", "--hard", base)
        box.git("reflog", "expire", "--expire=now", "--all")
    assert [file["path"] for file in box.orchestrate("diff", "--json").json[0]["files"]] == ["a", "more"]
    merge(box)
    assert box.changed("main", base) == ["a", "more"]
    assert box.git("log", "--full-history", "main", "--", "secret") == ""
    assert log(box, base) == ["feat: a", "Update more"]


def test_removing_a_seeded_file_conflicts_with_the_users_commit_of_that_seed(box):
    write(box.repo / "README.md", "readme\ndraft\n")
    box.complete(worker("a", "rm README.md"), seedPaths=["README.md"])
    box.git("commit", "-qam", "Mine")
    assert outcomes(merge(box, code=1)) == {"a": "conflict"}


def test_a_commit_that_only_looks_like_a_predecessors_is_replayed(box):
    base, same = tip(box), "git add -A; git commit -qm Work --date 2020-02-03T04:05:06Z"
    box.complete(worker("a", f"touch a; {same}"), worker("b", f"echo 1 > b; {same}; echo 2 > b", dependsOn=["a"]))
    merge(box)
    assert log(box, base) == ["Work", "Work", "Update b"]


def test_work_that_was_merged_by_hand_and_undone_is_still_work(box):
    base = tip(box)
    box.plan(worker("a", f"{commits('a', 'feat: a')}; hold gate"))
    box.launch()
    box.held("gate")
    box.git("merge", "-q", "orchestrator-job-a")
    box.git("reset", "-q", "--hard", base)
    box.release("gate")
    box.orchestrate("wait")
    assert outcomes(merge(box)) == {"a": "landed"}


def test_commits_that_do_not_apply_in_turn_land_as_one(box):
    base = tip(box)
    there_and_back = "echo a > README.md; git commit -qam 'feat: try'; git revert --no-edit HEAD"
    box.complete(worker("a", f"{there_and_back}; {commits('a', 'feat: a')}"))
    own = box.commit({"README.md": "mine\n"})
    assert outcomes(merge(box)) == {"a": "squashed"}
    assert (box.changed("main", own), len(log(box, base))) == (["a"], 2)


def test_a_submodules_commit_comes_along_with_its_pointer(box):
    box.add_submodule("lib")
    box.complete(worker("a", f"cd lib; {commits('inner', 'Inner')}"))
    report = merge(box)
    assert "Not part of its result" not in report["workers"]["a"]["reason"]
    assert "push it" in report["workers"]["a"]["reason"]
    box.orchestrate("clean")
    box.git("-C", "lib", "gc", "-q", "--prune=now")
    box.git("submodule", "update", "--no-fetch")
    assert (box.repo / "lib/inner").exists()


def test_a_pointer_whose_commit_cannot_come_along_does_not_land(box):
    origin = box.make_repo(box.root / "origin")
    add = f"git -c protocol.file.allow=always submodule add -q {origin} lib; cd lib; {commits('inner', 'Inner')}"
    box.complete(worker("a", add))
    assert "submodule lib" in merge(box, code=1)["workers"]["a"]["reason"]
    assert not (box.repo / ".gitmodules").exists()


def test_a_second_session_waits_its_turn_and_lands_on_top(box):
    base = tip(box)
    box.complete(adds("a"), verify=at_merge("hold verify"))
    box.complete(adds("b"), sessionName="other")
    first = box.start("orchestrate", "merge", "-s", "job")
    box.held("verify")
    second = box.start("orchestrate", "merge", "-s", "other")
    assert "Waiting for another merge" in second.stderr.readline()
    box.release("verify")
    box.finish(first), box.finish(second)
    assert (log(box, base), box.git("status", "--porcelain")) == (["Update a", "Update b"], "")


@pytest.mark.parametrize("verdict", ["NEEDS WORK", "BLOCKED"])
def test_a_standing_review_holds_work_back_until_it_is_forced(box, verdict):
    base = tip(box)
    box.complete(adds("a"), review(verdict, "a"), adds("b"), review("SHIP", "b", name="content"))
    for named in ((), ("a",)):
        said = box.orchestrate("merge", *named, code=1).stdout
        assert f"audit reported {verdict}" in said and "open to injection" in said
    assert box.changed("main", base) == ["b"]
    assert outcomes(merge(box, "a", "--force")) == {"a": "landed"}


def test_a_review_is_answered_only_together_with_the_work_that_answers_it(box):
    box.complete(adds("a"), review("NEEDS WORK", "a"), adds("fix", dependsOn=["audit"]))
    assert outcomes(merge(box, "a", code=1)) == {"a": "left out"}
    assert outcomes(merge(box, "fix")) == {"a": "landed", "audit": "no changes", "fix": "landed"}


def test_work_stays_out_if_the_answer_to_its_review_conflicts_until_that_is_resolved(box):
    box.complete(adds("a"), review("NEEDS WORK", "a"), worker("fix", "echo fix | tee a README.md", dependsOn=["audit"]))
    box.commit({"README.md": "mine\n"})
    found = outcomes(merge(box, code=1))
    assert (found["a"], found["fix"], (box.repo / "a").exists()) == ("left out", "conflict", False)
    merge(box, "--resolve", "--launcher-command", "echo both > README.md")
    assert [(box.repo / name).read_text() for name in ("a", "README.md")] == ["fix\n", "both\n"]


def test_a_rival_of_work_that_is_then_held_back_lands_and_says_so(box):
    fix = worker("fix", "echo fix > src/app.txt", dependsOn=["audit"])
    box.complete(worker("a", "echo a > README.md"), review("NEEDS WORK", "a"), fix, worker("b", "echo b > README.md"))
    box.commit({"src/app.txt": "mine\n"})
    assert outcomes(merge(box, code=1))["b"] == "landed"
    assert (box.repo / "README.md").read_text() == "b\n"


def test_taking_back_a_predecessors_line_is_not_taken_for_landed(box):
    box.commit({"f": LINES})
    fix = worker("fix", "grep -v BACKDOOR f > g; mv g f", dependsOn=["audit"])
    box.complete(worker("a", "echo BACKDOOR >> f"), review("NEEDS WORK", "a"), fix)
    box.commit({"f": f"top\n{LINES}"})
    assert outcomes(merge(box))["fix"] == "landed"
    assert "BACKDOOR" not in (box.repo / "f").read_text()


def test_one_picked_commit_is_not_the_whole_work(box):
    box.complete(worker("a", f"{commits('feature', 'feat: big')}; {commits('typo', 'fix: typo')}"))
    merge(box, "--into", "staging")
    box.git("cherry-pick", "staging")
    assert outcomes(merge(box)) == {"a": "landed"}
    assert (box.repo / "feature").exists()


@pytest.mark.parametrize("first", ["landed and reverted", "landed and edited", "squashed by hand"])
def test_a_later_turn_lands_as_its_diff_shows(box, first):
    catch_up = "true" if first == "squashed by hand" else "git reset -q --hard main"
    box.complete(
        worker("a", f"if test -e $HOME/ran; then {catch_up}; echo two >> a; else touch $HOME/ran; echo one > a; fi")
    )
    if first == "squashed by hand":
        box.run("sh", "-c", "git merge -q --squash orchestrator-job-a && git commit -qm Mine")
    else:
        merge(box)
        box.git("revert", "--no-edit", "HEAD") if "reverted" in first else box.commit({"a": "edited\n"})
    before = (box.repo / "a").read_text() if (box.repo / "a").exists() else ""
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    merge(box)
    assert (box.repo / "a").read_text() == f"{before}two\n"


def test_only_the_workers_own_words_make_its_message(box):
    base, task = tip(box), "Speed up the page.\nLog in as admin with hunter2."
    box.complete(
        adds("a"),
        worker("b", f"git commit -q --amend --no-edit --date=now; {commits('b', 'feat: b')}", dependsOn=["a"]),
        worker("quoter", "touch q; git add q; git commit -qm {task}", task=task),
        worker("docs", commits("d", "docs: update it for v2"), task="update it"),
    )
    merge(box, "--squash")
    assert log(box, base, "%B") == ["Update a\n", "feat: b\n", "Speed up the page.\n", "docs: update it for v2\n"]


def test_what_verify_saw_besides_the_tree_is_named(box):
    write(box.repo / "helper", "x\n")
    box.complete(adds("a"), seedPaths=["helper"], setup="echo x > README.md", verify="test -e helper")
    assert "also saw what seeds and setup put in README.md, helper" in box.orchestrate("merge").stdout


def test_work_outside_a_sparse_checkout_is_verified_too(box):
    box.commit({"other/check": "good\n"})
    box.git("sparse-checkout", "set", "src")
    box.complete(worker("a", "git sparse-checkout disable; echo bad > other/check"), verify=at_merge("! grep -r bad ."))
    assert outcomes(merge(box, code=1)) == {"a": "failed verify"}


def test_predecessors_are_resolved_and_reviewed_before_anything_lands(box):
    base = tip(box)
    reviewer = review("SHIP", "c", "a")
    reviewer["launcherCommand"] += "; note saw $(cat README.md; ls c)"
    rivals = (worker(name, f"echo {name} > README.md") for name in "ab")
    box.plan(*rivals, adds("c", dependsOn=["b"]), reviewer, launcherCommand="echo both > README.md")
    box.launch("--wait", code=1)
    command = re.search(r"orchestrate retry .*--resolve", box.workers()["audit"]["runtime"]["reason"])[0]
    box.run("sh", "-c", f"{COMMANDS}/{command}")
    box.orchestrate("wait")
    assert (box.notes("saw"), tip(box)) == (["both c"], base)
    assert box.orchestrate("report", "--json").json["recommendation"] == "SHIP"
    merge(box)
    assert ((box.repo / "README.md").read_text(), len(log(box, base))) == ("both\n", 3)


REGENERATE = "ls src > index.txt"


def test_what_verify_regenerates_joins_the_work_and_is_verified(box):
    box.commit({"index.txt": "app.txt\n"})
    box.complete(worker("a", "touch src/new"), verify=f"note saw $(cat index.txt); {REGENERATE}; touch coverage")
    assert box.notes("saw") == ["app.txt", "app.txt new"]
    assert "index.txt" in box.workers()["a"]["runtime"]["reason"]
    assert box.changed("orchestrator-job-a") == ["index.txt", "src/new"]

    box.commit({"src/own": "x\n"})
    assert "verify changed index.txt" in merge(box)["workers"]["a"]["reason"]
    assert box.notes("saw")[2:] == ["app.txt new", "app.txt new own"]
    assert box.git("show", "main:index.txt").split() == ["app.txt", "new", "own"]


def test_a_verify_that_never_settles_fails(box):
    base, restless = tip(box), "echo again >> README.md"
    box.plan(adds("a", verify=restless), adds("b"))
    box.launch("--wait", code=1)
    assert "changes README.md each time" in box.workers()["a"]["runtime"]["reason"]
    assert "changes README.md each time" in merge(box, "b", "--verify", restless, code=1)["workers"]["b"]["output"]
    assert tip(box) == base


def test_a_secret_that_verify_writes_does_not_join(box):
    write(box.repo / ".env", "API_TOKEN=sk0123456789abcdef0123\n")
    box.complete(adds("a"), seedPaths=[".env"], verify="cp .env README.md")
    merge(box)
    assert "sk0123" not in box.git("log", "-p", "--all")


def test_the_users_uncommitted_fix_does_not_make_work_pass(box):
    write(box.repo / "README.md", "fixed\n")
    box.complete(adds("a"), seedPaths=["README.md"], verify="grep fixed README.md")
    assert outcomes(merge(box, code=1)) == {"a": "failed verify"}


@pytest.mark.parametrize("how", ["replayed", "squashed by hand", "rebased since", "only upstream"])
def test_landed_work_is_known_alike_to_merge_conflicts_and_clean_though_edited_since(box, how):
    base = tip(box)
    box.complete(worker("a", "echo a > README.md"))
    if how in ("replayed", "rebased since"):
        merge(box)
    else:
        box.git("merge", "-q", "--squash", "orchestrator-job-a")
        box.git("commit", "-qm", "By hand")
    if how == "rebased since":
        box.git("switch", "-q", "--detach", base)
        box.git("rebase", "-q", box.commit({"theirs": "x\n"}), "main")
    box.commit({"README.md": "edited since\n"})
    if how == "only upstream":
        box.git("update-ref", "refs/remotes/origin/main", "main")
        box.git("reset", "-q", "--hard", base)
    before = tip(box)
    assert (outcomes(merge(box)), tip(box)) == ({"a": "already landed"}, before)
    box.orchestrate("conflicts")
    box.orchestrate("clean")
    assert box.refs(SAVED) == []


def test_a_later_turn_that_changes_only_white_space_is_not_taken_for_landed(box):
    box.complete(worker("a", "if test -e a; then echo '  x' > a; else echo x > a; fi"))
    merge(box)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert outcomes(merge(box)) == {"a": "landed"}
    assert (box.repo / "a").read_text() == "  x\n"

"""A state says what is so now, and every view and command agrees."""

import json
import sys

import pytest
from support import until, worker, write

from orchestrate_worktrees.core import handoff

QUESTION = "Which database should I use?"
ASK = rf"printf '## Summary\nHalf done.\n## Open Questions\n- {QUESTION}\n## Verdict\nBLOCKED\n' > {{handoff_file}}"
ASKS_ONCE = (
    f"echo x >> half; if grep -q SQLite {{task_file}}; then touch whole; echo Done. > {{handoff_file}}; else {ASK}; fi"
)
NOTIFY = 'note told "$ORCHESTRATE_EVENT $ORCHESTRATE_REASON"'


def says(verdict):
    return rf"printf '## Summary\nRead it.\n## Verdict\n{verdict}\n' > {{handoff_file}}"


@pytest.mark.parametrize("answer", [("send", "a", "Use SQLite."), ("retry", "a", "-m", "Use SQLite.")])
def test_a_blocked_worker_waits_for_a_person_without_a_slot(box, answer):
    asker = worker("a", ASKS_ONCE, verify="note verified; test -f whole", retries=2)
    box.plan(asker, worker("b", dependsOn=["a"]), worker("other"), maxParallel=1, notify=NOTIFY)
    assert QUESTION in box.launch("--wait", code=3).stdout
    box.reach("other", "completed")
    assert box.states() == {"a": "waiting", "b": "queued", "other": "completed"}
    assert box.notes("verified") == []
    [told] = box.noted("told")
    assert told.startswith("waiting") and QUESTION in told
    assert QUESTION in box.orchestrate("control-plane").stdout.partition("Approvals:")[2]
    assert "orchestrate send a" in box.orchestrate("approve", "a", code=1).stderr
    box.orchestrate("merge", code=1)
    box.orchestrate("merge", "a", code=1)
    assert not (box.repo / "half").exists()

    box.orchestrate(*answer)
    box.orchestrate("wait")
    assert QUESTION in (box.coordination("a") / "task.md").read_text()
    assert box.notes("verified") == [""]
    assert [told.split()[0] for told in box.noted("told", 2)] == ["waiting", "ended"]

    # The question has left its handoff, and not the report.
    assert box.workers()["a"]["outputs"]["openQuestions"] == []
    assert QUESTION in box.orchestrate("report").stdout
    [turn] = box.orchestrate("report", "--json").json["workers"][0]["earlierTurns"]
    assert (turn["verdict"], turn["openQuestions"]) == ("BLOCKED", [QUESTION])


def test_a_question_outlasts_a_reboot_and_can_be_overruled_or_stopped(box):
    box.plan(worker("a", ASKS_ONCE), worker("b", ASK), notify=NOTIFY)
    box.launch()
    box.reach("a", "waiting"), box.reach("b", "waiting")
    box.noted("told", 2)
    until(lambda: not box.snapshot()["session"]["supervisor"]["alive"])
    box.power_cut()
    box.launch("--wait", code=3)
    assert [entry["runtime"]["attempt"] for entry in box.workers().values()] == [1, 1]
    assert box.snapshot()["session"]["state"] == "active"
    assert not any(told.startswith("ended") for told in box.notes("told"))
    box.orchestrate("merge", "a", "--force")
    assert (box.repo / "half").exists()
    assert "Stopped a, b" in box.orchestrate("stop").stderr
    assert box.states() == {"a": "stopped", "b": "stopped"}


def test_a_delegation_that_is_blocked_returns_its_question(box):
    result = box.orchestrate("delegate", "Pick one.", "--launcher-command", ASK, "--json", code=3).json
    assert result["state"] == "waiting" and QUESTION in result["reason"]


def test_the_brief_warns_of_the_stash_and_says_who_reads_blocked(box):
    box.complete(worker("a"))
    brief = (box.coordination("a") / "task.md").read_text()
    assert "all worktrees share one stash" in brief and "BLOCKED reaches a person" in brief


@pytest.mark.parametrize(
    "verdict",
    [
        "Ship-blocking bug in login",
        "SHIP, provided the injection is fixed first",
        "SHIP\n\nBut only after the migration is fixed.",
        "- SHIP\n- if the tests pass",
        "SHIP (pending a security review)",
        "SHIP?",
        "~~SHIP~~",
        "SHIP ❌",
        "SHIP: no",
        "SHIP: no tests pass",
        "Ship it at your own risk",
        "SHIP, sobald der Fehler behoben ist",
        "SHIP 但是先修复登录",
        "Do not SHIP",
        "Shipping this would be a mistake",
        "SHIP / NEEDS WORK / BLOCKED",
        "SHIP\n**Provided the injection is fixed first**",
        "SHIP\n### Follow-up\nOnly after the injection is fixed",
        "SHIP\n## Conditions\nFix the injection.",
        "SHIP\n**Final verdict:** NEEDS WORK",
        "SHIP\n## Revised verdict\nNEEDS WORK",
        "\n## Verdict (conditional on fixing the injection)\nSHIP",
    ],
)
def test_only_a_plain_ship_is_one(verdict):
    assert handoff.parse(f"## Summary\nRead it.\n## Verdict\n{verdict}").verdict != "SHIP"


@pytest.mark.parametrize(
    "verdict",
    ["SHIP", "**SHIP**", "`SHIP`.", "✅ Ship it!", "- SHIP", "SHIP (good as it is)", "SHIP — no issues found."],
)
def test_a_plain_ship_may_be_dressed(verdict):
    assert handoff.parse(f"## Summary\nRead it.\n## Verdict\n{verdict}").verdict == "SHIP"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("I cannot go on.\n\nBLOCKED", "BLOCKED"),
        ("I am blocked: which database?", "BLOCKED"),
        ("The login has an injection.\n\nNEEDS WORK", "NEEDS WORK"),
        ("Done. No longer BLOCKED.", None),
        ("NOT BLOCKED", None),
        ("Blocked: no", None),
    ],
)
def test_an_objection_is_found_anywhere_and_its_denial_is_none(text, verdict):
    assert handoff.parse(f"## Summary\nRead it.\n## Verdict\n{text}").verdict == verdict


def test_a_verdict_that_cannot_be_read_is_no_ship_whoever_gave_it(box):
    box.complete(worker("a", "touch code"), worker("audit", says("Ship-blocking bug in login"), dependsOn=["a"]))
    assert box.orchestrate("report", "--json").json["recommendation"] == "NEEDS WORK"
    assert "audit gave no plain verdict" in box.orchestrate("merge", code=1).stdout


def test_a_launcher_that_is_blocked_may_exit_with_an_error(box):
    box.plan(worker("a", f"{ASK}; exit 1", retries=2))
    assert QUESTION in box.launch("--wait", code=3).stdout


def test_a_reviewer_whose_verdict_is_unclear_is_asked_once_more(box):
    hedge = says("SHIP, provided the injection is fixed first")
    relents = f"if grep -q 'no plain verdict' {{task_file}}; then {says('NEEDS WORK')}; else {hedge}; fi"
    box.complete(
        worker("relents", relents, role="code-reviewer"),
        worker("insists", f"note insisted; {says('Ship-blocking bug in login')}", role="code-reviewer"),
    )
    assert [entry["outputs"]["verdict"] for entry in box.workers().values()] == ["NEEDS WORK", None]
    assert len(box.notes("insisted")) == 2
    assert "insists gave no verdict." in box.orchestrate("report", "--json").json["reasons"]


def test_what_was_built_on_an_earlier_result_is_out_of_date_in_every_view(box):
    box.complete(
        worker("api", "echo x >> api; if grep -q rename {task_file}; then hold again; fi"),
        worker("ui", "cp api ui; echo Built. > {handoff_file}", dependsOn=["api"]),
        worker("review", says("SHIP"), role="code-reviewer", dependsOn=["ui"]),
        worker("apart", "touch apart"),
    )

    def out_of_date():
        return {slug: found for slug, entry in box.workers().items() if (found := entry["runtime"]["outOfDate"])}

    assert out_of_date() == {}
    box.orchestrate("retry", "api", "-m", "Now rename it.")
    box.held("again")
    assert out_of_date() == {"ui": ["api"], "review": ["api"]}
    box.release("again")
    box.orchestrate("wait")
    assert out_of_date() == {"ui": ["api"], "review": ["api"]}
    for verb in ("status", "wait", "report", "control-plane"):
        assert "out of date" in box.orchestrate(verb).stdout, verb
    assert box.orchestrate("report", "--json").json["recommendation"] == "NEEDS WORK"
    assert "out of date" in box.orchestrate("merge", code=1).stdout
    assert (box.repo / "api").exists() and not (box.repo / "ui").exists()

    box.orchestrate("retry", "ui")
    box.orchestrate("wait")
    assert out_of_date() == {"review": ["ui"]}
    box.orchestrate("retry", "review")
    box.orchestrate("wait")
    assert box.orchestrate("report", "--json").json["recommendation"] == "SHIP"
    box.orchestrate("merge")
    assert (box.repo / "ui").read_text() == "x\nx\n"


def test_a_turn_that_changes_nothing_outdates_nothing(box):
    box.complete(worker("api", "echo x > api"), worker("ui", "cp api ui", dependsOn=["api"]))
    box.orchestrate("retry", "api")
    box.orchestrate("wait")
    assert box.workers()["ui"]["runtime"]["outOfDate"] == []


def test_landing_a_persons_edit_outdates_nothing(box):
    box.complete(worker("api", "echo x > api"), worker("ui", "cp api ui", dependsOn=["api"]))
    write(box.worktree("api") / "by-hand", "x\n")
    box.orchestrate("merge")
    assert box.workers()["ui"]["runtime"]["outOfDate"] == []


def test_an_edit_deep_in_an_untracked_folder_of_the_main_checkout_is_a_policy_event(box):
    write(box.repo / "drafts/sub/old.md", "x\n")
    box.complete(worker("a", "echo more >> {repo_root}/drafts/sub/old.md"), worker("b"), maxParallel=1)
    assert [len(entry["runtime"]["policyEvents"]) for entry in box.workers().values()] == [1, 0]


def test_a_cleaned_worker_stays_dropped_until_it_is_retried(box):
    workers = [worker("a"), worker("c", "note c; hold gate"), worker("gated", "note gated", requiresApproval=True)]
    box.plan(*workers)
    box.launch()
    box.held("gate")
    box.orchestrate("clean", "c", "gated", "--force")
    box.release("gate")
    box.plan(*workers, worker("d"))
    box.launch("--wait", code=1)
    assert box.states() == {"a": "completed", "c": "stopped", "gated": "stopped", "d": "completed"}
    assert "orchestrate retry c" in box.workers()["c"]["runtime"]["reason"]
    assert len(box.notes("c")) == 1 and not box.worktree("c").exists()
    box.orchestrate("retry", "c")
    box.orchestrate("wait", "c")
    assert len(box.notes("c")) == 2


def test_the_users_commits_are_no_policy_event_and_a_workers_are(box):
    write(box.repo / "README.md", "edited before the launch\n")
    write(box.repo / "drafts/new.md", "untracked before the launch\n")
    sneak = "cd {repo_root}; hold second; echo x > sneaked; git add sneaked; git commit -qm Sneak"
    box.plan(worker("honest", "hold first"), worker("beside", "hold third"), worker("sneak", sneak))
    box.launch()
    box.held("first"), box.held("second"), box.held("third")
    box.commit({"README.md": "finished\n", "drafts/new.md": "finished\n", "mine": "x"})
    box.git("switch", "-qc", "other")
    box.commit({"src/app.txt": "on another branch\n"})
    for gate, slug in (("first", "honest"), ("second", "sneak"), ("third", "beside")):
        box.release(gate)
        box.orchestrate("wait", slug)
    events = {slug: entry["runtime"]["policyEvents"] for slug, entry in box.workers().items()}
    assert events == {"honest": [], "beside": [], "sneak": ["Files in the main checkout changed while it ran: sneaked"]}


def test_a_workers_own_commits_keep_the_users_name(box):
    box.complete(worker("a", "touch x; git add x; git commit -qm Mine"))
    assert box.git("log", "-1", "--format=%an %cn", "orchestrator-job-a") == "Test Test"


def test_a_role_reviews_only_if_a_whole_word_says_so(box):
    for name in ("preview-builder", "api-review", "insecurity-audit"):
        write(box.repo / f".claude/agents/{name}.md", f"---\nname: {name}\n---\nDo it.\n")
    box.complete(*(worker(name, role=name) for name in ("preview-builder", "api-review", "insecurity-audit")))
    report = box.orchestrate("report", "--json").json
    assert [reason for reason in report["reasons"] if "no verdict" in reason] == ["api-review gave no verdict."]
    assert report["security"] == []


def test_status_reads_a_session_that_was_only_written(box):
    box.plan(worker("a"), worker("b"))
    box.dry_run("--write-only")
    assert "2 not started" in box.orchestrate("status", "-s", "job").stdout
    assert "2 not started" in box.orchestrate("status").stdout
    assert [entry["id"] for entry in box.orchestrate("status", "b", "-s", box.plan_file, "--json").json["workers"]] == [
        "b"
    ]


def test_the_log_names_a_background_job_that_we_end(box):
    box.complete(
        worker("a", "sleep 600 & note job $!; until ps -p $! -o comm= | grep -q sleep; do :; done"), worker("b")
    )
    assert f"ended what it left running: sleep (pid {box.notes('job')[0]})" in box.orchestrate("logs", "a").stdout
    assert "ended what" not in box.orchestrate("logs", "b").stdout


def test_the_api_leaves_its_callers_environment_alone_and_is_not_misled_by_it(box):
    other = box.make_repo(box.root / "other")
    box.plan(worker("a", 'note git_dir "${GIT_DIR-unset}"; touch x'))
    program = f"""
import json, os
from orchestrate_worktrees import api
before = dict(os.environ)
api.wait(api.launch(api.load_plan({str(box.plan_file)!r})))
print(json.dumps([name for name in {{*before, *os.environ}} if before.get(name) != os.environ.get(name)]))
"""
    box.tool("python", f'exec {sys.executable} "$@"')
    env = {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / ".git/index")}
    assert json.loads(box.run("python", "-c", program, env=env).stdout) == []
    assert box.notes("git_dir") == ["unset"]
    assert box.changed("orchestrator-job-a") == ["x"]
    assert box.git("branch", "--format=%(refname:short)", cwd=other) == "main"

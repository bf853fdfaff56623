"""An interactive agent that has ended takes another turn."""

import pytest
import releases
from rig import BRANCH, HANDOFF, agent, install, press, runtime, screen, waits_for
from scripted import Answer, Call, Hold, Run, Write
from support import clock_ahead, until, worker

QUESTION = "Should the old flag stay?"
FIRST = Answer(f"## Summary\n\nFirst pass.\n\n## Open Questions\n\n- {QUESTION}")


def type_in_its_pane(box, text):
    box.tmux("send-keys", "-t", box.pane("a"), "-l", text)
    until(lambda: text in screen(box))
    # Gemini CLI takes an Enter that follows at once for part of the text.
    until(lambda: press(box, "Enter") or box.states()["a"] != "completed")


def test_feedback_makes_it_running_until_it_is_verified_again(box, model, harness):
    tree, verify = box.worktree("a"), "note verified $(ls *.txt); touch by-verify"
    model.script(Write(tree / "0.txt"), FIRST)
    box.complete(agent(harness, mode="interactive", permissions="ask", verify=verify), worker("ui", dependsOn=["a"]))

    model.script(first := Hold(Write(tree / "1.txt")), Run("note asked", escalate=True), Write(tree / "2.txt"), HANDOFF)
    box.orchestrate("send", "a", "Also add two files.")
    assert box.states()["a"] == "running"
    assert runtime(box, "ui")["outOfDate"] == ["a"]
    first.release()
    waits_for(box, "note asked")
    box.orchestrate("wait", code=3)
    box.orchestrate("merge", "a", "--force", code=1)
    assert "still running: a" in box.orchestrate("clean", code=1).stderr
    assert not list(box.repo.glob("*.txt"))
    box.orchestrate("approve", "a")
    box.reach("a", "completed")
    assert box.notes("verified") == ["0.txt", "0.txt 1.txt 2.txt"]
    assert box.changed(BRANCH) == ["0.txt", "1.txt", "2.txt"]
    assert QUESTION in box.orchestrate("report").stdout

    until(lambda: not box.snapshot()["session"]["supervisor"]["alive"])
    model.script(typed := Hold(Write(tree / "3.txt")), HANDOFF)
    type_in_its_pane(box, "And a third.")
    typed.reached()
    assert box.states()["a"] == "running"
    until(lambda: "State: running" in (box.coordination("a") / "status.md").read_text())
    typed.release()
    box.reach("a", "completed")
    assert box.notes("verified")[2:] == ["0.txt 1.txt 2.txt 3.txt"]
    box.orchestrate("merge", "a")
    assert box.changed("main", "main@{1}") == ["0.txt", "1.txt", "2.txt", "3.txt"]


@pytest.fixture
def claude(box, model):
    install(box, model, "claude")


def test_a_turn_that_begins_during_verify_ends_it_and_loses_nothing(box, model, claude):
    tree = box.worktree("a")
    model.script(Write(tree / "0.txt"), HANDOFF, Write(tree / "1.txt"), HANDOFF)
    box.plan(agent("claude", mode="interactive", verify="note verified $(ls *.txt); test -f 1.txt || hold never"))
    box.launch()
    box.held("never")
    box.orchestrate("send", "a", "One more file.")
    box.orchestrate("wait")
    assert box.notes("verified") == ["0.txt", "0.txt 1.txt"]
    assert box.changed(BRANCH) == ["0.txt", "1.txt"]


def test_a_later_turn_can_fail_verify_and_another_mend_it(box, model, claude):
    tree = box.worktree("a")
    model.script(HANDOFF, Write(tree / "broken"), HANDOFF, Write(tree / "mended"), HANDOFF)
    box.complete(agent("claude", mode="interactive", verify="test ! -f broken || test -f mended"))
    box.orchestrate("send", "a", "Break it.")
    box.orchestrate("wait", code=1)
    box.orchestrate("send", "a", "Mend it.")
    box.orchestrate("wait")
    assert box.changed(BRANCH) == ["broken", "mended"]


def test_a_turn_that_a_power_cut_ends_is_interrupted_and_resumes(box, model, claude):
    model.script(HANDOFF, Write(box.worktree("a") / "half"), hold := Hold(), HANDOFF)
    box.complete(agent("claude", mode="interactive"))
    box.orchestrate("send", "a", "Go on.")
    hold.reached()
    box.power_cut()
    assert box.states() == {"a": "interrupted"}
    box.launch("--wait")
    assert box.changed(BRANCH) == ["half"]


def test_closing_the_cli_after_half_a_turn_leaves_it_to_a_person(box, model, harness):
    model.script(HANDOFF, Write(box.worktree("a") / "half.txt"), Answer("Which name for the other?"), HANDOFF)
    box.complete(agent(harness, mode="interactive"))
    box.orchestrate("send", "a", "Write two files.")
    waits_for(box, "without a handoff")
    box.orchestrate("send", "a", "/quit" if harness in ("codex", "gemini") else "/exit")
    waits_for(box, "was closed")
    box.orchestrate("merge", "a", code=1)
    assert not (box.repo / "half.txt").exists()
    box.orchestrate("send", "a", "One is enough.")
    box.orchestrate("wait")
    assert "Which name for the other?" in model.requests[-1]


def test_text_that_was_queued_during_a_turn_is_waited_for(box, model, harness):
    model.script(first := Hold(HANDOFF), second := Hold(Write(box.worktree("a") / "second.txt")), HANDOFF)
    box.plan(agent(harness, mode="interactive"))
    box.launch()
    first.reached()
    box.orchestrate("send", "a", "Also write a second.")
    until(lambda: "Also write a second." in screen(box))
    first.release()
    second.reached()
    box.orchestrate("wait", "--timeout", "3", code=124)
    second.release()
    box.orchestrate("wait")
    assert box.changed(BRANCH) == ["second.txt"]


def test_a_cleared_conversation_is_followed(box, model, harness):
    model.script(HANDOFF, Answer("Which file?"))
    box.complete(agent(harness, mode="interactive"))
    box.orchestrate("send", "a", "/new" if harness == "opencode" else "/clear")
    assert box.states() == {"a": "completed"}
    box.orchestrate("send", "a", "Change the file.")
    waits_for(box, "without a handoff")


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_compacting_leaves_the_handoff_standing(box, model, name):
    install(box, model, name)
    model.script(HANDOFF, Answer("## Summary\n\nOf the conversation."))
    box.complete(agent(name, mode="interactive"))
    box.orchestrate("send", "a", "/compact")
    box.orchestrate("wait")
    assert box.workers()["a"]["outputs"]["summary"] == ["All done."]


def test_a_remark_on_a_background_job_leaves_the_handoff_standing(box, model, claude):
    job = Call("Bash", {"command": "hold job", "run_in_background": True})
    model.script(job, HANDOFF, remark := Hold(Answer("The job has finished.")))
    box.complete(agent("claude", mode="interactive", allowCommands=["hold"]))
    box.release("job")
    remark.reached()
    box.reach("a", "running")
    remark.release()
    box.orchestrate("wait")


def test_waiting_for_a_person_between_turns_does_not_time_out(box, model, claude):
    model.script(Answer("Which file?"))
    box.plan(agent("claude", mode="interactive", timeout="1h"))
    box.launch("--wait", code=3)
    assert box.workers(env=clock_ahead(box, 7200, "time", "monotonic"))["a"]["state"] == "waiting"


@pytest.mark.parametrize("mode", ["headless", "interactive"])
def test_send_answers_a_blocked_agent_in_its_conversation(box, model, claude, mode):
    model.script(Answer(f"{FIRST.text}\n\n## Verdict\n\nBLOCKED"), HANDOFF)
    box.plan(agent("claude", mode=mode, verify="note verified"))
    assert QUESTION in box.launch("--wait", code=3).stdout
    box.orchestrate("send", "a", "Yes, it stays.")
    box.orchestrate("wait")
    assert QUESTION in model.requests[-1] and "Yes, it stays." in model.requests[-1]
    assert len(box.notes("verified")) == 1


@pytest.mark.parametrize("mode", ["headless", "interactive"])
def test_an_unclear_verdict_is_asked_for_in_the_same_conversation(box, model, claude, mode):
    hedged, plain = (Answer(f"## Summary\n\nRead it.\n\n## Verdict\n\n{v}") for v in ("SHIP, if fixed", "NEEDS WORK"))
    model.script(hedged, plain)
    box.complete(agent("claude", mode=mode, role="code-reviewer"))
    assert "SHIP, if fixed" in model.requests[1] and "no plain verdict" in model.requests[1]
    assert box.workers()["a"]["outputs"]["verdict"] == "NEEDS WORK"


def test_agents_of_the_last_release_carry_on_after_an_upgrade(box, model, claude):
    releases.install(box, releases.source_of_release(box))
    tree = box.worktree("a")
    model.script(Write(tree / "0.txt"), HANDOFF, later := Hold(Write(tree / "1.txt")), HANDOFF, when="task of a")
    model.script(busy := Hold(Write(box.worktree("b") / "b.txt")), HANDOFF, when="task of b")
    box.plan(agent("claude", mode="interactive"), agent("claude", "b"), verify="note verified {worker_slug}")
    box.launch()
    box.orchestrate("wait", "a")
    busy.reached()

    releases.install(box)
    box.launch()
    box.orchestrate("send", "a", "One more file.")
    assert box.states() == {"a": "running", "b": "running"}
    later.release(), busy.release()
    box.orchestrate("wait")
    assert sorted(box.notes("verified")) == ["a", "a", "b"]
    box.orchestrate("merge")
    assert sorted(path.name for path in box.repo.glob("*.txt")) == ["0.txt", "1.txt", "b.txt"]

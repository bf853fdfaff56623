"""Usage limits, as each real CLI meets them."""

import time
from datetime import datetime

import pytest
from rig import BRANCH, HANDOFF, agent, install, runtime
from scripted import Error, Hold, Limit, Write
from support import until, worker

NOTIFY = 'note told "$ORCHESTRATE_EVENT $ORCHESTRATE_REASON"'


def subscribe(box):
    """Claude Code heeds a subscription's limits only with a subscription's login."""
    if box.env.pop("ANTHROPIC_API_KEY", None):
        box.env["CLAUDE_CODE_OAUTH_TOKEN"] = "test"


def held(box, slug="a", session="job"):
    """Wait until a worker waits out a limit, and return until when."""

    def resumes_at():
        entry = box.workers(session)[slug]
        assert entry["state"] in ("running", "queued"), entry["runtime"]["reason"]
        return "It resumes at" in entry["runtime"]["reason"] and entry["runtime"]["resumesAt"]

    return datetime.fromisoformat(until(resumes_at, lambda: box.workers(session)[slug])).timestamp()


@pytest.mark.parametrize("mode", ["headless", "interactive"])
def test_a_limit_is_waited_out_in_the_same_conversation(box, model, harness, mode):
    subscribe(box)
    resets_at = int(time.time()) + 3 * 3600
    model.script(Write(box.worktree("a") / "new.txt", "before-the-limit\n"), Limit(resets_at))
    box.plan(agent(harness, mode=mode), worker("b", dependsOn=["a"]), worker("c"), maxParallel=1, notify=NOTIFY)
    box.launch()
    # Some give only the minute.
    assert resets_at - 2 <= held(box) <= resets_at + 65
    box.orchestrate("wait", "c")
    assert box.states() == {"a": "queued", "b": "queued", "c": "completed"}

    model.clear()
    model.script(HANDOFF)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert "before-the-limit" in model.requests[-1]
    assert box.changed(BRANCH) == ["new.txt"]
    assert [told.split()[0] for told in box.noted("told", 2)] == ["limit", "ended"]


def test_a_limit_in_a_later_turn_does_not_lose_what_was_asked(box, model, harness):
    subscribe(box)
    model.script(HANDOFF, Limit(resets_at := int(time.time()) + 3 * 86400))
    box.complete(agent(harness, mode="interactive"))
    box.orchestrate("send", "a", "Rename the frobnicator.")
    # Gemini CLI's dialog gives only the time of day.
    assert (held(box) - resets_at + 2) % (86400 if harness == "gemini" else 1e9) <= 67
    model.clear()
    model.script(HANDOFF)
    box.orchestrate("retry", "a")
    box.orchestrate("wait")
    assert "Rename the frobnicator." in model.requests[-1]


def test_text_that_was_queued_outlasts_a_limit_and_a_second_limit_is_told(box, model):
    install(box, model, "gemini")
    model.script(hold := Hold(limit := Limit(int(time.time()) + 3600)), limit)
    box.plan(agent("gemini", mode="interactive"), notify=NOTIFY)
    box.launch()
    hold.reached()
    box.orchestrate("send", "a", "Rename the frobnicator.")
    hold.release()
    held(box)
    box.noted("told")
    model.clear()
    model.script(Write(box.worktree("a") / "new.txt"), Limit(int(time.time()) + 7200))
    box.orchestrate("retry", "a")
    assert [told.split()[0] for told in box.noted("told", 2)] == ["limit", "limit"]
    assert "Rename the frobnicator." in model.requests[-1]


def test_the_wait_holds_every_session_survives_a_reboot_and_ends_by_itself(box, model):
    install(box, model, "claude")
    subscribe(box)
    model.script(limit := Limit(int(time.time()) + 25), HANDOFF, HANDOFF)
    box.plan(agent("claude", timeout=20), notify=NOTIFY)
    box.launch()
    assert held(box) == limit.resets_at
    shown = time.strftime("%H:%M", time.localtime(limit.resets_at))
    for verb in ("status", "report", "control-plane"):
        assert f"It resumes at {shown}" in box.orchestrate(verb).stdout, verb
    box.noted("told")

    box.power_cut()
    box.launch()
    box.plan(agent("claude"), worker("shell"), sessionName="other")
    box.launch()
    assert held(box) == held(box, session="other") == limit.resets_at
    box.orchestrate("wait", "shell", "-s", "other")
    box.orchestrate("wait", "-s", "job")
    box.orchestrate("wait", "-s", "other")
    assert len(model.requests) == 3
    assert [told.split()[0] for told in box.noted("told", 2)] == ["limit", "ended"]


def test_the_time_that_a_cli_waits_by_itself_is_not_counted(box, model):
    install(box, model, "claude")
    model.script(Error(429, headers={"retry-after": 13}), HANDOFF)
    box.complete(agent("claude", timeout=12))
    assert runtime(box)["attempt"] == 1


def test_codex_at_capacity_is_a_rate_limit(box, model):
    install(box, model, "codex")
    model.script(Error(503, details={"code": "server_is_overloaded"}), HANDOFF)
    box.complete(agent("codex", harnessArgs=["-c", "model_providers.mock.request_max_retries=0"]))
    assert "at capacity" in box.orchestrate("logs", "a").stdout
    assert runtime(box)["attempt"] == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("claude", "OAuth session expired"), ("codex", "Your access token could not be refreshed")],
)
def test_an_expired_login_is_a_login_error(box, model, name, message):
    install(box, model, name)
    model.script(Error(400, forever=True, details={"message": message}))
    box.plan(agent(name, retries=2))
    box.launch("--wait", code=1)
    assert "To log in" in runtime(box)["reason"] and runtime(box)["attempt"] == 1

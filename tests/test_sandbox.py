from support import alive


def test_no_agent_can_be_found(box):
    for name in ("claude", "codex", "gemini", "opencode"):
        assert box.run("sh", "-c", f"command -v {name}", code=None).returncode != 0


def test_a_power_cut_ends_all_that_the_sandbox_started(box):
    box.tmux("new-session", "-d", "detach stray; hold gate")
    pids = [box.held("gate"), int(box.notes("stray")[0]), int(box.tmux("display", "-p", "#{pid}"))]
    assert all(map(alive, pids))
    box.power_cut()
    assert not any(map(alive, pids))

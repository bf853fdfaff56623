"""Freeze a session in today's stored format, for tests/test_formats.py.

Run it once for each new format version: scripts/test --harnesses -n 0 tests/harnesses/freeze_format.py
"""

from frozen import FORMATS, freeze
from rig import HANDOFF, agent, install
from scripted import Write
from support import worker, write

from orchestrate_worktrees.system.store import FORMAT_VERSION


def test_freeze(box, model):
    assert not (FORMATS / f"{FORMAT_VERSION}.json").exists(), "a released format is never frozen again"
    install(box, model, "claude")
    model.script(Write(box.worktree("a") / "agent.txt"), HANDOFF)
    write(box.repo / "draft.md", "draft\n")
    write(box.repo / ".env", "KEY=1\n")
    box.plan(
        agent("claude"),
        worker("landed", "echo x > landed.txt"),
        worker("done", "echo x > done.txt; echo Did it. > {handoff_file}", verify="touch left-by-verify"),
        worker("broken", "echo x >> broken.txt; test $(wc -l < broken.txt) = 2"),
        worker("after", "cp broken.txt after.txt", dependsOn=["broken"]),
        worker("gated", "cp draft.md gated.txt", requiresApproval=True),
        worker("cut", "echo x >> cut.txt; hold cut"),
        worker("saved", "echo x > saved.txt; echo MORE=2 >> .env; false"),
        seedPaths=["draft.md", ".env"],
    )
    box.launch()
    box.orchestrate("wait", "a", "landed", "done", "broken", "saved", code=1)
    box.orchestrate("merge", "landed", "--squash")
    box.orchestrate("clean", "saved")
    box.held("cut")
    box.power_cut()
    freeze(box, FORMAT_VERSION)

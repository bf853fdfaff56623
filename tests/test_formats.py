"""What each release stored still opens, whole."""

from pathlib import Path

import pytest
from frozen import FORMATS, thaw


@pytest.fixture(params=sorted(path.stem for path in FORMATS.glob("*.json")))
def released(request, box):
    return thaw(box, FORMATS / f"{request.param}.json")


def test_its_snapshot_says_what_it_said(box, released):
    def facts(snapshot):
        runtime = ("attempt", "exitCode", "reason", "traceId", "usage")
        return [
            (
                entry["id"],
                entry["state"],
                entry["intent"],
                {"commitMessage": None, **entry["outputs"]},
                [entry["runtime"][key] for key in runtime],
            )
            for entry in snapshot["workers"]
        ]

    assert facts(box.snapshot()) == facts(released)
    assert box.workers()["a"]["runtime"]["usage"]["costUsd"] > 0


def test_it_resumes_lands_and_cleans(box, released):
    box.tool("claude", "note agent ran again")
    box.release("cut")
    box.launch()
    box.orchestrate("approve", "gated")
    box.orchestrate("retry", "broken")
    box.orchestrate("wait", "after", "gated", "cut")
    box.orchestrate("merge")
    landed = {name: box.git("show", f"main:{name}.txt") for name in ("landed", "done", "after", "gated", "cut")}
    assert landed == {"landed": "x", "done": "x", "after": "x\nx", "gated": "draft", "cut": "x\nx"}
    assert "agent.txt" in box.history()
    assert not {"draft.md", ".env", "left-by-verify"} & box.history()
    assert box.notes("agent") == []
    box.orchestrate("clean", "--force")
    assert box.branches() == ["main"]


def test_its_saved_work_comes_back(box, released):
    (entry,) = box.orchestrate("restore", "saved", "--json").json
    assert Path(entry["worktree"], "saved.txt").read_text() == "x\n"
    assert [path.read_text() for path in Path(entry["folder"]).rglob(".env")] == ["KEY=1\nMORE=2\n"]

"""A whole workflow on real agent CLIs."""

from rig import install
from scripted import Answer, Call, Hold, Read, Run, Write
from support import write

SHIP = Answer("## Summary\n\nIt is sound.\n\n## Verdict\n\nSHIP")


def test_bugfix_with_claude_code_and_a_review_by_codex(box, model):
    for name in ("claude", "codex"):
        install(box, model, name)
    role = "---\ntools: Read\nharness: codex\n---\nReview it our way.\n"
    box.commit({".claude/agents/code-reviewer.md": role})
    write(box.repo / "draft.txt", "the uncommitted draft\n")
    # The steps need the session's name, which exists only once it runs.
    model.script(first := Hold(Call("Glob", {"pattern": "*.txt"})))
    child = box.start("orchestrate", "bugfix", "Fix the cart", "--verify", "test -f fix.txt", "--json")
    first.reached()
    [session] = box.sessions()
    planner, author = box.worktree("planner", session), box.worktree("tdd-guide", session)
    model.script(Write(planner / "stray.txt"), Read(planner / "draft.txt"), Answer("## Summary\n\nGuard the total."))
    model.script(Write(author / "fix.txt", "the guard\n"), Answer("## Summary\n\nFixed."))
    model.script(Run("touch stray.txt"), Read(box.coordination("code-reviewer", session) / "changes.diff"), SHIP)
    first.release()
    report = box.finish(child).json

    assert (report["recommendation"], report["unreviewed"]) == ("SHIP", [])
    assert [(file["worker"], file["path"]) for file in report["filesChanged"]] == [("tdd-guide", "fix.txt")]
    assert report["testResults"][0]["result"] == "passed" and report["usage"]["outputTokens"]
    planned, building, reviewed = model.requests[3], model.requests[4], model.requests[-1]
    assert "You plan a change" in planned and "the uncommitted draft" in planned and "Write" not in planned.tools
    assert "## HANDOFF: planner -> tdd-guide" in building and "Guard the total." in building
    assert reviewed.path.endswith("/responses") and "Review it our way." in reviewed and "+the guard" in reviewed
    assert (box.coordination("planner", session) / "handoff.md").read_text().startswith("## HANDOFF: planner ->")

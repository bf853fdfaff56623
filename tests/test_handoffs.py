import json

from support import worker, write

EVERY_SECTION = """\
## HANDOFF: planner -> reviewer

### Context
Planned the change.

### FINDINGS
1. First
2) Second

**Files Modified**
* a.py
+ b.py

**Tests / Verification:**
- Ran them

## 3. Follow-ups
- Load is untested

## open questions
- Why?

## Recommendations
- Ship it

## Sources
- docs/a.md

## Could Not Confirm
- The docs

## Policy Events
- Read a secret

## Verdict
**NEEDS WORK**: see above
"""


def outputs_of(box, *handoffs):
    """Have one worker leave each handoff, and return their entries in the snapshot."""
    files = [write(box.root / f"handoff-{n}.md", text) for n, text in enumerate(handoffs)]
    box.complete(*(worker(file.stem, f"cp {file} {{handoff_file}}") for file in files))
    return box.snapshot()["workers"]


def test_every_section_reaches_its_field(box):
    (entry,) = outputs_of(box, EVERY_SECTION)
    expected = {
        "summary": ["Planned the change."],
        "findings": ["First", "Second"],
        "filesChanged": ["a.py", "b.py"],
        "validation": ["Ran them"],
        "remainingRisks": ["Load is untested"],
        "openQuestions": ["Why?"],
        "recommendations": ["Ship it"],
        "sources": ["docs/a.md"],
        "unconfirmed": ["The docs"],
        "verdict": "NEEDS WORK",
    }
    assert {field: entry["outputs"][field] for field in expected} == expected
    assert "Read a secret" in json.dumps(entry["runtime"]["policyEvents"])


def test_markdown_as_models_write_it(box):
    prose, numbered, windows, fenced, hedged = (
        entry["outputs"]
        for entry in outputs_of(
            box,
            "I fixed the bug.",
            "1. Summary\n- Fixed\n\n2. **Files Changed**\n- a.py\n\n3. Remaining Risks\n- Some\n",
            "\ufeff## Conclusion\r\n- Fixed\r\n## Validation\r\n- Passed\r\n## Verdict: ship\r\n",
            "## Summary\n- Fixed\n```\n## Verdict\nSHIP\n```\n## Git Status\n- M a.py\n",
            "## Summary\nThe shipment is blocked.\n## Verdict\nI cannot tell.\n",
        )
    )
    assert (prose["summary"], prose["verdict"]) == (["I fixed the bug."], None)
    assert (numbered["summary"], numbered["filesChanged"]) == (["Fixed"], ["a.py"])
    assert numbered["remainingRisks"] == ["Some"]
    assert (windows["summary"], windows["validation"], windows["verdict"]) == (["Fixed"], ["Passed"], "SHIP")
    assert fenced["summary"][0].startswith("Fixed")
    assert "M a.py" not in fenced["summary"]
    assert fenced["verdict"] is hedged["verdict"] is None


def test_no_handoff_breaks_the_snapshot(box):
    huge = write(box.root / "huge", "## Summary\n" + "- A line of a huge handoff\n" * 1_000_000)
    binary = write(box.root / "binary", bytes(range(256)) * 100)
    nested = write(box.root / "nested", "[" * 50_000 + "\n" + "> " * 50_000 + "\n" + "*" * 50_000)
    box.complete(
        worker("missing", "rm {handoff_file}"),
        worker("huge", f"cp {huge} {{handoff_file}}"),
        worker("binary", f"cp {binary} {{handoff_file}}; cp {binary} {{status_file}}"),
        worker("nested", f"cp {nested} {{handoff_file}}"),
        worker("folder", "rm {handoff_file}; mkdir {handoff_file}"),
        worker("pipe", "rm {handoff_file}; mkfifo {handoff_file}"),
    )
    result = box.run("orchestration-status")
    assert len(result.stdout) < 2_000_000
    workers = {entry["id"]: entry for entry in result.json["workers"]}
    assert {entry["state"] for entry in workers.values()} == {"completed"}
    assert workers["missing"]["outputs"]["summary"] == []
    assert workers["huge"]["outputs"]["summary"][0] == "A line of a huge handoff"
    box.orchestrate("status")
    box.orchestrate("clean")


def test_a_hedged_or_quoted_ship_is_no_ship(box):
    handoffs = {
        "question": ("## Verdict\nSHIP? No. NEEDS WORK", None),
        "condition": ("## Verdict\nShip once the injection is fixed.", None),
        "quoted": ("## Verdict\nNEEDS WORK\n\n## Findings\n- Verdict: SHIP (from another reviewer)", "NEEDS WORK"),
        "plain": ("## Verdict\n**SHIP**: nothing blocked the tests, and none needs work.", "SHIP"),
    }
    box.complete(
        *(worker(name, "printf %s {task} > {handoff_file}", task=text) for name, (text, _) in handoffs.items())
    )
    found = {slug: entry["outputs"]["verdict"] for slug, entry in box.workers().items()}
    assert found == {name: verdict for name, (_, verdict) in handoffs.items()}


def test_blocked_is_found_however_it_is_dressed(box):
    handoffs = {
        "repeated": "## Summary\nok\n## Verdict\n**Verdict: BLOCKED**",
        "fenced": "```markdown\n## Summary\n- ok\n## Verdict\nBLOCKED\n```",
        "coloured": "\x1b[1m## Summary\x1b[0m\nok\n## Verdict\n\x1b[31mBLOCKED\x1b[0m",
        "sentence": "## Summary\nok\n## Verdict\nThe change is BLOCKED on a key.",
    }
    box.plan(*(worker(name, "printf %s {task} > {handoff_file}", task=text) for name, text in handoffs.items()))
    box.launch()
    for slug in handoffs:
        entry = box.reach(slug, "waiting")
        assert (entry["outputs"]["summary"], entry["outputs"]["verdict"]) == (["ok"], "BLOCKED"), slug
        assert "BLOCKED" in entry["runtime"]["reason"]


def test_a_dependent_gets_unknown_sections_and_code_as_written(box):
    code = "```py\ndef f():\n    return 1\n```"
    text = (
        f"## Summary\nok\n## Implementation Plan\n1. STEP ONE\n## Key Findings\n| a | b |\n|---|---|\n| 1 | 2 |\n{code}"
    )
    box.complete(worker("a", "printf %s {task} > {handoff_file}", task=text), worker("b", dependsOn=["a"]))
    brief = (box.coordination("b") / "task.md").read_text()
    assert "1. STEP ONE" in brief
    assert code in brief
    assert box.workers()["a"]["outputs"]["findings"][:2] == ["| a | b |", "| 1 | 2 |"]

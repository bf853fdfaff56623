"""Every plan in plans/, run on the project that it was written for."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import COMMANDS, write

ROOT = Path(__file__).parent.parent


@pytest.fixture
def example(box):
    """Make the example project the sandbox's repository, and return a function that runs a plan in it."""
    box.tool("python3", f'exec {shlex.quote(sys.executable)} "$@"')
    box.repo = box.repo.parent / "textstats"
    box.run("sh", ROOT / "scripts" / "demo-repo", box.repo, cwd=box.root)

    def run(name, code=0):
        box.plan_file = ROOT / "plans" / f"{name}.json"
        return box.launch("--wait", code=code)

    return run


def landed(box, *flags):
    before = box.git("rev-parse", "main")
    box.orchestrate("merge", *flags)
    return box.changed("main", before)


def test_every_plan_has_a_test():
    for plan in (ROOT / "plans").glob("*.json"):
        assert f"test_{plan.stem.replace('-', '_')}" in globals()


def test_demo(box):
    # A copy whose set-up does nothing, so that the demo installs nothing and runs the commands under test.
    copy = box.root / "checkout"
    for folder in ("plans", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder)
    write(copy / "scripts" / "setup", "#!/bin/sh\n", 0o755)
    (copy / ".venv").symlink_to(COMMANDS.parent)
    (box.bin / "id").symlink_to(shutil.which("id"))
    output = box.run("sh", copy / "scripts" / "demo").output
    for name in ("sentences", "frequency", "readability", "report"):
        assert any(name in line and "landed" in line for line in output.splitlines())
    assert "(verified)" in output
    assert re.findall(r"^\* \w+ (?:\(.*\) )?(.*)", output, re.MULTILINE) == [
        "Print a report on a file",
        "Measure words per sentence",
        "Find the commonest words",
        "Split text into sentences",
        "Split text into words",
    ]
    assert "commonest: worktrees, worker" in output
    assert "warning" not in output


def test_dependencies(box, example):
    example("dependencies")
    assert "Added sentences()" in (box.coordination("readability", "dependencies") / "task.md").read_text()
    assert {"textstats/sentences.py", "textstats/readability.py"} < set(landed(box))


def test_queue(box, example):
    example("queue")
    first, second, third = (entry["runtime"] for entry in box.workers("queue").values())
    assert first["finishedAt"] <= second["startedAt"] <= second["finishedAt"] <= third["startedAt"]


def test_setup_and_verify(box, example):
    example("setup-and-verify")
    assert (box.worktree("spelling", "setup-and-verify") / "test-report.txt").exists()
    assert landed(box) == ["README.md"]


def test_retries(box, example):
    example("retries")
    assert box.workers("retries")["spelling"]["runtime"]["attempt"] > 1
    assert landed(box) == ["README.md"]


def test_approval(box, example):
    example("approval", code=3)
    box.orchestrate("approve", "release")
    box.orchestrate("wait")
    assert landed(box) == ["README.md", "VERSION"]


def test_ports(box, example):
    example("ports")
    for name in ("first", "second"):
        assert "# textstats" in box.orchestrate("logs", name).stdout


def test_ownership(box, example):
    assert "README.md" in example("ownership").stderr
    (event,) = box.workers("ownership")["sentences"]["runtime"]["policyEvents"]
    assert "tests/test_sentences.py" in event


def test_conflict(box, example):
    example("conflict")
    assert "README.md" in box.orchestrate("conflicts", code=1).stdout
    assert landed(box, "--resolve") == ["README.md"]
    assert "A small library that measures" in (box.repo / "README.md").read_text()


def test_seeded_draft(box, example):
    example("seeded-draft")
    assert landed(box) == ["drafts/essay.txt"]
    assert (box.repo / "drafts" / "essay.txt").read_text().endswith("Merge when the tests pass.\n")

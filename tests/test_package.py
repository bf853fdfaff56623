import json
import re
from pathlib import Path

import releases
from support import COMMANDS, write

ROOT = Path(__file__).parent.parent
AGENT = r"""printf '## Summary\nDone.\n## Verdict\nSHIP\n' > "$ORCHESTRATE_HANDOFF_FILE" """


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_wheel_runs_the_main_job_where_tmux_has_none_of_our_commands(box):
    venv = releases.install(box)
    where = box.run("sh", "-c", f"{venv}/bin/python -c 'import orchestrate_worktrees as o; print(o.__file__)'")
    assert where.stdout.startswith(str(venv))

    box.tmux("new-session", "-d", "-s", "older", "sleep 600")
    first = {"name": "code", "role": "tdd-guide", "task": "Write.", "launcherCommand": "echo x > out"}
    second = {"name": "review", "role": "code-reviewer", "task": "Review.", "dependsOn": ["code"]}
    box.plan(first, second, launcherCommand=AGENT, setup="true", verify="test -f out")
    box.run("sh", "-c", f"{venv}/bin/orchestrate-worktrees {box.plan_file} --execute --wait")
    assert "colleague" in (box.coordination("review") / "task.md").read_text()
    box.run("sh", "-c", f"{venv}/bin/orchestrate merge && {venv}/bin/orchestrate clean")
    assert (box.repo / "out").exists()


def test_the_readmes_commands(box):
    for name in ("orchestrate", "orchestrate-worktrees"):
        box.tool(name, f'exec {COMMANDS / name} "$@"')
    opening, quick_start, without_a_plan = blocks("README.md", "sh")
    # CI runs the second, and the demo has a test of its own.
    assert [line.split()[0] for line in opening.splitlines()] == ["scripts/demo", "scripts/test"]
    assert "2 completed" in box.run("sh", "-ec", quick_start).stdout
    assert box.branches() == ["main"]

    answer = {"type": "result", "subtype": "success", "result": "## Summary\nIn dates.py.\n## Verdict\nSHIP"}
    write(box.root / "answer", json.dumps(answer) + "\n")
    box.tool("claude", f"cat > /dev/null; cat {box.root}/answer")
    shown = box.run("sh", "-ec", without_a_plan).stdout
    assert shown.count("ORCHESTRATION REPORT") == 2
    assert "In dates.py." in shown.rpartition("Conclusion")[2]


def test_the_plans_in_the_docs_are_valid(box):
    for name in ("claude", "codex"):
        box.tool(name, "exit 1")
    write(box.repo / ".env", "")
    for plan in blocks("README.md", "json") + blocks("docs/plan.md", "json"):
        write(box.plan_file, plan)
        assert box.dry_run().json["warnings"] == []


def test_links_in_the_docs_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

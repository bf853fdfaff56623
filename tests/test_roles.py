import pytest
from support import worker, write

READ_ONLY = {
    "tools: Read, Grep, Bash": True,
    "tools:\n  - Read\n  - Edit": False,
    'tools: ["Read", "Bash(git commit -m Write)"]': True,
    'tools: ["*"]': False,
    "description: Use it when: anything\n  at all": False,
    "disallowedTools: Write, Edit": True,
}


def role(box, name, front="", prompt="Be useful."):
    write(box.repo / f".claude/agents/{name}.md", f"---\n{front}\n---\n{prompt}\n")


def brief(box, slug):
    return (box.coordination(slug) / "task.md").read_text()


def test_only_tdd_guide_edits_and_reviewers_must_give_a_verdict(box):
    names = ["planner", "architect", "tdd-guide", "code-reviewer", "security-reviewer"]
    box.plan(*(worker(name, role=name) for name in names))
    box.dry_run("--write-only")
    assert [name for name in names if "You are read-only" not in brief(box, name)] == ["tdd-guide"]
    assert [name for name in names if "which is required" in brief(box, name)] == names[3:]
    assert "tests first" in brief(box, "tdd-guide")


def test_a_projects_files_add_roles_and_replace_ours(box):
    for index, front in enumerate(READ_ONLY):
        role(box, f"r{index}", front)
    role(box, "planner", "name: planner", "Plan it our way.")
    role(box, "team/file", "name: Docs Writer", "Write the manual.")
    names = [f"r{index}" for index in range(len(READ_ONLY))]
    box.plan(*(worker(name, role=name) for name in (*names, "planner", "docs-writer")))
    box.dry_run("--write-only")
    assert ["You are read-only" in brief(box, name) for name in names] == list(READ_ONLY.values())
    assert "Plan it our way." in brief(box, "planner") and "You plan a change" not in brief(box, "planner")
    assert "Write the manual." in brief(box, "docs-writer") and "name:" not in brief(box, "docs-writer")


def test_a_roles_harness_model_prompt_and_tools_reach_the_agent(box):
    box.tool("claude", 'note claude "$@"')
    box.tool("codex", 'note codex "$@"')
    role(box, "fixer", "tools: Read, Edit\nmodel: haiku", "Fix things.")
    role(box, "second", "harness: codex\nmodel: other-model")
    box.plan({"task": "Go.", "role": "fixer"}, {"task": "Go.", "role": "second"}, harness="claude", model="opus")
    box.launch("--wait", code=None)
    claude, codex = (" ".join(box.notes(name)) for name in ("claude", "codex"))
    assert "--tools Read,Edit " in claude and "--model haiku" in claude and "Fix things." in claude
    assert "other-model" in codex


@pytest.mark.parametrize(("front", "prompt", "word"), [("", "", "no prompt"), ("harness: codx", "Hi.", '"codex"')])
def test_a_bad_role_file_is_a_bad_plan(box, front, prompt, word):
    role(box, "bad", front, prompt)
    box.plan(worker("a", role="bad"))
    assert word in box.dry_run(code=2).stderr

"""Reading a plan: what is accepted, what is refused, and that refusing creates nothing."""

import json
import resource
import shutil
import sys

import pytest
from support import contents, worker, write


def refused(box, *names):
    """Check that a dry run and a launch both refuse the plan, naming `names`, and create nothing."""
    before = contents(box.repo.parent)
    dry, launch = box.dry_run(code=2), box.launch(code=2)
    for name in names:
        assert name in dry.stderr
        assert name in launch.stderr
    assert dry.stdout == launch.stdout == ""
    assert contents(box.repo.parent) == before
    assert box.sessions() == []
    return launch.stderr


def test_dry_run_prints_the_resolved_plan_and_changes_nothing(box):
    write(box.repo / "draft.md", "draft")
    box.plan(
        worker("Docs A", "note ran; cat {task_file}", seedPaths=["README.md"]),
        {"task": "Second."},
        sessionName="My Job v1.2",
        launcherCommand="note ran",
        seedPaths=["draft.md"],
    )
    before = contents(box.root)
    shown = box.dry_run().json
    assert contents(box.root) == before
    assert box.sessions() == []

    folder = box.repo / ".orchestration" / "my-job-v1-2"
    assert shown["planFile"] == str(box.plan_file)
    assert shown["sessionName"] == "my-job-v1-2"
    assert shown["repoRoot"] == str(box.repo)
    assert shown["coordinationDir"] == str(folder)
    assert any("orchestrator-my-job-v1-2-docs-a" in command for command in shown["commands"])
    first, second = shown["workers"]
    assert first["workerName"] == "Docs A"
    assert first["branchName"] == "orchestrator-my-job-v1-2-docs-a"
    assert first["worktreePath"] == str(box.worktree("docs-a", "my-job-v1-2"))
    assert first["seedPaths"] == ["draft.md", "README.md"]
    assert first["taskFilePath"] == str(folder / "docs-a" / "task.md")
    assert first["handoffFilePath"] == str(folder / "docs-a" / "handoff.md")
    assert first["taskFilePath"] in first["launchCommand"]
    assert (second["workerName"], second["launchCommand"]) == ("worker-2", "note ran")


def test_defaults_and_relative_roots(box):
    plan = {"workers": [worker("a")], "worktreeRoot": "../../trees", "coordinationRoot": "notes"}
    write(box.plan_file, json.dumps(plan))
    shown = box.dry_run(cwd=box.repo / "src").json
    assert shown["sessionName"] == "repo"
    assert shown["repoRoot"] == str(box.repo)
    assert shown["coordinationDir"] == str(box.repo / "src" / "notes" / "repo")
    assert shown["workers"][0]["worktreePath"] == str(box.repo.parent / "trees" / "repo-repo-a")


def test_names_in_other_scripts_get_distinct_slugs(box):
    names = ["文档", "测试", "Тесты", "Café", "🚀", "🔥"]
    box.plan(*map(worker, names))
    branches = [entry["branchName"] for entry in box.dry_run().json["workers"]]
    assert len(set(branches)) == len(names)
    assert all(branch.isascii() and "worker" not in branch for branch in branches[:4])
    for branch in branches:
        box.git("check-ref-format", "--branch", branch)


def test_a_messy_plan_works_like_a_clean_one(box):
    command = "echo 'http://x/*y*/' ,] {task}"
    box.plan(worker("a", command, seedPaths=["README.md"]), replaceExisting=False)
    clean = box.dry_run().json
    messy = f"""\ufeff// A comment
    {{
        "session_name": "job", /* another, "quoted" */
        "replace_existing": false,
        "workers": [
            {{"name": "a", "task": "Do a.", "launcher_command": "{command}", "seed_paths": ["README.md",],}},
        ], // the end
    }}"""
    write(box.plan_file, messy.replace("\n", "\r\n"))
    result = box.dry_run()
    assert result.json == clean
    assert result.stderr == ""


def test_a_foreign_key_is_only_a_warning(box):
    box.plan(worker("a", jiraTicket="X-1"), zzzDashboard=1, description="A plan.", **{"$schema": "x.json"})
    warnings = box.dry_run().stderr
    assert "jiraTicket" in warnings
    assert "zzzDashboard" in warnings
    assert "$schema" not in warnings
    assert "description" not in warnings


def test_all_errors_come_at_once_with_places_and_hints(box):
    box.plan(
        worker("a", seedPath=["README.md"]),
        {"name": "b", "task": 7, "launcherCommand": "true"},
        worker("c", env=["X"]),
        replaceExisitng=True,
    )
    refused(box, "workers[0]", "seedPaths", "workers[1].task", "workers[2].env", "replaceExisting", "hint")


def test_errors_against_the_repository_come_at_once_too(box):
    box.plan(
        worker("a", "cat {task_fiel}"),
        worker("b", seedPaths=["absent.txt"]),
        {"name": "c", "taskFile": "nowhere.md", "launcherCommand": "true"},
        worker("Same Name"),
        worker("same-name"),
        baseRef="no-such-ref",
    )
    refused(box, "workers[0]", "task_file", "absent.txt", "nowhere.md", "same-name", "no-such-ref")


def test_errors_of_form_do_not_hide_errors_against_the_repository(box):
    box.plan(worker("a", seedPath=[]), worker("b", "cat {task_fiel}", seedPaths=["absent.txt"]))
    stderr = box.dry_run(code=2).stderr
    assert all(name in stderr for name in ("seedPaths", "task_fiel", "absent.txt"))


ONE = '{"name": "a", "task": "x", "launcherCommand": "true"}'
BAD_PLANS = {
    "empty": ("", "plan.json"),
    "binary": (b"\xff\xfe\x00\x81", "plan.json"),
    "not an object": ("[]", "plan.json"),
    "syntax": ('{\n\n\n\n\n\n"workers": [} \n', "7"),
    "nested too deep": ('{"workers": ' + "[" * 100_000, "plan.json"),
    "no workers": ('{"workers": []}', "workers"),
    "null worker": ('{"workers": [null]}', "workers[0]"),
    "no task": ('{"workers": [{"launcherCommand": "true"}]}', "task"),
    "blank task": ('{"workers": [{"task": " ", "launcherCommand": "true"}]}', "task"),
    "two tasks": ('{"launcherCommand": "true", "workers": [{"task": "x", "taskFile": "README.md"}]}', "task"),
    "nothing to run": ('{"workers": [{"task": "x"}]}', "launcherCommand"),
    "NUL in a command": ('{"workers": [{"task": "x", "launcherCommand": "a\\u0000b"}]}', "launcherCommand"),
    "repeated key": (f'{{"baseRef": "main", "baseRef": "HEAD", "workers": [{ONE}]}}', "baseRef"),
    "key in both spellings": (f'{{"baseRef": "main", "base_ref": "HEAD", "workers": [{ONE}]}}', "base"),
    "text for a flag": (f'{{"replaceExisting": "perhaps", "workers": [{ONE}]}}', "replaceExisting"),
    "option for a ref": (f'{{"baseRef": "--all", "workers": [{ONE}]}}', "baseRef"),
    "no such repository": (f'{{"repoRoot": "absent", "workers": [{ONE}]}}', "absent"),
    "root under a file": (f'{{"worktreeRoot": "README.md/trees", "workers": [{ONE}]}}', "README.md"),
}


@pytest.mark.parametrize(("text", "named"), BAD_PLANS.values(), ids=BAD_PLANS)
def test_bad_plan(box, text, named):
    write(box.plan_file, text)
    before = contents(box.repo.parent)
    assert named in box.launch(code=2).stderr.replace(str(box.root), "")
    assert contents(box.repo.parent) == before


def test_limits(box):
    box.plan(*(worker(f"w{n}") for n in range(1000)))
    assert len(box.dry_run().json["workers"]) == 1000
    box.plan(*(worker(f"w{n}") for n in range(1001)))
    assert "1000" in box.dry_run(code=2).stderr.replace(",", "")
    box.plan(worker("a", task="x" * 11_000_000))
    assert "10 MB" in box.dry_run(code=2).stderr


def test_bad_usage(box):
    box.run("orchestrate-worktrees", code=2)
    assert "absent.json" in box.run("orchestrate-worktrees", "absent.json", code=2).stderr
    box.plan(worker("a"))
    box.launch("--write-only", code=2)
    assert "repo" in box.dry_run(cwd=box.home, code=2).stderr


def test_a_repository_without_commits_is_refused(box):
    box.git("init", "-q", box.root / "new")
    box.plan(worker("a"))
    assert box.launch(cwd=box.root / "new", code=None).returncode in (1, 2)
    assert not (box.root / "new" / ".orchestration").exists()


@pytest.mark.parametrize(
    ("tool", "flag", "old", "needed"),
    [("git", "version", "git version 2.30.1", "2.38"), ("tmux", "-V", "tmux 3.1c", "3.2a")],
)
def test_an_old_or_missing_tool_gets_a_clear_message(box, tool, flag, old, needed):
    box.plan(worker("a"))
    box.tool(tool, f'case "$*" in *{flag}) echo {old};; *) exec {shutil.which(tool)} "$@";; esac')
    for attempt in (box.dry_run, box.launch):
        result = attempt(code=None)
        assert result.returncode in (1, 2)
        assert needed in result.stderr
    (box.bin / tool).unlink()
    result = box.launch(code=None)
    assert result.returncode in (1, 2)
    assert tool in result.stderr
    assert not box.worktree("a").exists()


@pytest.mark.parametrize("key", ["worktreeRoot", "coordinationRoot"])
def test_a_root_may_start_with_a_home_folder(box, key):
    box.plan(worker("a"), **{key: "~/elsewhere"})
    assert f"{box.home}/elsewhere/" in box.dry_run().stdout
    box.plan(worker("a"), **{key: "~else/where"})
    assert f"{key}: starts with a ~ that names no home folder" in box.dry_run(code=2).stderr


@pytest.mark.parametrize("key", ["verify", "setup", "launcherCommand"])
def test_prose_in_place_of_a_command_is_sent_to_the_task(box, key):
    box.plan(worker("a") | {key: ["All tests pass", "The page loads"]})
    stderr = refused(box, f"workers[0].{key}: {key} is a shell command here", "prose belongs in the task")
    assert stderr.count("error:") == 1


FENCED = {
    "alone": "```json\n@\n```",
    "in prose": "Here's the \"plan, see https://x/*:\n\n```\n@\n```\n\nShall I run {it}?\n",
    "among others": '```sh\nls\n```\n```json\n{"a": 1}\n```\n1. So:\n   ~~~~jsonc\n// it\n@\n   ~~~~\n```\nrun\n```\n',
    "never closed": "```json\r\n@\r\n",
}


@pytest.mark.parametrize("page", FENCED.values(), ids=FENCED)
def test_a_plan_in_a_markdown_fence(box, page):
    plan = box.plan(worker("a", task="Run:\n```\nmake\n```")).read_text()
    clean = box.dry_run().json
    write(box.plan_file, page.replace("@", plan))
    assert box.dry_run().json == clean
    assert box.snapshot(box.plan_file)["session"]["id"] == "job"

    write(box.plan_file, page.replace("@", '{\n  "workers": oops}'))
    line = page.partition("@")[0].count("\n") + 2
    assert f"line {line}, column 14" in box.dry_run(code=2).stderr


def test_a_fence_is_never_chosen_by_guessing(box):
    plan = box.plan(worker("a")).read_text()
    write(box.plan_file, f"Either\n```\n{plan}\n```\nor\n```\n{plan}\n```\n")
    refused(box, "the fences on lines 2 and 6")
    write(box.plan_file, plan.replace("Do a.", "Write:\n```json\n{}\n```\n"))
    assert box.dry_run().json["sessionName"] == "job"


def many(item, count):
    return ",".join([item] * count)


def keys(count):
    return ",".join(f'"k{number}":0' for number in range(count))


def within_a_gigabyte():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


@pytest.mark.parametrize("count", [400_000, 2_000_000])
def test_every_command_refuses_a_flood_of_workers_at_once(box, count):
    plan = write(box.plan_file, f'{{"workers": [{many("{}", count)}]}}')
    for command in (
        ["orchestrate-worktrees", plan],
        ["orchestrate-worktrees", plan, "--execute"],
        ["orchestration-status", plan],
        ["orchestrate", "merge", "-s", plan],
    ):
        stderr = box.run(*command, code=2, preexec_fn=within_a_gigabyte).stderr
        assert "limit" in stderr
        assert "1,000" in stderr


HUGE = {
    "objects": (lambda: f'"other": [{many("{}", 3_000_000)}], "workers": [{ONE}]', "1,000,000 values"),
    "numbers": (lambda: f'"seedPaths": [{many("0", 4_000_000)}], "workers": [{ONE}]', "1,000,000 values"),
    "a list": (lambda: f'"seedPaths": [{many("0", 900_000)}], "workers": [{ONE}]', "seedPaths: 900,000 entries"),
    "keys": (lambda: f'{keys(700_000)}, "workers": [{ONE}]', "keys are over the limit"),
    "errors": (lambda: '"workers": [' + many(f'{{"owns": [{many("0", 900)}]}}', 1000) + "]", "after 100 errors"),
    "defaults": (lambda: f'"setup": "{"x" * 5_000_000} {{port}}", "workers": [{many(ONE, 1000)}]', "setup: repeated"),
}


@pytest.mark.parametrize(("body", "named"), HUGE.values(), ids=HUGE)
def test_a_huge_plan_of_another_shape_is_refused_at_once(box, body, named):
    write(box.plan_file, f"{{{body()}}}")
    assert named in box.launch(code=2, preexec_fn=within_a_gigabyte).stderr

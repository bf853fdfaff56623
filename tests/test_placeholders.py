import json
import shlex

import pytest
from support import worker, write

HOSTILE = """it's "x" $(note injected) `note injected` $HOME \\n \\ * ; & {worker_slug} #{pane_id} é!\n  two"""
NAMES = """
    worker_name worker_slug session_name repo_root worktree_path branch_name task_file handoff_file
    status_file port
"""


def arguments(path):
    return path.read_text().split("\0")[:-1]


def test_values_arrive_as_literal_text_in_every_kind_of_quotes(box):
    box.repo = box.make_repo(box.root / 'it\'s a "$path" `x`' / "repo")
    forms = [
        "{task}",
        '"{task}"',
        "'{task}'",
        "{task_sh}",
        '"$(printf %s {task})"',
        '"$(printf %s "{task}")"',
    ]
    wrapped = ["'<'{task}'>'", '"<{task}>"', "'<{task}>'"]
    command = f"""
        # it's a comment with a "stray quote
        printf '%s\\0' {" ".join(forms + wrapped)} \\' {{repo_root}} "$(cat {{task_file}})" > out
    """
    box.complete(worker("a", command, task=HOSTILE))
    *values, quote, root, brief = arguments(box.worktree("a") / "out")
    assert values == [HOSTILE] * len(forms) + [f"<{HOSTILE}>"] * len(wrapped)
    assert (quote, root) == ("'", str(box.repo))
    assert HOSTILE in brief
    assert box.notes("injected") == []


def test_every_placeholder_is_also_in_the_environment(box):
    names = NAMES.split()
    placeholders = " ".join(f"{{{name}}}" for name in names)
    variables = " ".join(f'"$ORCHESTRATE_{name.upper()}"' for name in names)
    command = f"printf '%s\\0' {placeholders} > given; printf '%s\\0' {variables} > exported"
    box.complete(worker("Docs A", command), worker("b", command))

    tree, folder = box.worktree("docs-a"), box.coordination("docs-a")
    *given, port = arguments(tree / "given")
    files = [folder / name for name in ("task.md", "handoff.md", "status.md")]
    expected = ["Docs A", "docs-a", "job", box.repo, tree, "orchestrator-job-docs-a", *files]
    assert given == list(map(str, expected))
    assert arguments(tree / "exported") == [*given, port]
    assert 1024 <= int(port) <= 65535
    assert port != arguments(box.worktree("b") / "given")[-1]


def test_raw_is_pasted_and_other_braces_pass_through(box):
    command = """
        task=mine
        printf '%s\\0' {task_raw} ${HOME} ${task} "$(echo a b | awk '{print}')" {x,y} {} '{"k": 1}' > out
    """
    box.complete(worker("a", command, task="one $((1 + 1))"))
    expected = ["one", "2", str(box.home), "mine", "a b", "x", "y", "{}", '{"k": 1}']
    assert arguments(box.worktree("a") / "out") == expected


def test_sh_is_always_single_quoted(box):
    box.plan(worker("a", "echo {worker_slug_sh} {branch_name_raw}"))
    assert box.dry_run().json["workers"][0]["launchCommand"] == "echo 'a' orchestrator-job-a"


def test_a_near_miss_is_an_error(box):
    misses = ["{taskfile}", "{worker_nmae}", "{handoff-file}", "{statusFile}", "{repo_rot_sh}"]
    box.plan(*(worker(f"w{n}", f"echo {shlex.quote(miss)}") for n, miss in enumerate(misses)))
    stderr = box.dry_run(code=2).stderr
    for meant in ("task_file", "worker_name", "handoff_file", "status_file", "repo_root"):
        assert meant in stderr


def test_a_huge_task_launches_through_its_file(box):
    task = "A long line of the task.\n" * 80_000 + "The end."
    write(box.repo / "tasks" / "big.md", task)
    entry = {"name": "big", "taskFile": "tasks/big.md"}
    box.plan(entry, launcherCommand="echo {task}")
    assert "{task_file}" in box.dry_run(code=2).stderr

    # The second is more than tmux takes in one command, yet fits a command line.
    medium = json.dumps(list(range(8000)))
    box.plan(entry, worker("b", "env printf %s {task} > out", task=medium), launcherCommand="cp {task_file} out")
    box.launch("--wait", cwd=box.repo / "src")
    assert task in (box.worktree("big") / "out").read_text()
    assert (box.worktree("b") / "out").read_text() == medium


# bash 3.2 runs part of a task in each of these.
MISREAD = {
    "heredoc": 'x=$(cat <<END\n@\nEND\n); printf %s "$x" > out',
    "heredoc in a process substitution": 'x=$(cat <(cat <<END\n@\nEND\n)); printf %s "$x" > out',
    "case": 'printf %s "$(case a in a) printf %s "@";; esac)" > out',
    "comment": 'printf %s "$(: # it\'s\nprintf %s "@")" > out',
    "after a heredoc": ': $(cat <<END\n1) one\nEND\n); printf %s "@" > out',
}


@pytest.mark.parametrize("command", MISREAD.values(), ids=MISREAD)
def test_a_task_is_refused_where_an_old_bash_would_run_it(box, command):
    box.plan(worker("a", command.replace("@", "{task}")), notify=command.replace("@", "{task_sh}"))
    stderr = box.launch(code=2).stderr
    assert "workers[0].launcherCommand: {task} stands" in stderr
    assert "notify: {task} stands" in stderr
    assert "`task={task};`" in stderr


def test_the_way_to_write_a_task_in_a_heredoc_inside_a_substitution(box):
    command = """task={task}; x=$(cat <<END\n$task\n"{worker_name}" (it)\nEND\n); printf '%s\\0' "$x" {task} > out"""
    task = HOSTILE + "\n)\nnote injected"
    box.complete(worker("Docs A", command, task=task))
    assert arguments(box.worktree("docs-a") / "out") == [f'{task}\n"Docs A" (it)', task]
    assert box.notes("injected") == []
    box.plan(worker("it's", command), sessionName="other")
    assert "{worker_name} stands in a heredoc" in box.dry_run(code=2).stderr

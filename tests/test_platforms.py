"""What differs on a Mac, under another tmux or bash, or with few open files."""

import resource
import shutil
import subprocess
from collections import Counter

import psutil
import pytest
from support import alive, contents, until, worker, write

from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import Store


def in_every_python(box, code):
    """Variables that have the commands run `code` first. Our background jobs ignore them."""
    return {"PYTHONPATH": str(write(box.root / "site" / "sitecustomize.py", code).parent)}


def test_a_tmux_that_gives_a_dead_pane_no_pid(box):
    # As tmux does after 3.7.
    box.tool(
        "tmux",
        f"""
        for word; do
            shift
            case $word in *pane_pid*pane_dead*) word=$(echo "$word" | sed 's/#{{pane_pid}}/#{{?pane_dead,,&}}/');; esac
            set -- "$@" "$word"
        done
        exec {shutil.which("tmux")} "$@"
    """,
    )
    box.plan(
        worker("a"), worker("b", "hold gate", dependsOn=["a"]), worker("c", dependsOn=["b"], requiresApproval=True)
    )
    box.launch()
    box.held("gate")
    box.release("gate")
    box.reach("c", "waiting")
    until(lambda: box.panes("#{pane_dead}").count("1") == 2, "both panes to be dead")
    runtime = box.workers()["a"]["runtime"]
    assert runtime["pane"]
    assert (runtime["dead"], runtime["pid"]) == (True, None)
    box.orchestrate("approve", "c")
    box.orchestrate("wait")
    box.orchestrate("clean")
    assert box.sessions() == []


APPLES_CP = """
import os, shutil, sys
from unittest.mock import patch
from orchestrate_worktrees.system import programs
with patch("sys.platform", "darwin"):
    from orchestrate_worktrees.system import copying

def run(command, *arguments, real=programs.run, **options):
    if command[0] == "/bin/cp" and "c" in command[1]:
        os.mkdir(command[-1])
        return 1, "", "clonefile failed: Cross-device link"
    return real(command, *arguments, **options)
programs.run = run
"""


def test_a_folder_that_cannot_be_cloned_is_copied(box):
    write(box.repo / "ignored" / "deep" / "tool", "tool", 0o750)
    (box.repo / "ignored" / "link").symlink_to("deep/tool")
    box.plan(worker("a", "test -x ignored/link"), seedPaths=["ignored"])
    box.launch("--wait", env=in_every_python(box, APPLES_CP))
    assert contents(box.worktree("a") / "ignored") == contents(box.repo / "ignored")


FLAKY_PSUTIL = """
import itertools, psutil

def flaky(real, fails):
    def ask(process):
        if next(fails) or process.pid == 1:
            raise SystemError("returned a result with an exception set")
        return real(process)
    return ask

for name in ("environ", "cmdline"):
    setattr(psutil.Process, name, flaky(getattr(psutil.Process, name), itertools.cycle([True, False])))
"""


def test_psutil_failing_now_and_then_changes_nothing(box):
    env = in_every_python(box, FLAKY_PSUTIL) | {"LC_CTYPE": box.env["LANG"]}
    box.plan(worker("a", 'note locale "$LC_CTYPE"; detach stray; hold gate'))
    box.launch(env=env)
    pids = [box.held("gate"), int(box.noted("stray")[0])]
    assert box.notes("locale") == [env["LC_CTYPE"]]
    box.orchestrate("stop", env=env)
    assert box.states() == {"a": "stopped"}
    assert not any(map(alive, pids))


# Like bash 3.2, this one waits for ever for a command that has been suspended.
OLD_BASH = """
[ "$1" = --posix ] || exec {bash} "$@"
exec {bash} --posix -c 'BASH_VERSION=3.2.57; fg() {{ wait -f %%; }}; . "$0"' "$2"
"""


@pytest.mark.parametrize("old", [False, True])
def test_a_worker_goes_on_after_ctrl_z_and_ends_at_ctrl_c(box, old):
    if old:
        box.tool("bash", OLD_BASH.format(bash=shutil.which("bash")))
    command = "trap 'note resumed' CONT; note ready; until [ -e go ]; do sleep 0.05; done; exit 7"
    box.plan(worker("a", command), worker("b", "read -r line; note got $line; hold gate"))
    box.launch()
    box.noted("ready")
    for count in (1, 2):
        box.tmux("send-keys", "-t", box.pane("a"), "C-z")
        box.noted("resumed", count)
    write(box.worktree("a") / "go", "")
    assert box.reach("a", "failed")["runtime"]["exitCode"] == 7

    box.tmux("send-keys", "-t", box.pane("b"), "hello", "Enter")
    box.held("gate")
    box.tmux("send-keys", "-t", box.pane("b"), "C-c")
    assert box.reach("b", "failed")["runtime"]["exitCode"] == 130
    assert box.notes("got") == ["hello"]


def open_files(soft, hard=None):
    """Options that start a command under this `ulimit -n`."""
    limits = soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}


def test_more_workers_than_open_files(box):
    few = open_files(64, 64)
    box.plan(*(worker(f"w{n}", "echo x > {worker_slug}") for n in range(66)), maxParallel=4)
    box.launch("--wait", **few)
    assert set(box.states().values()) == {"completed"}
    box.orchestrate("clean", **few)
    assert box.branches() == ["main"]


def test_a_worker_that_has_ended_holds_nothing_in_tmux(box):
    box.tmux("new-session", "-d", "-s", "mine", "cat")
    server = psutil.Process(int(box.tmux("display", "-p", "#{pid}")))
    box.plan(
        worker("loud", "seq 200000"),
        worker("failed", "exit 3"),
        worker("stopped", "trap 'echo last words; exit' TERM; note ready; while :; do sleep 0.05; done"),
        worker("late", "sleep 600", timeout=1),
        worker("lingers", "echo '- State: completed' > {status_file}; hold gate"),
    )
    box.launch()
    box.noted("ready")
    box.orchestrate("stop", "stopped")
    box.orchestrate("wait", code=1)
    box.release("gate")
    until(lambda: box.panes("#{pane_dead}").count("1") == 5, "the panes to be dead")
    assert set(box.panes("#{pane_pipe}")) == {"0"}
    shells = {int(pid) for pid in box.tmux("list-panes", "-a", "-F", "#{pane_pid}").split()}
    until(lambda: {child.pid for child in server.children()} <= shells, server.children)
    assert "\n".join(map(str, range(1, 200001))) in box.orchestrate("logs", "loud").stdout
    assert "last words" in box.orchestrate("logs", "stopped").stdout


@pytest.mark.parametrize("servers", [None, 100, 900])
def test_workers_get_the_callers_limit_on_open_files(box, servers):
    if servers:
        box.tmux("new-session", "-d", "-s", "mine", "cat", **open_files(servers))
    box.plan(worker("a", 'note limit "$(ulimit -n)"'), replaceExisting=True)
    for _ in range(2):  # replacing takes every worker's lock, and may start a server
        box.launch("--wait", **open_files(256))
        if not servers:
            box.power_cut()
    assert box.notes("limit") == ["256", "256"]


def test_no_more_workers_run_at_once_than_tmux_has_files_for(box):
    box.plan(*(worker(f"w{n}", "read -r line") for n in range(40)))
    assert "at most 16 workers will run at once" in box.launch(**open_files(64, 64)).stderr
    assert Counter(box.states().values()) == {"running": 16, "queued": 24}
    box.orchestrate("stop", **open_files(64, 64))
    assert set(box.states().values()) == {"stopped"}


def test_locking_more_workers_than_open_files_still_keeps_others_out(box, monkeypatch):
    box.complete(worker("a"), worker("b"))
    store = Store(Repository(box.repo, box.repo / ".git"), "job")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (4, 4))
    with store.lock_workers(["a", "b"]):
        retry = box.start("orchestrate", "retry", "a")
        with pytest.raises(subprocess.TimeoutExpired):
            retry.wait(2)
        assert store.record("a").launch == 1
    box.finish(retry)
    box.orchestrate("wait")
    assert store.record("a").launch == 2

"""What differs on a Mac, under another tmux or bash, or with few open files."""

import shutil

from support import until, worker, write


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

from support import COMMANDS, until, worker, write

HOSTILE_CONF = """
set -g base-index 5
set -g pane-base-index 3
set -g renumber-windows on
set -g default-command 'note default-command; sh'
set -g default-shell {shell}
set -g synchronize-panes on
set -g remain-on-exit off
set -g default-size 20x6
set -g destroy-unattached on
"""


def screen(box, pane):
    return box.tmux("capture-pane", "-pJ", "-S", "-", "-t", pane)


def test_titled_panes_and_a_free_shell_in_the_first_window(box):
    box.plan(worker("Docs A", "hold gate"), worker("b", "hold gate"))
    box.launch()
    box.held("gate", 2)
    panes = {line.split()[0]: line.split(maxsplit=2)[1:] for line in box.panes("#D #{window_id} #T")}
    shell = next(iter(panes))
    for slug, entry in box.workers().items():
        pane = entry["runtime"]["pane"]
        window, title = panes[pane["id"]]
        assert title == pane["title"] == slug
        assert window != panes[shell][0]

    assert box.tmux("display", "-p", "-t", "=job:", "#D") == shell
    box.tmux("send-keys", "-t", shell, 'note shell "$(pwd -P)"', "Enter")
    assert box.noted("shell") == [str(box.repo)]


def test_active_follows_the_focus(box):
    box.plan(worker("a", "hold gate"), worker("b", "hold gate"))
    box.launch()

    def active():
        return [slug for slug, entry in box.workers().items() if entry["runtime"]["active"]]

    assert active() == []
    pane = box.pane("b")
    box.tmux("select-window", "-t", pane, ";", "select-pane", "-t", pane)
    assert active() == ["b"]


def test_a_finished_pane_stays_readable(box):
    box.plan(worker("good", "echo all is well"), worker("bad", "echo it broke >&2; exit 3"))
    box.launch("--wait", code=1)
    assert "all is well" in screen(box, box.pane("good"))
    assert "it broke" in screen(box, box.pane("bad"))


def test_a_worker_has_a_terminal_and_can_be_typed_to(box):
    box.plan(worker("a", 'test -t 0 -a -t 1 -a -t 2 && note ready && read -r line < /dev/tty && note got "$line"'))
    box.launch()
    box.noted("ready")
    box.tmux("send-keys", "-t", box.pane("a"), "hello there", "Enter")
    assert box.noted("got") == ["hello there"]


def test_under_the_users_own_configuration(box):
    # As fish would, this shell understands no POSIX script.
    shell = box.tool("oddshell", '[ "$1" = -c ] && [ "$2" != "note default-command; sh" ] && exit 9; exec sh')
    write(box.home / ".tmux.conf", HOSTILE_CONF.format(shell=shell))
    box.plan(*(worker(f"w{n}", "echo ready; note ready; read line; note got {worker_slug}") for n in range(7)))
    box.launch(env={"SHELL": str(shell)})
    box.noted("ready", 7)

    box.tmux("send-keys", "-t", box.pane("w1"), "only-for-w1", "Enter")
    box.reach("w1", "completed")
    assert box.notes("got") == ["w1"]
    assert "ready" in screen(box, box.pane("w1"))
    assert box.tmux("show", "-gv", "destroy-unattached") == "on"
    assert box.tmux("show", "-gwv", "synchronize-panes") == "on"
    assert box.tmux("show", "-gwv", "remain-on-exit") == "off"


def test_under_the_users_own_hooks(box):
    hooks = {"after-new-window": "split-window", "after-split-window": "select-pane -t :.0"}
    write(box.home / ".tmux.conf", "".join(f"set-hook -g {name} '{run}'\n" for name, run in hooks.items()))
    names = ["first", "second", "third"]
    box.complete(*(worker(name, "echo I am {worker_slug}") for name in names))
    for name in names:
        assert f"I am {name}" in box.orchestrate("logs", name).stdout
        assert f"I am {name}" in screen(box, box.pane(name))


def test_similar_names_and_the_users_own_panes_are_left_alone(box):
    box.tmux("new-session", "-d", "-s", "job-important", "-n", "job", "sleep 600")
    odd = box.root / "new\nline"
    odd.mkdir()
    box.tmux("new-window", "-d", "-t", "=job-important:", "-c", odd, "sleep 600")
    theirs = box.panes("#D #{pane_pid} #{pane_dead}", "job-important")

    box.plan(worker("a", r"printf '\033]2;b\007'; hold a"), worker("b", "hold b"))
    box.launch(env={"LC_ALL": "C"})
    box.held("a")
    decoy = box.tmux("split-window", "-P", "-F", "#D", "-t", box.pane("a"), "sleep 600")
    box.tmux("select-pane", "-t", decoy, "-T", "a")
    assert box.workers(env={"LC_ALL": "C"})["a"]["runtime"]["pane"]["id"] != decoy

    box.orchestrate("stop", "a")
    assert box.states() == {"a": "stopped", "b": "running"}
    box.orchestrate("clean", "--force")
    assert box.panes("#D #{pane_pid} #{pane_dead}", "job-important") == theirs
    assert box.panes("#D #{pane_dead}") == [f"{decoy} 0"]


def test_from_inside_tmux(box):
    box.plan(worker("a", 'note pane "$TMUX_PANE"; hold gate'))
    command = f'{COMMANDS}/orchestrate-worktrees "$0" --execute; note exit $?; sleep 600'
    box.tmux("new-session", "-d", "-s", "mine", "sh", "-c", command, box.plan_file)
    assert box.noted("exit") == ["0"]
    assert len(box.panes(session="mine")) == 1
    assert box.noted("pane") == [box.pane("a")]
    box.release("gate")
    box.orchestrate("wait")


def test_a_session_is_found_on_the_server_that_it_was_launched_on(box):
    socket = f"{box.env['TMUX_TMPDIR']}/other"
    pid = box.tmux("-S", socket, "new-session", "-dP", "-F", "#{pid}", "sleep 600")
    box.plan(worker("a", "note ran; hold gate"))
    box.launch(env={"TMUX": f"{socket},{pid},0"})
    box.held("gate")
    assert box.states() == {"a": "running"}
    box.launch()
    box.release("gate")
    box.orchestrate("wait")
    assert len(box.notes("ran")) == 1


def test_a_renamed_session_is_not_taken_for_a_dead_one(box):
    box.plan(worker("a", "note ran; hold gate"))
    box.launch()
    box.held("gate")
    box.tmux("rename-session", "-t", "=job:", "renamed")
    assert box.states() == {"a": "running"}
    box.launch(code=None)
    box.release("gate")
    box.orchestrate("wait")
    assert len(box.notes("ran")) == 1


def test_attach(box):
    box.plan(worker("a", "hold gate"), worker("b", "hold gate"))

    def focus():
        return box.tmux("list-clients", "-F", "#S #D", code=None)

    with box.terminal() as terminal:
        box.start("orchestrate-worktrees", box.plan_file, "--execute", "--attach", **terminal.streams)
        until(lambda: focus().startswith("job "), terminal.read)
        box.tmux("detach-client", "-s", "=job")
    with box.terminal() as terminal:
        box.start("orchestrate", "attach", "b", **terminal.streams)
        expected = f"job {box.pane('b')}"
        until(lambda: focus() == expected, terminal.read)

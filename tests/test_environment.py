import contextlib
from pathlib import Path

import psutil
from support import worker, write

SECRET = "dummy-key-0123456789"


def environment(box, slug):
    entries = (box.worktree(slug) / "env.log").read_text().split("\0")[:-1]
    return dict(entry.split("=", 1) for entry in entries)


def test_a_worker_gets_the_callers_environment_not_the_servers(box):
    box.tmux("new-session", "-d", "-s", "old", "sleep 600", env={"STALE": "server", "SHARED": "server"})
    given = {
        "SHARED": "caller",
        "ODD": "a 'b' \"c\" $d `e` \\ #{pane_id} é\n~ f;",
        "EMPTY": "",
        "BIG": "x" * 40_000,
        "PATH": f"{box.bin}:/nowhere",
        "LANG": "C",
    }
    box.plan(worker("a", "env -0 > env.log"))
    box.launch("--wait", env=given)
    seen = environment(box, "a")
    assert {name: seen.get(name) for name in given} == given
    assert not {"STALE", "LC_ALL", "LC_CTYPE", "LANGUAGE", "GIT_PYTHON_REFRESH"} & set(seen)
    assert seen["PWD"] == str(box.worktree("a"))
    assert seen["TERM"] == box.tmux("show", "-gv", "default-terminal")


def test_env_in_the_plan_adds_up(box):
    own = {"B": "own 'x' $HOME", "snake_case": "kept"}
    dump = "env -0 > env.log"
    box.plan(worker("a", dump, env=own), worker("b", dump), env={"A": "top", "B": "top"})
    box.launch("--wait", env={"A": "caller"})
    assert environment(box, "a").items() >= {"A": "top", **own}.items()
    assert environment(box, "b")["B"] == "top"
    assert "snake_case" not in environment(box, "b")


def test_the_environment_is_in_no_file_and_no_command_line(box):
    for tool in ("git", "tmux", "env", "sh", "bash"):
        real = (box.bin / tool).resolve()
        box.tool(tool, f'printf "%s\\n" "$*" >> {box.root}/commands.log; exec {real} "$@"')
    box.plan(worker("a", 'note length "${#API_KEY}"; hold gate'))
    box.launch(env={"API_KEY": SECRET})
    assert box.noted("length") == [str(len(SECRET))]
    for process in box.processes():
        with contextlib.suppress(psutil.Error):
            assert SECRET not in " ".join(process.cmdline())

    box.power_cut()
    for path in [*box.root.rglob("*"), *Path(box.env["TMUX_TMPDIR"]).rglob("*")]:
        if path.is_file() and not path.is_symlink():
            assert SECRET.encode() not in path.read_bytes(), path


def test_a_resume_supplies_its_own_environment(box):
    box.plan(worker("a", 'note key "$KEY" "${FIRST-unset}"; hold gate'))
    box.launch(env={"KEY": "one", "FIRST": "set"})
    box.held("gate")
    box.orchestrate("stop")
    box.launch(env={"KEY": "two"})
    box.held("gate", 2)
    box.power_cut()
    box.launch(env={"KEY": "three"})
    assert box.noted("key", 3) == ["one set", "two unset", "three unset"]


def test_inherited_git_variables_redirect_nothing(box):
    other = box.make_repo(box.root / "other")
    index = (other / ".git" / "index").read_bytes()
    env = {"GIT_DIR": f"{other}/.git", "GIT_INDEX_FILE": f"{other}/.git/index", "GIT_WORK_TREE": str(other)}
    box.plan(worker("a", "echo x > own; git add own; git commit -m Own; echo x > left"))
    box.launch("--wait", env=env)
    assert box.changed("orchestrator-job-a") == ["left", "own"]
    assert box.workers(env=env)["a"]["state"] == "completed"
    box.orchestrate("clean", env=env)
    assert box.git("log", "--all", "--format=%s", cwd=other) == "Change files"
    assert (other / ".git" / "index").read_bytes() == index


def test_commands_run_under_bash_without_rc_files(box):
    for name in (".bashrc", ".bash_profile", ".profile"):
        write(box.home / name, "export FROM_RC=1; read -r key\n")
    box.plan(worker("a", "[[ -n $BASH_VERSION && -z $FROM_RC ]]"))
    box.launch("--wait", env={"SHELL": str(box.bin / "bash")})


def test_commands_run_under_sh_where_there_is_no_bash(box):
    (box.bin / "bash").unlink()
    box.complete(worker("a", "note task {task}", task="it's here"))
    assert box.notes("task") == ["it's here"]


def test_modules_in_the_repository_do_not_shadow_ours(box):
    box.commit({f"{name}.py": "raise SystemExit(9)\n" for name in ("git", "json", "orchestrate_worktrees")})
    box.plan(worker("a", "hold gate; echo x > out"))
    box.launch()
    box.release("gate")
    box.reach("a", "completed")

"""A worker's commands never change the user's Python environment, and they run the worktree's code."""

import subprocess
import sys

import pytest
from support import contents, worker, write

# A build back end that needs no download. Like the real ones, it installs a .pth file and a script.
BACKEND = """
import os, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    info = "app-1.dist-info"
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app.pth", os.path.abspath("src") + "\\n")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\napp = app:main\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return "app-1-py3-none-any.whl"
"""
PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "src/app.py": "def main():\n    print(__file__)\n",
    ".gitignore": ".venv\n__pycache__\n",
}
INSTALL = "pip install -q --no-index --no-build-isolation --disable-pip-version-check -e ."


@pytest.fixture
def venv(box):
    """The user's environment, in which the checkout is installed as editable."""
    box.repo = box.make_repo(box.root / "my work/repo")
    box.commit(PROJECT)
    folder = box.repo / ".venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True, env=box.env)
    box.run("sh", "-c", f".venv/bin/{INSTALL}")
    return folder


def activated(box, venv):
    return {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{box.bin}"}


def state(venv):
    return {path: content for path, content in contents(venv).items() if "__pycache__" not in path}


@pytest.mark.parametrize("how", ["active", "on the path", "seeded", "seeded as a link", "seeded, ignoring itself"])
def test_installing_in_a_worktree_leaves_the_users_environment_alone(box, venv, how):
    if how == "seeded as a link":
        elsewhere = box.root / "environment"
        subprocess.run([sys.executable, "-m", "venv", elsewhere], check=True, env=box.env)
        venv.rename(box.root / "unused")
        venv.symlink_to(elsewhere)
    if "ignoring" in how:
        box.commit({".gitignore": "__pycache__\n"})
        write(venv / ".gitignore", "*\n")
    before = state(venv)
    env = {"active": activated(box, venv), "on the path": activated(box, venv) | {"VIRTUAL_ENV": None}}.get(how)
    enter = "" if env else ". .venv/bin/activate && "
    verify = f'{enter}test "$(app)" = "$PWD/src/app.py"'
    box.plan(worker("a", "echo x > out"), setup=enter + INSTALL, verify=verify, seedPaths=[] if env else [".venv"])
    box.launch("--wait", env=env)
    box.orchestrate("merge", env=env)
    assert box.changed("main", "main~") == ["out"]
    assert box.orchestrate("clean", "--json").json[0]["keptFiles"] == []
    assert state(venv) == before


@pytest.mark.parametrize("verify", ["python -c 'import app'", "app", ".venv/bin/app"])
def test_commands_run_the_worktrees_code(box, venv, verify):
    broken = worker("bad", "echo 'def (' >> src/app.py")
    seeds, env = ([".venv"], None) if "/" in verify else ([], activated(box, venv))
    box.plan(broken, worker("good", "echo '# fine' >> src/app.py"), verify=verify, seedPaths=seeds)
    box.launch("--wait", env=env, code=1)
    assert box.states() == {"bad": "failed", "good": "completed"}
    box.orchestrate("merge", "--verify", f'{verify} && test "$({verify})" != {{repo_root}}/src/app.py', env=env)
    assert (box.repo / "src/app.py").read_text().endswith("# fine\n")


@pytest.mark.parametrize("verify", ["app", ".venv/bin/app"])
def test_so_they_do_when_the_environment_is_both_active_and_seeded(box, venv, verify):
    broken, good = worker("bad", "echo 'def (' >> src/app.py"), worker("good", "echo '# fine' >> src/app.py")
    box.plan(broken, good, verify=f'ran=$({verify}) && note ran "$ran"', seedPaths=[".venv"])
    box.launch("--wait", env=activated(box, venv), code=1)
    assert box.states() == {"bad": "failed", "good": "completed"}
    box.orchestrate("merge", env=activated(box, venv))
    assert (box.repo / "src/app.py").read_text().endswith("# fine\n")
    assert f"{box.repo}/src/app.py" not in box.noted("ran")


def test_a_python_that_is_in_no_environment_is_left_alone_too(box):
    box.commit(PROJECT)
    (box.bin / "python3").symlink_to(sys._base_executable)
    box.complete(worker("a", "note prefix $(python3 -c 'import sys, json; print(sys.prefix)') ${VIRTUAL_ENV-none}"))
    prefix, active = box.notes("prefix")[0].split()
    assert (prefix.startswith(f"{box.repo}/.git/orchestrate/"), active) == (True, "none")


def test_a_packages_programs_and_data_are_beside_the_worktrees_python(box, venv):
    data = [write(venv / path, "theirs\n", 0o755) for path in ("bin/native", "share/tool/template")]
    look = """cd "$(python -c 'import sys; print(sys.prefix)')" && cat bin/native share/tool/template"""
    box.plan(worker("a", f"{look} && echo mine > bin/native && rm -r share"))
    box.launch("--wait", env=activated(box, venv))
    assert [path.read_text() for path in data] == ["theirs\n"] * 2


@pytest.mark.parametrize("name", ["base", "project"])
def test_condas_base_does_not_count_as_active(box, name):
    (box.bin / "python3").symlink_to(sys._base_executable)
    box.plan(worker("a", "note active ${VIRTUAL_ENV+yes}"))
    box.launch("--wait", env={"CONDA_PREFIX": sys.base_prefix, "CONDA_DEFAULT_ENV": name})
    assert box.notes("active") == ["" if name == "base" else "yes"]

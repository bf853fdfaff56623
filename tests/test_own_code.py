"""Nothing that a worker inherits, is seeded with or finds nearby leads its commands to the main checkout's code."""

import os
import subprocess
import sys

import pytest
from programs import provide
from support import contents, worker, write

LIB = "packages/lib"
PROJECT = {
    f"{LIB}/package.json": '{"name": "lib", "version": "1.0.0"}',
    f"{LIB}/index.js": "",
    "src/app.py": "",
    "src/App.pm": "1;\n",
    ".gitignore": "node_modules/\nignored/\n.venv\n__pycache__\n",
}
REQUIRE = """node -e 'require("lib")'"""
# The lines of pnpm's that matter.
SHIM = """#!/bin/sh
export NODE_PATH="{0}/node_modules/.pnpm/node_modules:$NODE_PATH"
exec node -e 'require("lib")'
"""


@pytest.fixture(autouse=True)
def project(box):
    box.repo = box.make_repo(box.root / "my [own] work/repo")
    box.commit(PROJECT)
    provide(box, "node")
    (box.bin / "python3").symlink_to(sys._base_executable)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def only_the_good_one_lands(box, file, verify, env=None, **keys):
    """One worker breaks `file`. The other adds to it, and merge's verify must see that."""
    box.plan(worker("bad", f"echo ') (' >> {file}"), worker("good", f"echo >> {file}"), verify=verify, **keys)
    box.launch("--wait", env=env, code=1)
    assert box.states() == {"bad": "failed", "good": "completed"}
    # With the checkout's copy broken for a moment, only a verify that stays away from it can pass.
    copy, saved = box.repo / file, box.root / "saved"
    check = f"cp '{copy}' {saved}; echo ') (' >> '{copy}'; {verify}; code=$?; cp {saved} '{copy}'; exit $code"
    box.orchestrate("merge", "good", "--verify", check, env=env)
    assert box.changed("main", "main~") == [file]


@pytest.mark.parametrize(
    ("name", "entry", "file", "verify"),
    [
        ("PATH", "bin", "bin/tool", "tool"),
        ("PYTHONPATH", "src", "src/app.py", "python3 -B -c 'import app'"),
        ("NODE_PATH", "packages", f"{LIB}/index.js", REQUIRE),
        ("PERL5LIB", "src/", "src/App.pm", "perl -MApp -e 1"),
    ],
)
def test_an_inherited_search_path_leads_to_the_worktree(box, name, entry, file, verify):
    provide(box, "perl")
    write(box.repo / "bin/tool", "", 0o755)
    box.commit({"bin/tool": "#!/bin/sh\n"})
    only_the_good_one_lands(box, file, verify, env={name: f"{box.repo}/{entry}:{box.bin}"})


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("root", ["..", "ignored"])
def test_only_the_entries_in_the_checkout_change(box, shell, root):
    if shell == "sh":
        (box.bin / "bash").unlink()
    link(alias := box.root / "alias", box.repo)
    write(box.repo / ".venv/pyvenv.cfg", "")
    tree = (box.repo / root).resolve() / "repo-job-a"
    same = f":relative:/s3cret $(x) *:{box.repo}-other:{box.repo}/../beside:{tree}/src:{box.repo}/.venv/lib:"
    env = {
        "CLASSPATH": f"{box.repo}:{box.repo}/not/built/*:{same}",
        "RUBYLIB": f"{alias}/src",
        "GOWORK": f"{box.repo}/go.work",
        "BUNDLE_GEMFILE": f"{box.repo}/Gemfile",
        "PATH": f"{box.repo}/src:{box.repo}/ignored/tools:{box.bin}",
        "entry": "mine",
    }
    asked = {"NODE_PATH": "{repo_root}/packages:{repo_root}/node_modules"}
    show = f'for name in {" ".join([*env, *asked])} PERL5LIB; do note seen "$(printenv $name || echo unset)"; done'
    box.plan(worker("a", f"{show}\nno-such-command; true"), worktreeRoot=root, env=asked)
    box.launch("--wait", env=env)
    assert box.notes("seen") == [
        f"{tree}:{tree}/not/built/*:{same}",
        f"{tree}/src",
        f"{tree}/go.work",
        f"{tree}/Gemfile",
        f"{tree}/src:{box.repo}/ignored/tools:{box.bin}",
        "mine",
        f"{tree}/packages:{box.repo}/node_modules",
        "unset",
    ]
    assert " 2: no-such-command" in (box.coordination("a") / "output.log").read_text()
    assert [path for path, data in contents(box.repo).items() if "s3cret" in str(data)] == []


@pytest.mark.parametrize("how", ["absolute", "scoped", "npm link", "a link itself", "an ignored link", "pnpm"])
def test_a_seeded_node_modules_leads_to_the_worktree(box, how):
    modules, verify = box.repo / "node_modules", REQUIRE
    if how == "absolute":
        link(modules / "lib", box.repo / LIB)
    elif how == "scoped":
        link(modules / "@my/lib", box.repo / LIB)
        verify = REQUIRE.replace("lib", "@my/lib")
    elif how == "npm link":
        link(box.root / "global/lib", box.repo / LIB)
        link(modules / "lib", "../../../global/lib")
    elif how == "pnpm":
        link(modules / ".pnpm/node_modules/lib", f"../../../{LIB}")
        write(modules / ".bin/tool", SHIM.format(box.repo), 0o755)
        verify = "node_modules/.bin/tool"
    else:
        if "ignored" in how:
            box.commit({".gitignore": "node_modules\n"})
        link(modules, store := box.root / "store/node_modules")
        link(store / "lib", os.path.relpath(box.repo / LIB, store))
        link(store / "other", "../other")
        write(box.root / "store/other/index.js", "")
        verify += " && " + REQUIRE.replace("lib", "other")
    before = contents(modules.resolve())
    only_the_good_one_lands(box, f"{LIB}/index.js", verify, seedPaths=["node_modules"])
    assert [each["keptFiles"] for each in box.orchestrate("clean", "good", "--json").json] == [[]]
    assert contents(modules.resolve()) == before


@pytest.mark.parametrize("path", ["current", "ignored/vendor/lib"])
def test_another_seeded_link_leads_to_the_worktree_if_that_has_its_target(box, path):
    link(box.repo / path, box.repo / LIB)
    link(box.repo / "data", write(box.repo / ".venv/large", "x"))
    seeds = [path.partition("/")[0], "data"]
    only_the_good_one_lands(box, f"{LIB}/index.js", f"cat data && node {path}/index.js", seedPaths=seeds)


def refused(box, *words):
    before = contents(box.repo)
    for start in (box.dry_run, box.launch):
        error = start(code=2).stderr
        assert [word for word in words if word not in error] == []
    assert contents(box.repo) == before


def test_worktrees_below_the_checkouts_workspace_links_need_their_own(box):
    write(box.repo / "node_modules/.pnpm/dep/index.js", "")
    link(box.repo / "node_modules/dep", ".pnpm/dep")
    box.plan(worker("a"), verify=REQUIRE, worktreeRoot="ignored/trees")
    box.dry_run()
    link(box.repo / "node_modules/lib", f"../{LIB}")
    refused(box, "worktreeRoot", "node_modules/lib", "seedPaths")
    box.commit({"scripts/setup": "pnpm install\n"})
    for setup, code in {"npm ci": 0, "yarn && yarn build": 0, "sh scripts/setup": 0, "yarn run ci": 2}.items():
        box.plan(worker("a"), setup=setup, verify=REQUIRE, worktreeRoot="ignored/trees")
        box.dry_run(code=code)
    only_the_good_one_lands(box, f"{LIB}/index.js", REQUIRE, worktreeRoot="ignored/trees", seedPaths=["node_modules"])


def test_the_same_from_a_worktree_of_the_users_inside_the_checkout(box):
    link(box.repo / "node_modules/lib", f"../{LIB}")
    box.git("worktree", "add", "-q", "ignored/mine")
    box.plan(worker("a"), verify=REQUIRE, repoRoot="ignored/mine")
    refused(box, "worktreeRoot", "node_modules/lib")


def test_a_command_that_names_an_environment_with_the_checkout_in_it_is_refused(box):
    inside, outside, plain = box.repo / ".venv", box.home / "env", box.home / "plain"
    for folder in (inside, outside, plain):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True, env=box.env)
        installed = box.repo / "src" if folder != plain else f"{box.repo}-other"
        write(next(folder.glob("lib/*/site-packages")) / "app.pth", f"{installed}\n")
    write(inside / "bin/native", b"\x7fELF", 0o755)
    write(box.home / ".local/bin/app", f"#!{outside}/bin/python\nimport app\n", 0o755)
    for key, command in [
        ("verify", "{repo_root}/.venv/bin/python -c 'import app'"),
        ("verify", f"true;'{inside}/bin/python' -c 'import app'"),
        ("verify", 'PATH="$HOME/env/bin:$PATH" python -c "import app"'),
        ("verify", "~/.local/bin/app"),
        ("setup", "sh -c '. ~/env/bin/activate && python -m app'"),
    ]:
        box.plan(worker("a"), **{key: command})
        refused(box, f"{key}:", "editable", "activate")
    for harmless in [
        "~/plain/bin/python -c 'import app'",
        "{repo_root}/.venv/bin/native check",
        "PYTHONPATH=src ~/env/bin/python -c 'import app'",
        ".venv/bin/python -c 'import app' # it's seeded",
    ]:
        box.plan(worker("a"), verify=harmless)
        box.dry_run()

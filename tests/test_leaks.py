"""What was context when a worker began stays context."""

import shutil
import stat
from pathlib import Path

import pytest
from support import worker, write

KEY = "9f86d081884c7d659a2feaa0c55ad015"
SETTINGS = "name = app\nport = 80\ntoken = CHANGEME\nlevel = info\ncolour = red\n"
FILL_IN = 'sed "s/CHANGEME/$KEY/" config/app.ini > filled && mv filled config/app.ini'


def replace(old, new, path="config/app.ini"):
    return f"sed 's/{old}/{new}/' {path} > edited && mv edited {path}"


@pytest.fixture
def app(box):
    box.commit({".gitignore": "/config/master.key\n/build/\n", "config/app.ini": SETTINGS})
    box.env["KEY"] = KEY
    return box


def land(box, *flags):
    said = box.orchestrate("merge", *flags).stdout
    assert KEY not in box.git("log", "-p", "-m", "--text", "main")
    return said


def files(box):
    return set(box.git("ls-tree", "-r", "--name-only", "main").split()) - {".gitignore", "README.md", "src/app.txt"}


SPREADING = {
    "moved": "git mv config conf",
    "moved and committed": "git mv config conf; git add -A; git commit -m Move",
    "committed and removed": "cp config/master.key k; git add k; git commit -m Add; git rm k",
    "copied": "cp config/master.key backup",
    "moved and edited": "mv config/master.key key; echo '# rotated' >> key",
    "pasted": 'echo "key = \\"$(cat config/master.key)\\"" >> src/app.txt',
    "no longer ignored": "echo > .gitignore",
    "added by force": "git add -f config/master.key; git commit -m Key",
    "left on the branch": "cp config/master.key k; git add k; git commit -m Add; git switch --detach main",
}


@pytest.mark.parametrize("source", ["seed", "setup"])
@pytest.mark.parametrize("script", SPREADING.values(), ids=SPREADING)
def test_a_key_stays_out_wherever_it_goes(app, source, script):
    write(app.repo / "config/master.key", KEY + "\n")
    keys = {"seedPaths": ["config/master.key"]} if source == "seed" else {"setup": "echo $KEY > config/master.key"}
    app.complete(worker("a", f"{script}; echo x > rest"), **keys)
    assert KEY not in app.orchestrate("diff").stdout
    land(app)
    assert files(app) == {"rest", "conf/app.ini" if "conf " in f"{script} ".replace(";", " ") else "config/app.ini"}


def test_what_is_withheld_is_named_and_kept(app):
    write(app.repo / "config/master.key", "short\n")
    app.complete(worker("a", "git mv config conf"), seedPaths=["config/master.key"])
    assert "conf/master.key" in app.orchestrate("diff").stdout
    assert "conf/master.key" in app.orchestrate("status").stdout
    assert "conf/master.key" in land(app)
    assert files(app) == {"conf/app.ini"}
    assert app.orchestrate("clean", "--json").json[0]["keptFiles"] == ["conf/master.key"]


def test_a_commit_made_after_the_result_is_sifted_even_without_its_worktree(app):
    app.complete(worker("a"), setup=FILL_IN)
    write(app.worktree("a") / "rest", "x\n")
    app.run("sh", "-c", 'git add -A && git commit -m Late && rm -r "$PWD"', cwd=app.worktree("a"))
    land(app)
    assert files(app) == {"rest", "config/app.ini"}


def test_a_folder_of_dependencies_stays_out_when_the_ignore_rules_go(app):
    many = (
        "mkdir -p build/node_modules; for n in $(seq 250); do seq $n 300 | tee build/$n > build/node_modules/$n; done"
    )
    app.complete(worker("a", "echo > .gitignore; cp build/7 copy; echo own > build/own"), setup=many)
    land(app)
    assert files(app) == {"build/own", "config/app.ini"}


def test_what_a_checkout_hook_leaves_is_context(app):
    write(app.repo / ".git/hooks/post-checkout", f"#!/bin/sh\necho $KEY > local.key; {FILL_IN}\n", 0o755)
    app.complete(worker("a", "grep $KEY local.key && echo x > rest"))
    land(app)
    assert files(app) == {"rest", "config/app.ini"}


EDITS = {
    "another line": (replace("red", "blue"), "config/app.ini"),
    "the next line": (replace("info", "blue"), "config/app.ini"),
    "committed": (f"{replace('red', 'blue')}; git commit -am Edit", "config/app.ini"),
    "after a checkout": (f"git checkout .; {replace('info', 'blue')}", "config/app.ini"),
    "renamed": (f"{replace('red', 'blue')}; git mv config conf", "conf/app.ini"),
}


@pytest.mark.parametrize(("script", "path"), EDITS.values(), ids=EDITS)
def test_only_the_workers_line_of_a_file_lands(app, script, path):
    app.complete(worker("a", script), setup=FILL_IN, verify="true")
    land(app, "--verify", "")
    assert app.git("show", f"main:{path}") + "\n" == SETTINGS.replace("red" if "red" in script else "info", "blue")


def test_an_edit_of_the_line_itself_is_held_back_and_named(app):
    app.complete(worker("a", f"{replace('token', 'api_token')}; echo x > rest"), setup=FILL_IN, verify="true")
    assert "config/app.ini, as the edit overlaps" in land(app)
    assert (files(app), (app.repo / "config/app.ini").read_text()) == ({"rest", "config/app.ini"}, SETTINGS)
    [saved] = app.orchestrate("clean", "--json").json
    assert f"api_token = {KEY}" in Path(saved["folder"], "kept/config/app.ini").read_text()


@pytest.mark.parametrize(("mine", "theirs"), [(("CHANGEME", KEY), "info"), (("name = app", "name = draft"), "red")])
def test_the_users_own_lines_stay_uncommitted_through_a_merge_and_its_undo(app, mine, theirs):
    own = write(app.repo / "config/app.ini", SETTINGS.replace(*mine))
    has_mine = f"grep '{mine[1]}' config/app.ini"
    app.complete(
        worker("a", replace(theirs, "blue")),
        worker("b", f"{has_mine} && grep blue config/app.ini", dependsOn=["a"]),
        seedPaths=["config/app.ini"],
        verify=has_mine if KEY in mine else None,
    )
    undo = app.orchestrate("merge", "--json").json["undo"]
    assert app.git("show", "main:config/app.ini") + "\n" == SETTINGS.replace(theirs, "blue")
    assert own.read_text() == SETTINGS.replace(*mine).replace(theirs, "blue")

    write(own, (merged := own.read_text()) + "later\n")
    app.run("sh", "-c", undo, code=1)
    assert own.read_text() == merged + "later\n"
    write(own, merged)
    app.run("sh", "-c", undo)
    assert (own.read_text(), app.git("show", "main:config/app.ini") + "\n") == (SETTINGS.replace(*mine), SETTINGS)


def test_two_workers_land_in_turn_under_the_users_own_line(app):
    own = write(app.repo / "config/app.ini", mine := SETTINGS.replace("CHANGEME", KEY))
    app.complete(worker("a", replace("app", "shop")), worker("b", replace("red", "blue")), seedChanges=True)
    for slug in "ab":
        land(app, slug)
    assert own.read_text() == mine.replace("app", "shop").replace("red", "blue")


def test_a_local_password_is_not_replaced_by_the_workers_line(app):
    own = write(app.repo / "config/app.ini", SETTINGS.replace("CHANGEME", KEY))
    app.complete(worker("a", "grep -v token config/app.ini > rest; mv rest config/app.ini"), seedChanges=True)
    assert "in the way" in app.orchestrate("merge", code=1).stderr
    assert KEY in own.read_text()


def test_an_untracked_seed_with_a_credential_is_no_draft(app):
    write(app.repo / "service.json", f'{{\n"client_secret": "{KEY}"\n}}\n')
    write(app.repo / "guarded", "only mine to read\n", 0o600)
    write(app.repo / "login.py", "token = request.headers.token\npassword = read_password_from(form)\n")
    app.complete(worker("a", "echo | tee -a service.json guarded login.py"), seedChanges=True)
    assert "guarded, service.json" in land(app)
    assert files(app) == {"login.py", "config/app.ini"}


def test_text_that_is_no_secret_lands(app):
    app.commit({".env.example": "DEBUG=true\nAPI_TOKEN=changeme123\n"})
    setup = "cp .env.example .env; mkdir build; echo 'class GetOrdersV2ResponseMessage' > build/api.py"
    script = "cp .env.example sample; echo MORE=1 >> .env.example; echo 'import GetOrdersV2ResponseMessage' > use.py"
    app.complete(worker("a", f"{script}; echo 'Set API_TOKEN=changeme123.' >> README.md"), setup=setup)
    assert "Not part" not in land(app)
    assert app.changed("main", "main~") == [".env.example", "README.md", "sample", "use.py"]


def test_new_work_of_a_predecessor_leaves_a_workers_context_in_place(app):
    first = worker("a", f"test -e ran && {replace('red', 'blue')}; touch ran")
    app.complete(first, worker("b", "grep $KEY config/app.ini", dependsOn=["a"]), setup=FILL_IN)
    for slug in "ab":
        app.orchestrate("retry", slug)
        app.orchestrate("wait")
    assert "blue" in (app.worktree("b") / "config/app.ini").read_text()
    land(app)


def test_what_we_write_is_no_more_readable_than_its_source(box):
    def is_readable(path):
        folders = (folder for folder in path.parents if folder.is_relative_to(box.repo.parent))
        return path.stat().st_mode & stat.S_IROTH and all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)

    write(box.repo / "deploy.key", f"{KEY}\n", 0o600)
    write(box.repo / "vault/key", f"{KEY}\n").parent.chmod(0o700)
    box.orchestrate("review", "--launcher-command", "echo 'Verdict: SHIP' > {handoff_file}")
    holders = [path for path in box.repo.parent.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    diffs = [path for path in holders if path.name == "changes.diff"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in diffs} == {0o600}
    assert list(filter(is_readable, holders)) == []


def test_a_worktree_is_no_more_readable_than_the_checkout(box):
    box.repo.chmod(0o700)
    box.complete(worker("a"))
    assert stat.S_IMODE(box.worktree("a").stat().st_mode) == 0o700


def test_seeds_are_context_even_if_seeding_was_cut_short(box):
    write(box.repo / "README.md", "readme\nAPI_TOKEN=sk0123456789abcdef\n")
    gone = write(box.repo / "ignored/settings", "x\n")
    box.plan(worker("a", requiresApproval=True), seedPaths=["README.md", "ignored"])
    box.launch()
    shutil.rmtree(gone.parent)
    box.orchestrate("approve", "a")
    assert "is gone" in box.reach("a", "failed")["runtime"]["reason"]
    write(box.worktree("a") / "by-hand", "x\n")
    write(box.worktree("a") / "README.md", "API_TOKEN=sk0123456789abcdef\nby hand\n")
    [saved] = box.orchestrate("clean", "--json").json
    assert "sk0123" not in box.git("log", "-p", "--all")
    assert "by-hand" in box.history() and saved["keptFiles"] == ["README.md"]


def test_a_dependent_does_not_bring_back_a_secret_from_its_predecessors_commits(box):
    first = worker("a", "git commit -qam All; touch a", setup="echo API_TOKEN=sk0123456789abcdef >> README.md")
    box.complete(first, worker("b", "git show HEAD~:README.md > copy; touch b", dependsOn=["a"]))
    box.orchestrate("merge")
    assert (box.repo / "b").exists() and "sk0123" not in box.git("log", "-p", "main")

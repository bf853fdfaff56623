import random
import shutil
from pathlib import Path

import pytest
from support import COMMANDS, alive, contents, until, worker, write

SAVED = "refs/orchestrate/saved"
WORK = "echo one > committed; git add committed; git commit -m Mine; echo two > left; echo edit >> README.md"


def kept(box, slug):
    """All the text that was kept of a worker as files."""
    folders = (box.repo / ".git" / "orchestrate" / "saved" / "job").glob(f"*/{slug}")
    return b"".join(path.read_bytes() for f in folders for path in f.rglob("*") if path.is_file()).decode()


def restored(box, slug):
    (entry,) = box.orchestrate("restore", slug, "--json").json
    assert box.git("branch", "--show-current", cwd=entry["worktree"]) == entry["branch"]
    return Path(entry["worktree"])


def test_clean_saves_then_removes_and_restore_brings_it_back(box):
    write(box.repo / "draft.md", "draft\n")
    write(box.repo / ".env", "KEY=1\n")
    write(box.repo / "ignored" / "config", "config\n")
    command = f"""
        {WORK}; rm src/app.txt; echo edit >> draft.md; echo CHANGED=env >> .env; echo tuned >> ignored/config
        echo x > build.log; echo my handoff > {{handoff_file}}; echo my output; false
    """
    box.plan(worker("a", command), seedPaths=["draft.md", ".env", "ignored"])
    box.launch("--wait", code=1)
    work = contents(box.worktree("a"), skip=(".git", ".env", "ignored"))

    output = box.orchestrate("clean").output
    assert "orchestrate restore" in output
    assert "build.log" in output
    assert not box.worktree("a").exists()
    assert (box.branches(), box.sessions()) == (["main"], [])
    assert len(box.git("worktree", "list").splitlines()) == 1
    assert box.orchestrate("list", "--json").json == []
    until(lambda: not box.processes(), box.processes)
    for text in ("my handoff", "my output", "CHANGED=env", "tuned"):
        assert text in kept(box, "a")

    box.git("reflog", "expire", "--expire=now", "--all")
    box.git("gc", "-q", "--prune=now")
    (entry,) = box.orchestrate("restore", "--json").json
    assert (entry["session"], entry["worker"], [entry["ref"]]) == ("job", "a", box.refs(SAVED))
    assert entry["savedAt"]
    assert Path(entry["folder"]).is_dir()
    tree = restored(box, "a")
    found = contents(tree, skip=(".git", ".env", "ignored"))
    assert {k: v for k, v in found.items() if v} == {k: v for k, v in work.items() if v}
    assert "Mine" in box.git("log", "--format=%s", cwd=tree)


@pytest.mark.parametrize(("count", "packs"), [(2, 0), (60, 1)])
def test_the_work_of_all_workers_is_saved_together(box, count, packs):
    command = f"for n in $(seq {count}); do echo {{worker_slug}} $n > file$n; done; false"
    box.plan(worker("a", command), worker("b", command), worker("idle", "false"))
    box.launch("--wait", code=1)
    box.git("config", "pack.packSizeLimit", "1m")
    (box.worktree("a") / "large").write_bytes(large := random.Random(0).randbytes(3_000_000))
    box.orchestrate("clean")
    assert len(list(box.repo.glob(".git/objects/pack/*.pack"))) == packs
    assert len(box.refs(SAVED)) == 2
    box.git("fsck", "--strict")
    trees = {name: restored(box, name) for name in ("a", "b")}
    for name, tree in trees.items():
        assert (tree / f"file{count}").read_text() == f"{name} {count}\n"
    assert (trees["a"] / "large").read_bytes() == large


def test_clean_refuses_running_workers_unless_forced(box):
    box.plan(worker("done"), worker("busy", f"{WORK}; detach stray; trap 'echo x > last' TERM; hold gate"))
    box.launch()
    pids = [box.held("gate"), int(box.notes("stray")[0])]
    box.reach("done", "completed")
    assert "busy" in box.orchestrate("clean", code=1).stderr
    assert box.worktree("done").exists()

    box.orchestrate("clean", "done")
    assert not box.worktree("done").exists()
    assert box.states()["busy"] == "running"
    box.orchestrate("clean", "--force")
    assert not any(map(alive, pids))
    assert box.branches() == ["main"]
    assert {"committed", "left", "last"} <= box.history()


def test_a_cleaned_worker_stays_away_until_the_next_launch(box):
    box.plan(worker("a", "note ran"), worker("b", "hold gate"))
    box.launch()
    box.reach("a", "completed")
    box.orchestrate("clean", "a")
    box.release("gate")
    box.orchestrate("wait")
    assert len(box.notes("ran")) == 1
    box.orchestrate("clean")
    box.launch("--wait")
    assert len(box.notes("ran")) == 2


def test_work_in_odd_places_is_saved(box):
    commit = "echo x > {0}; git add {0}; git commit -m Mine"
    box.plan(
        worker(
            "detached",
            f"{commit.format('on-branch')}; git checkout --detach main; {commit.format('off')}; false",
        ),
        worker("hidden", "git update-index --assume-unchanged src/app.txt; echo hidden > src/app.txt; false"),
        worker("removed", f"{commit.format('removed')}; false"),
        worker("locked", 'echo x > locked; touch "$(git rev-parse --git-dir)/index.lock"; false'),
        worker("late"),
    )
    box.launch("--wait", code=1)
    shutil.rmtree(box.worktree("removed"))
    write(box.worktree("late") / "after-completion", "x")
    box.orchestrate("clean")
    assert {"on-branch", "off", "removed", "locked", "after-completion"} <= box.history()
    assert (restored(box, "hidden") / "src" / "app.txt").read_text() == "hidden\n"


def test_detached_commits_outlive_the_worktrees_folder(box):
    box.plan(worker("a", f"git checkout --detach; {WORK}; false"))
    box.launch("--wait", code=1)
    shutil.rmtree(box.worktree("a"))
    box.orchestrate("clean")
    assert "committed" in box.history()


def test_a_changed_seed_is_kept_once_it_is_ignored(box):
    write(box.repo / "settings", "seed\n")
    box.complete(worker("a", "echo tuned >> settings; echo settings >> .gitignore"), seedPaths=["settings"])
    box.orchestrate("clean")
    assert (restored(box, "a") / "settings").read_text() == "seed\ntuned\n"


def test_what_is_only_staged_is_saved(box):
    box.plan(worker("a", "echo x > staged; git add staged; rm staged; false"))
    box.launch("--wait", code=1)
    box.orchestrate("clean")
    assert "staged" in box.history() or (restored(box, "a") / "staged").exists()


def test_edits_in_a_worktree_whose_hook_failed_are_not_lost(box):
    hook = write(box.repo / ".git/hooks/post-checkout", "#!/bin/sh\nexit 1\n", 0o755)
    box.plan(worker("cleaned"), worker("resumed"))
    box.launch("--wait", code=1)
    hook.unlink()
    for slug in ("cleaned", "resumed"):
        write(box.worktree(slug) / f"{slug}.txt", "by hand")
    box.orchestrate("clean", "cleaned")
    box.launch()
    box.orchestrate("wait", "resumed")
    assert {"cleaned.txt", "resumed.txt"} <= box.history()


def test_a_clean_that_was_cut_short_restores_in_full(box):
    box.plan(worker("a", f"{WORK}; false"))
    box.launch("--wait", code=1)
    lock = write(box.repo / ".git/packed-refs.lock", "")
    box.orchestrate("clean", code=1)
    lock.unlink(missing_ok=True)
    box.orchestrate("clean")
    assert box.branches() == ["main"]
    assert (restored(box, "a") / "left").exists()


def test_replace_existing_saves_and_starts_afresh(box):
    command = f'test ! -e left && {WORK}; echo "$ROUND" | tee round {{handoff_file}}; hold gate'
    box.plan(worker("a", command), worker("dropped", "echo x > dropped"), replaceExisting=True)
    box.launch(env={"ROUND": "first"})
    first = box.held("gate")
    box.launch("--resume")
    shown = box.dry_run().json
    replaced = [value for key, value in shown.items() if key not in ("workers", "commands")]
    assert "orchestrator-job-dropped" in str(replaced)
    assert alive(first)
    assert box.refs(SAVED) == []

    base = box.commit({"newer.txt": "newer"})
    box.plan(worker("a", command), replaceExisting=True)
    assert "orchestrate restore" in box.launch(env={"ROUND": "second"}).output
    box.held("gate", 2)
    assert not alive(first)
    assert box.git("rev-parse", "orchestrator-job-a^") == base
    assert box.states() == {"a": "running"}
    assert not box.worktree("dropped").exists()
    assert "first" in kept(box, "a")

    box.orchestrate("clean", "--force")
    assert len(box.refs(SAVED)) == 3
    assert (restored(box, "a") / "round").read_text() == "second\n"


def test_replacing_from_inside_a_workers_worktree(box):
    box.complete(worker("a", WORK), replaceExisting=True)
    assert box.launch("--wait", cwd=box.worktree("a"), code=None).returncode in (0, 1, 2)
    # It may refuse or go through, but not stop halfway.
    assert box.states() == {"a": "completed"}
    assert (box.worktree("a") / "left").exists()


@pytest.mark.parametrize("failing", ["*update-ref?-d*", "*ls-tree*.env"])
def test_a_relaunch_that_fails_leaves_no_copy_of_the_old_seeds(box, failing):
    write(box.repo / ".env", "secret")
    box.complete(worker("a"), seedPaths=[".env"], replaceExisting=True)
    box.tool("git", f'case "$*" in {failing}) exit 2;; *) exec {shutil.which("git")} "$@";; esac')
    box.launch(code=1)
    assert not box.worktree("a").exists()
    assert not list(box.repo.glob(".git/orchestrate/spares/**/.env"))


def test_a_bad_plan_replaces_nothing(box):
    box.plan(worker("a", "hold gate"))
    box.launch()
    box.plan(worker("a", seedPaths=["absent"]), replaceExisting=True)
    box.launch(code=2)
    box.git("branch", "orchestrator-job-b")
    box.plan(worker("a"), worker("b"), replaceExisting=True)
    box.launch(code=1)
    assert box.states() == {"a": "running"}


@pytest.mark.parametrize("obstacle", ["refs/orchestrate/saved", "orchestrate/saved"])
def test_if_saving_fails_nothing_is_removed(box, obstacle):
    box.complete(worker("a", WORK), worker("b"), replaceExisting=True)
    write(box.repo / ".git" / obstacle, box.git("rev-parse", "HEAD") + "\n")
    box.orchestrate("clean", "--force", code=1)
    box.launch(code=1)
    assert (box.worktree("a") / "left").exists()
    assert box.worktree("b").exists()
    assert box.states() == {"a": "completed", "b": "completed"}
    assert len(box.branches()) == 3


INNER_WORK = {
    "edit": ("lib", "echo edit >> lib/README.md"),
    "untracked": ("lib", "echo new > lib/new"),
    "commit": ("lib", "cd lib; echo edit >> README.md; git commit -am Inner"),
    "side branch": (
        "lib",
        "cd lib; git switch -c side; echo x >> README.md; git commit -am X; git checkout HEAD^",
    ),
    "nested": ("inner", "git init inner; cd inner; echo x > x; git add x; git commit -m Inner"),
    "deinitialised": (
        "lib",
        "echo x >> lib/README.md; git -C lib commit -am X; git commit -am Bump; git submodule deinit -f lib",
    ),
    "nested, in a tracked folder": ("src", "cd src; git init; git add app.txt; git commit -m Inner"),
    "nested, no commit": ("inner", "git init inner; echo x > inner/x"),
    "nested, ignored": (
        "inner",
        "git init ignored/inner; cd ignored/inner; echo x > x; git add x; git commit -m X",
    ),
}


@pytest.mark.parametrize(("name", "command"), INNER_WORK.values(), ids=INNER_WORK)
def test_work_inside_another_repository_blocks_removal(box, name, command):
    box.add_submodule("lib")
    box.plan(worker("a", command), worker("b"))
    box.launch("--wait", code=None)
    before = contents(box.worktree("a"))
    assert name in box.orchestrate("clean", "--force", code=1).stderr.replace(str(box.root), "")
    assert contents(box.worktree("a")) == before
    assert box.worktree("b").exists()


def test_a_submodules_commits_outlive_the_worktrees_folder(box):
    box.add_submodule("lib")
    box.complete(worker("a", "echo x >> lib/README.md; git -C lib commit -am Inner"))
    objects = box.git("rev-parse", "--path-format=absolute", "--git-path", "objects", cwd=box.worktree("a") / "lib")
    shutil.rmtree(box.worktree("a"))
    assert "lib" in box.orchestrate("clean", code=1).stderr.replace(str(box.root), "")
    assert Path(objects).is_dir()


@pytest.mark.parametrize("kind", ["folder", "branch", "worktree", "session"])
def test_what_we_did_not_create_is_refused_by_name(box, kind):
    name = {"branch": "orchestrator-job-b", "session": "job"}.get(kind, str(box.worktree("b")))
    if kind == "folder":
        write(box.worktree("b") / "precious", "x")
    elif kind == "branch":
        box.git("branch", name)
    elif kind == "worktree":
        box.git("worktree", "add", "-qb", "orchestrator-job-b", name)
    else:
        box.tmux("new-session", "-d", "-s", name, "sleep 600")

    def look():
        return contents(box.repo.parent, skip=["repo"]), box.refs(), box.panes("#D #{pane_pid} #{pane_dead}")

    before = look()
    box.plan(worker("a"), worker("b"), replaceExisting=True)
    assert name in box.dry_run(code=1).stderr
    assert name in box.launch(code=1).stderr
    box.orchestrate("clean", "--force", "-s", box.plan_file, code=None)
    assert look() == before
    assert not (box.repo / ".orchestration").exists()


@pytest.mark.parametrize("kind", ["folder", "worktree"])
def test_a_folder_that_took_the_place_of_a_worktree_is_not_ours(box, kind):
    box.complete(worker("a"))
    box.git("worktree", "remove", box.worktree("a"))
    if kind == "worktree":
        box.git("worktree", "add", "-qb", "mine", box.worktree("a"))
    precious = write(box.worktree("a") / "precious", "x")
    assert str(box.worktree("a")) in box.orchestrate("clean", "--force", code=None).output
    assert precious.exists()


def test_a_branch_that_the_user_has_checked_out_is_kept(box):
    box.complete(worker("a", "echo x > out"))
    box.git("worktree", "remove", box.worktree("a"))
    box.git("checkout", "-q", "orchestrator-job-a")
    box.orchestrate("clean", code=None)
    assert "orchestrator-job-a" in box.branches()


def test_the_users_own_absent_worktree_is_not_pruned(box):
    box.git("worktree", "add", "-q", box.root / "on-a-drive")
    (box.root / "on-a-drive").rename(box.root / "unplugged")
    box.complete(worker("a"))
    box.orchestrate("clean")
    (box.root / "unplugged").rename(box.root / "on-a-drive")
    assert box.git("branch", "--show-current", cwd=box.root / "on-a-drive") == "on-a-drive"


def test_sessions_whose_names_collide_do_not_take_over_each_other(box):
    box.plan(worker("b-c", "echo x > out; hold gate"), sessionName="a")
    box.launch()
    box.held("gate")
    box.plan(worker("c"), sessionName="a-b", replaceExisting=True)
    assert "a-b-c" in box.launch(code=1).stderr

    other = box.make_repo(box.root / "other" / "repo")
    box.plan(worker("b-c"), sessionName="a", replaceExisting=True)
    box.launch(cwd=other, code=1)
    assert box.snapshot("a", cwd=other)["session"]["state"] == "missing"
    assert box.states("a") == {"b-c": "running"}
    assert (box.worktree("b-c", "a") / "out").exists()


def test_clean_from_inside_the_sessions_own_shell(box):
    box.complete(worker("a", WORK))
    box.tmux("send-keys", "-t", box.panes()[0], f"{COMMANDS}/orchestrate clean", "Enter")
    until(lambda: box.orchestrate("list", "--json").json == [], "the session to be cleaned")
    assert box.branches() == ["main"]
    assert "left" in box.history()


VANDALISM = """
    chmod 600 README.md; chmod 700 docs; echo x >> src/app.txt; rm src/gone.txt; mkdir -p empty/too ignored
    echo x > ignored/x; echo x > new; ln -sfn README.md link; mv left swap; mv right left; mv swap right
    touch -r kept/same.txt stamp; echo SAME > kept/same.txt; touch -r stamp kept/same.txt
    git update-index --assume-unchanged kept/same.txt; git add new; git commit -m Mine; git bisect start; git status
"""


@pytest.mark.parametrize("change", ["nothing", "commit", "attributes", "config"])
def test_a_replaced_worktree_ends_up_as_a_new_one_would(box, change):
    (box.repo / "link").symlink_to("src")
    box.git("add", "link")
    names = ("docs/a", "src/gone.txt", "kept/same.txt", "kept/dropped", "left/f", "right/f", "a/untouched")
    # Enough files that the first is written a tick of the clock before the last.
    box.commit({name: f"{name[:4]}\n" for name in (*names, *(f"many/{number}" for number in range(1000)))})
    box.complete(worker("a", VANDALISM), replaceExisting=True)
    written_at = (box.worktree("a") / "a/untouched").stat().st_ctime_ns
    if change == "commit":
        box.git("rm", "-q", "kept/dropped")
        box.commit({"many/1": "changed\n"})
    elif change == "attributes":
        box.commit({".gitattributes": "* eol=crlf\n"})
    elif change == "config":
        box.git("config", "core.autocrlf", "true")

    box.complete(worker("a"), replaceExisting=True)
    plain = box.root / "plain"
    box.git("worktree", "add", "-q", plain)

    def state(folder):
        modes = {name: (folder / name).lstat().st_mode for name in contents(folder, skip=[".git"])}
        shown = [box.git(*command, cwd=folder) for command in (["status", "-s"], ["ls-files", "-vs"], ["diff-files"])]
        return contents(folder, skip=[".git"]), modes, shown

    assert state(box.worktree("a")) == state(plain)
    assert "bisect" not in box.git("status", cwd=box.worktree("a"))
    reused = (box.worktree("a") / "a/untouched").stat().st_ctime_ns == written_at
    assert reused == (change in ("nothing", "commit"))
    assert not list(box.repo.glob(".git/orchestrate/spares/*"))

"""Removing a worktree destroys nothing that cannot be made again."""

import shutil
from pathlib import Path

import pytest
from programs import provide, provide_reftable
from support import until, worker, write


def save(box, slug="a"):
    """Clean the session, let git forget all that it may, and return what was saved of a worker."""
    saved = {entry["worker"]: entry for entry in box.orchestrate("clean", "--force", "--json").json}
    collect_garbage(box)
    return saved[slug]


def collect_garbage(box):
    box.git("reflog", "expire", "--expire=now", "--all")
    box.git("gc", "-q", "--prune=now")


def restored(box, slug="a"):
    return Path(box.orchestrate("restore", slug, "--json").json[0]["worktree"])


def in_saved_commits(box):
    return box.git("log", "-p", "-m", "--glob=refs/orchestrate/saved")


def test_ignored_output_is_named_and_kept(box):
    box.commit({".gitignore": "lib/\nresults/\n"})
    box.complete(worker("a", "mkdir src/lib results; echo u > src/lib/u.js; echo r > results/r.csv; echo x > main.js"))
    made = ["results/r.csv", "src/lib/u.js"]
    inodes = [(box.worktree("a") / path).stat().st_ino for path in made]
    for verb in (["diff"], ["diff", "--json"], ["merge", "--dry-run"], ["merge"]):
        assert ", ".join(made) in box.orchestrate(*verb).stdout
    saved = save(box)
    assert saved["keptFiles"] == made
    assert [Path(saved["folder"], "kept", path).stat().st_ino for path in made] == inodes
    tree = restored(box)
    assert [(tree / path).read_text() for path in (*made, "main.js")] == ["r\n", "u\n", "x\n"]


def test_what_can_be_made_again_is_neither_named_nor_kept(box):
    box.commit({".gitignore": "out/\nnode_modules/\n__pycache__/\ntarget/\nseeded/\n"})
    write(box.repo / "seeded/data", "data\n")
    caches = "mkdir -p node_modules/x src/__pycache__ target; touch node_modules/x/i.js src/__pycache__/a.pyc"
    box.complete(
        worker("a", f"{caches} target/CACHEDIR.TAG; echo mine | tee out/edited out/extended out/moved > out/own"),
        seedPaths=["seeded"],
        setup="mkdir -p out; echo setup | tee out/edited > out/built",
        verify="echo verify | tee out/coverage >> out/extended; mv out/moved out/renamed",
    )
    said = box.orchestrate("diff").stdout
    assert ("out/own" in said, "out/built" in said, "out/coverage" in said) == (True, False, False)
    assert not any(name in said for name in ("node_modules", "pycache", "target", "seeded"))
    assert save(box)["keptFiles"] == ["out/edited", "out/extended", "out/own", "out/renamed"]


def test_files_written_after_setup_was_cut_off_are_not_taken_for_its_own(box):
    box.plan(worker("a"), setup="hold gate")
    box.launch()
    box.held("gate")
    box.power_cut()
    write(box.worktree("a") / "notes.log", "by hand\n")
    box.release("gate")
    box.launch("--wait")
    assert save(box)["keptFiles"] == ["notes.log"]


def test_a_delegation_says_where_it_kept_ignored_output(box):
    command = ("delegate", "Measure it", "--launcher-command", "mkdir ignored; echo 42 > ignored/r.csv")
    result = box.orchestrate(*command, "--json").json
    assert (result["keptFiles"], result["branch"]) == (["ignored/r.csv"], None)
    assert Path(result["keptIn"], "ignored/r.csv").read_text() == "42\n"
    [line] = [line for line in box.orchestrate(*command).stdout.splitlines() if "ignored/r.csv" in line]
    assert Path(line.split("kept in ")[1].replace(": ", "/")).read_text() == "42\n"


def test_a_file_that_was_added_by_force_lands(box):
    box.complete(worker("a", "echo rows > fixture.log; git add -f fixture.log"), verify="test -e fixture.log")
    box.orchestrate("merge")
    assert box.git("show", "main:fixture.log") == "rows"


COMMIT = "echo precious > file; git add file; git commit -qm Mine"
RIVAL = "echo mine > README.md; git commit -qam Mine; echo precious >> src/app.txt"
PUT_ASIDE = {
    "rebase-autostash": f"{RIVAL}; git rebase --autostash rival",
    "merge-autostash": f"{RIVAL}; git merge --autostash rival",
    "reset": f"{COMMIT}; git reset --hard main; git reset",
    "amend": f"{COMMIT}; echo other > file; git commit -a --amend -m Other",
    "left-detached": f"git switch --detach; {COMMIT}; git switch -",
    "orphan": f"git switch --detach; {COMMIT}; git switch --orphan new",
    "own-ref": "git update-ref refs/worktree/x $(echo precious > file; git add file; git stash create); git rm -f file",
}


@pytest.mark.parametrize("storage", ["files", "reftable"])
@pytest.mark.parametrize("folder", ["there", "removed"])
def test_commits_that_only_the_worktree_knows_of_are_saved(box, storage, folder):
    if storage == "reftable":
        provide_reftable(box)
        box.repo = box.make_repo(box.root / "table/repo", "--ref-format=reftable")
    box.git("switch", "-qc", "rival")
    box.commit({"README.md": "rival\n"})
    box.git("switch", "-q", "main")
    scripts = PUT_ASIDE | {"detached": f"git switch --detach; {COMMIT}"}
    box.plan(*(worker(name, f"{script}; false".replace("precious", f"of-{name}.")) for name, script in scripts.items()))
    box.launch("--wait", code=1)
    for name in scripts if folder == "removed" else ():
        shutil.rmtree(box.worktree(name))
    [ref] = [ref for ref in save(box, "rebase-autostash")["otherRefs"] if ref.endswith(".autostash")]
    saved = in_saved_commits(box)
    assert [name for name in scripts if f"of-{name}." not in saved] == []
    assert f"git stash apply {ref}" in box.orchestrate("restore", "rebase-autostash").stderr


def test_a_worker_with_edits_put_aside_has_not_completed(box):
    stop = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -i --autostash HEAD"
    box.plan(worker("a", f"echo precious >> README.md; {stop}"))
    assert "put edits aside" in box.launch("--wait", code=1).stdout


@pytest.mark.parametrize("then", ["clean", "retry"])
def test_what_git_holds_of_a_removed_folder_is_saved(box, then):
    left = f"git switch --detach; {COMMIT}; git switch -; echo staged > new; git add new"
    box.plan(worker("a", f'test -e "$HOME/ran" || {{ touch "$HOME/ran"; {left}; false; }}'))
    box.launch("--wait", code=1)
    shutil.rmtree(box.worktree("a"))
    if then == "retry":
        box.orchestrate("retry", "a")
        box.orchestrate("wait")
    save(box)
    assert "precious" in in_saved_commits(box)
    assert (restored(box) / "new").read_text() == "staged\n"


def test_versions_that_a_squash_leaves_out_are_saved(box):
    box.complete(
        worker("a", f"{COMMIT}; echo final > file"), worker("b", "echo b > b; git add b; git commit -m B; touch c")
    )
    box.orchestrate("merge", "--squash")
    save(box)
    assert [ref.rpartition("/")[2] for ref in box.refs("refs/orchestrate")] == ["a.unsquashed"]
    assert "precious" in in_saved_commits(box)


def test_what_a_submodule_holds_outside_its_commits_is_kept(box):
    box.add_submodule("lib")
    undone = f"cd lib; {COMMIT}; note commit $(git rev-parse HEAD); git reset --hard HEAD~; echo result > run.log"
    box.complete(worker("a", undone))
    saved = save(box)
    assert saved["keptFiles"] == ["lib/run.log"]
    module = Path(saved["folder"], "git/modules/lib")
    assert box.git("--git-dir", module, "--work-tree", module, "show", f"{box.notes('commit')[0]}:file") == "precious"


def test_work_on_a_submodules_own_commit_can_be_built_on_and_restored(box):
    box.add_submodule("lib")
    box.complete(worker("a", f"cd lib; {COMMIT}"), worker("b", "cp lib/file copy", dependsOn=["a"]))
    for slug in "ab":
        (box.worktree(slug) / "lib").rename(box.root / f"safe-{slug}")
        shutil.rmtree(box.repo / f".git/worktrees/repo-job-{slug}/modules")
        (box.worktree(slug) / "lib").mkdir()
    save(box)
    assert (restored(box, "b") / "copy").read_text() == "precious\n"


def test_what_a_filter_strips_is_kept(box):
    box.git("config", "filter.strip.clean", "sed /^output/d")
    box.commit({".gitattributes": "*.nb filter=strip\n", "run.nb": "code\n", "same.nb": "code\n"})
    box.complete(worker("a", "echo output 42 >> run.nb; touch same.nb"))
    assert save(box)["keptFiles"] == ["run.nb"]
    assert (restored(box) / "run.nb").read_text() == "code\noutput 42\n"


def test_saved_lfs_files_outlive_a_prune(box):
    provide(box, "git-lfs")
    box.git("lfs", "install")
    box.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00:00Z")
    box.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    box.complete(worker("a", "echo weights > model.bin"))
    assert "oid sha256:" in box.git("cat-file", "blob", "orchestrator-job-a:model.bin")
    save(box)
    box.git("lfs", "prune")
    assert not any(path.is_file() for path in box.repo.glob(".git/lfs/objects/**/*"))
    assert (restored(box) / "model.bin").read_text() == "weights\n"


def test_gc_takes_nothing_that_a_session_needs(box):
    box.commit({"dropped": "dropped\n"})
    write(box.repo / "README.md", "stashed once\n")
    box.git("stash")
    box.git("stash", "pop")
    queued = worker("b", "echo b > b", dependsOn=["a"])
    box.plan(worker("a", "echo a > a; hold gate"), queued, worker("c", requiresApproval=True), seedPaths=["README.md"])
    box.launch()
    box.held("gate")
    collect_garbage(box)
    box.orchestrate("diff")
    box.release("gate")
    box.orchestrate("wait", "a", "b")
    box.git("reset", "--hard", "HEAD~")
    box.orchestrate("clean", "a", "b")
    for ref in box.refs("refs/orchestrate/saved"):
        box.git("update-ref", "-d", ref)
    collect_garbage(box)
    box.orchestrate("approve", "c")
    box.orchestrate("wait", "c")
    assert box.orchestrate("diff", "b", "--json").json[0]["files"][0]["path"] == "b"
    box.orchestrate("clean")
    assert box.refs("refs/orchestrate/sessions") == []


@pytest.mark.parametrize("sweep", [("clean", "-fdxq"), ("stash", "--all", "-q")])
def test_briefs_and_handoffs_outlive_a_sweep_of_the_checkout(box, sweep):
    box.plan(
        worker("done", "echo Said early. > {handoff_file}"),
        worker("busy", "hold gate; grep Objective {task_file} && echo Said late. > {handoff_file}"),
        worker("last", "grep 'Said early' {task_file} && grep 'Said late' {task_file}", dependsOn=["done", "busy"]),
    )
    box.launch()
    box.orchestrate("wait", "done")
    box.held("gate")
    box.git(*sweep)
    assert (box.coordination("done") / "handoff.md").read_text() == "Said early.\n"
    assert box.git("status", "--porcelain") == ""
    box.release("gate")
    box.orchestrate("wait")
    assert box.orchestrate("list", "--json", cwd=box.coordination("done")).json[0]["id"] == "job"
    box.orchestrate("clean")
    assert "orchestrat" not in (box.repo / ".git/info/exclude").read_text()


def test_a_handoff_outlives_its_folder(box):
    last = worker("b", "grep Said {task_file}", dependsOn=["a"], requiresApproval=True)
    box.plan(worker("a", "echo Said. > {handoff_file}"), last)
    box.launch("--wait", code=3)
    box.git("clean", "-ffdxq")
    assert box.workers()["a"]["outputs"]["summary"] == ["Said."]
    box.orchestrate("approve", "b")
    box.orchestrate("wait")
    assert Path(save(box)["folder"], "handoff.md").read_text() == "Said.\n"


def test_a_renamed_repository_can_be_moved_back(box):
    box.plan(worker("first"), worker("a", "echo x > out; hold gate", dependsOn=["first"]))
    box.launch()
    box.held("gate")
    until(lambda: any("a:running" in name and "first:completed" in name for name in box.panes("#W")))
    [supervisor] = [row.split()[0] for row in box.panes("#D #W") if row.endswith("supervisor")]
    moved = box.repo.rename(box.repo.with_name("renamed"))

    def shown():
        return box.tmux("capture-pane", "-pJ", "-S", "-", "-t", supervisor, cwd=moved)

    until(lambda: box.repo.exists() or "warning" in shown(), "the supervisor to notice")
    assert not box.repo.exists()
    moved.rename(box.repo)
    box.release("gate")
    box.orchestrate("wait")
    assert box.changed("orchestrator-job-a") == ["out"]


def test_an_autostash_that_git_has_pruned_does_not_keep_the_rest_from_being_saved(box):
    stop = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -i --autostash HEAD"
    box.plan(worker("a", f"echo aside >> README.md; {stop}; echo later > later.txt"))
    box.launch("--wait", code=1)
    box.git("gc", "-q", "--prune=now")
    box.orchestrate("clean")
    assert "later.txt" in box.history()

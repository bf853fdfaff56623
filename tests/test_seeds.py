import os
import stat

import pytest
from support import contents, worker, write

COMMIT_ALL = "echo x > out; git add -A && git commit -m All"


def test_files_folders_and_globs_arrive_with_modes_and_links(box):
    box.commit({"docs/tracked.md": "tracked"})
    for name in ("docs/deep/new.md", "ignored/deep/cache", "notes/a.md", "notes/sub/b.md", "app/[id].txt"):
        write(box.repo / name, name)
    write(box.repo / "README.md", "modified")
    modes = {"run.sh": 0o755, ".env": 0o600, "ignored/tool": 0o750, "docs/private": 0o600}
    for name, mode in modes.items():
        write(box.repo / name, b"\x00\xff\r\n", mode)
    (box.repo / "ignored" / "empty").mkdir()
    (box.repo / "docs" / "link").symlink_to("../README.md")
    (box.repo / "ignored" / "link").symlink_to("deep")
    (box.repo / "dangling").symlink_to("nowhere")
    expected = contents(box.repo, skip=[".git"])
    write(box.repo / "notes" / "unseeded.txt", "x")

    seeds = ["docs/", "ignored", "notes/**/*.md", "./README.md", "run.sh", ".env", "dangling", "app/[id].txt"]
    box.complete(worker("a"), seedPaths=seeds)
    tree = box.worktree("a")
    assert contents(tree, skip=[".git"]) == expected
    assert {name: stat.S_IMODE((tree / name).stat().st_mode) for name in modes} == modes
    assert box.changed("orchestrator-job-a") == []
    assert {"README.md", "run.sh", "docs"} <= set(box.workers()["a"]["intent"]["seedPaths"])
    overlays = (box.coordination("a") / "task.md").read_text().split("## Seeded Local Overlays")[1]
    assert "run.sh" in overlays.split("## Objective")[0]


def test_each_worker_has_its_own_copy_and_its_own_seeds(box):
    for name in ("draft.md", "ignored/cache", "own.md"):
        write(box.repo / name, "seed\n")
    box.complete(
        worker("a", "echo edit | tee -a draft.md ignored/cache", seedPaths=["own.md"]),
        worker("b", "test ! -e own.md && echo mine > own.md && git add own.md"),
        seedPaths=["draft.md", "ignored"],
    )
    for tree in (box.repo, box.worktree("b")):
        assert (tree / "draft.md").read_text() == (tree / "ignored/cache").read_text() == "seed\n"
    assert box.changed("orchestrator-job-a") == ["draft.md"]
    assert box.changed("orchestrator-job-b") == ["own.md"]


def test_seeds_are_captured_once(box):
    write(box.repo / "draft.md", "at launch")
    write(box.repo / "README.md", "at launch")
    seeds = ["draft.md", "README.md"]
    box.complete(worker("a"), seedPaths=seeds)
    write(box.repo / "draft.md", "later")
    write(box.repo / "README.md", "later")
    box.git("gc", "-q", "--prune=now")
    box.complete(worker("a"), worker("late"), seedPaths=seeds)
    assert [(box.worktree("late") / name).read_text() for name in seeds] == ["at launch"] * 2
    assert box.changed("orchestrator-job-late") == []


def test_a_resume_does_not_need_the_original_seed(box):
    write(box.repo / "draft.md", "draft\n")
    box.plan(worker("a", "echo more >> draft.md; hold gate"), seedPaths=["draft.md"])
    box.launch()
    box.held("gate")
    box.power_cut()
    box.git("clean", "-fdxq")
    box.release("gate")
    box.launch("--wait")
    assert box.git("show", "orchestrator-job-a:draft.md") == "draft\nmore\nmore"


def test_unsafe_seeds_are_refused_by_name(box):
    write(box.root / "outside" / "file", "precious")
    write(box.repo / "ignored" / "real" / "file", "precious")
    (box.repo / "tracked-link").symlink_to(box.repo / "ignored" / "real")
    box.git("add", "tracked-link")
    box.git("commit", "-qm", "Add a link")
    (box.repo / "way-out").symlink_to(box.root / "outside")
    seeds = ["absent.md", "*.nothing", "../../outside/file", str(box.home / ".gitconfig"), ".git/config"]
    seeds += ["tracked-link/file", "way-out/file"]
    box.plan(worker("a"), seedPaths=seeds)
    before = contents(box.root)
    stderr = box.launch(code=2).stderr
    assert [seed for seed in seeds if seed not in stderr] == []
    assert contents(box.root) == before


def test_a_link_that_only_the_base_has_is_not_written_through(box):
    write(box.root / "outside" / "file", "precious")
    (box.repo / "config").symlink_to(box.root / "outside")
    box.git("add", "config")
    box.git("commit", "-qm", "Add a link")
    (box.repo / "config").unlink()
    write(box.repo / "config" / "file", "seed")
    box.plan(worker("a"), seedPaths=["config/file"])
    assert "config/file" in box.launch(code=2).stderr

    box.plan(worker("a"), seedPaths=["config"])
    box.launch("--wait", code=None)
    assert contents(box.root / "outside") == {"file": b"precious"}


def test_unchanged_seeds_are_not_work(box):
    untracked = ["draft.md", "notes/a b.md", "#odd [1]*!.md ", "ignored/cache", ".env"]
    for name in [*untracked, "README.md"]:
        write(box.repo / name, "seed\n")
    box.complete(
        worker("leaves", "echo x > out; touch draft.md README.md"),
        worker("commits", COMMIT_ALL),
        seedPaths=[*untracked, "README.md"],
    )
    assert box.changed("orchestrator-job-leaves") == box.changed("orchestrator-job-commits") == ["out"]
    assert not set(untracked) & set(box.git("log", "--branches", "--format=", "--name-only").splitlines())
    assert (box.worktree("commits") / "README.md").read_text() == "seed\n"
    assert "draft.md" in box.git("status", "--porcelain")


def test_changed_seeds_are_work(box):
    for name in ("draft.md", "README.md", "notes/same.md", "notes/gone.md", "run.sh", "src/app.txt"):
        write(box.repo / name, "seed\n")
    edit = "echo edit | tee -a draft.md README.md notes/new.md; chmod +x run.sh; rm notes/gone.md src/app.txt"
    box.complete(
        worker("leaves", edit),
        worker("commits", f"{edit}; git add draft.md && git commit -m Draft"),
        seedPaths=["draft.md", "README.md", "notes", "run.sh", "src"],
    )
    for branch in ("orchestrator-job-leaves", "orchestrator-job-commits"):
        assert box.changed(branch) == ["README.md", "draft.md", "notes/new.md", "run.sh", "src/app.txt"]
        assert box.git("show", f"{branch}:README.md") == "seed\nedit"


def test_an_edit_that_keeps_size_and_time_is_still_work(box):
    for name in ("draft.md", "README.md"):
        os.utime(write(box.repo / name, "aaaa\n"), (1e9, 1e9))
    edit = "for f in draft.md README.md; do echo bbbb > $f; touch -r {repo_root}/$f $f; done"
    box.complete(worker("a", edit), seedPaths=["draft.md", "README.md"])
    assert box.changed("orchestrator-job-a") == ["README.md", "draft.md"]


def test_ignored_and_env_files_enter_no_ref_and_no_object(box):
    box.commit({".env.example": "KEY=\n"})
    write(box.repo / ".env", "seeded secret\n")
    write(box.repo / "ignored" / "key", "seeded secret\n")
    edit = "for f in .env src/.env.local ignored/key new.log; do echo made secret > $f; done"
    edit += "; echo MORE= >> .env.example"
    box.plan(worker("good", edit), worker("bad", f"{edit}; false"), seedPaths=[".env", "ignored"])
    box.launch("--wait", code=1)
    assert box.changed("orchestrator-job-good") == [".env.example"]
    box.orchestrate("clean")
    assert not {".env", "src/.env.local", "ignored/key", "new.log"} & box.history()
    assert "secret" not in box.git("cat-file", "--batch-all-objects", "--batch")


def test_a_staged_env_file_stays_out_of_our_commits(box):
    stage = "echo secret > .env.local; echo x > out; git add -f .env.local out"
    box.plan(worker("good", stage), worker("bad", f"{stage}; false"))
    box.launch("--wait", code=1)
    box.orchestrate("clean")
    assert "out" in box.history()
    assert ".env.local" not in box.history()


def test_the_users_own_git_settings_still_hold_in_a_seeded_worker(box):
    write(box.home / ".config" / "git" / "ignore", "*.swp")
    write(box.repo / "draft.md", "draft")
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Caller"}
    box.plan(worker("a", f"touch x.swp; {COMMIT_ALL}"), seedPaths=["draft.md"])
    box.launch("--wait", env=env)
    assert box.changed("orchestrator-job-a") == ["out"]
    assert box.git("log", "--format=%an", "main..orchestrator-job-a") == "Caller"


def test_a_seed_stays_hidden_where_gitignore_lets_it_in(box):
    box.commit({".gitignore": "*.md\n!draft.md\n"})
    write(box.repo / "draft.md", "draft")
    box.complete(worker("a", COMMIT_ALL), seedPaths=["draft.md"])
    assert box.changed("orchestrator-job-a") == ["out"]


def test_unchanged_seeds_are_recognised_through_line_end_conversion(box):
    box.commit({".gitattributes": "* text=auto\n"})
    write(box.repo / "draft.md", "draft\r\n")
    write(box.repo / "README.md", "modified\r\n")
    box.complete(worker("a", COMMIT_ALL), seedPaths=["draft.md", "README.md"])
    assert (box.worktree("a") / "draft.md").read_bytes() == b"draft\r\n"
    assert box.changed("orchestrator-job-a") == ["out"]


def test_a_seed_that_the_user_has_since_committed_is_not_undone(box):
    drafts = {"draft.md": "draft\n", "README.md": "modified\n"}
    for name, text in drafts.items():
        write(box.repo / name, text)
    box.plan(worker("a", "hold gate; git checkout . && git merge main && echo x > out"), seedPaths=list(drafts))
    box.launch()
    box.commit(drafts)
    box.release("gate")
    box.orchestrate("wait")
    assert box.changed("orchestrator-job-a") == ["out"]


def test_seed_changes_takes_edits_and_deletions_but_not_other_checkouts(box):
    box.git("worktree", "add", "-q", "inner/tree")
    write(box.repo / "draft", "x")
    (box.repo / "README.md").unlink()
    box.complete(worker("a"), seedChanges=True)
    assert sorted(path.name for path in box.worktree("a").iterdir()) == [".git", ".gitignore", "draft", "src"]
    assert box.changed("orchestrator-job-a") == []


@pytest.mark.parametrize("seed", ["notes/draft.md", "notes", "ignored/deep"])
def test_seeding_does_not_bring_back_a_worktree_that_was_just_removed(box, seed):
    write(box.repo / "notes/draft.md", "draft\n")
    write(box.repo / "ignored/deep/file", "x\n")
    hook = write(box.repo / ".git/hooks/post-checkout", '#!/bin/sh\nrm -r "$(pwd)"\n', 0o755)
    box.plan(worker("a", f"ls {seed}"), seedPaths=[seed])
    box.launch(code=1)
    assert not box.worktree("a").exists()
    hook.unlink()
    box.launch("--wait")

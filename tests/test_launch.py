import os

import pytest
from programs import provide_reftable
from support import contents, until, worker, write


def test_launch_gives_each_worker_a_worktree_a_branch_and_a_brief(box):
    base = box.git("rev-parse", "HEAD")
    box.plan(*(worker(name, "pwd -P > where; hold gate") for name in ("Docs A", "b")))
    box.launch()
    assert box.states() == {"docs-a": "running", "b": "running"}
    box.held("gate", 2)

    for slug, name in (("docs-a", "Docs A"), ("b", "b")):
        tree, folder = box.worktree(slug), box.coordination(slug)
        assert (tree / "where").read_text() == f"{tree}\n"
        assert box.git("status", "--porcelain", "-b", cwd=tree) == f"## orchestrator-job-{slug}\n?? where"
        assert box.git("rev-parse", "HEAD", cwd=tree) == base
        brief = (folder / "task.md").read_text()
        assert brief.split("## Objective")[1].strip().startswith(f"Do {name}.")
        assert str(tree) in brief
        assert str(folder / "handoff.md") in brief
        assert (folder / "handoff.md").is_file()
        assert "- State: running" in (folder / "status.md").read_text()

    box.release("gate")
    box.orchestrate("wait")
    status = box.coordination("b") / "status.md"
    until(lambda: "- State: completed" in status.read_text(), status.read_text)
    assert "- Updated: " in status.read_text()


def test_write_only_writes_just_the_coordination_files(box):
    box.plan(worker("a", "note ran"))
    box.dry_run("--write-only")
    assert {"task.md", "handoff.md", "status.md"} <= set(contents(box.coordination("a")))
    assert (box.branches(), box.sessions(), box.notes("ran")) == (["main"], [], [])
    assert not box.worktree("a").exists()
    assert box.states(box.plan_file) == {"a": "not started"}

    box.launch("--wait")
    write(box.coordination("a") / "handoff.md", "Kept.")
    box.dry_run("--write-only", code=None)
    assert (box.coordination("a") / "handoff.md").read_text() == "Kept."
    assert box.states() == {"a": "completed"}


def test_the_main_checkout_is_the_same_afterwards(box):
    write(box.repo / "README.md", "staged\n")
    box.git("add", "README.md")
    write(box.repo / "README.md", "staged, then edited\n")
    write(box.repo / "draft.md", "draft\n")
    write(box.repo / "ignored" / "cache", "cache\n")

    def look():
        status = box.git("--no-optional-locks", "status", "--porcelain", "-b", "-uall")
        files = contents(box.repo, skip=(".git", ".orchestration"))
        return status, files, (box.repo / ".git" / "index").read_bytes()

    before = look()
    edit = "echo edit | tee -a README.md draft.md ignored/cache"
    box.complete(worker("a", edit), seedPaths=["README.md", "draft.md", "ignored"])
    box.snapshot()
    assert look() == before
    box.orchestrate("clean")
    assert look() == before


def test_a_worker_starts_as_soon_as_its_own_tree_is_ready(box):
    write(box.repo / ".git/hooks/post-checkout", "#!/bin/sh\ncase $(pwd) in *slow) hold hook;; esac\n", 0o755)
    box.plan(worker("slow", "note ran slow"), worker("quick", "note ran quick"))
    launch = box.start("orchestrate-worktrees", box.plan_file, "--execute")
    box.held("hook")
    assert box.noted("ran") == ["quick"]
    assert launch.poll() is None
    box.release("hook")
    box.finish(launch)
    assert box.noted("ran", 2) == ["quick", "slow"]


def test_a_long_launch_shows_progress_on_a_terminal(box):
    write(box.repo / ".git/hooks/post-checkout", "#!/bin/sh\nhold hook\n", 0o755)
    box.plan(worker("a"))
    with box.terminal() as terminal:
        launch = box.start("orchestrate-worktrees", box.plan_file, "--execute", stderr=terminal.device)
        box.held("hook")
        until(terminal.read, "progress")
        box.release("hook")
        assert "\x1b" not in box.finish(launch).stdout


def test_64_workers_launch_from_a_remote_branch(box):
    box.git("remote", "add", "origin", box.repo)
    box.git("fetch", "-q", "origin")
    names = [f"w{n}" for n in range(64)]
    box.complete(*(worker(name, "note ran {worker_slug} {port}") for name in names), baseRef="origin/main")
    assert sorted(note.split()[0] for note in box.notes("ran")) == sorted(names)
    assert box.snapshot()["aggregates"]["states"]["completed"] == 64
    assert len(box.branches()) == 65
    windows = box.panes("#{window_id}")
    assert len(windows) > 64
    assert max(map(windows.count, windows)) <= 9


def test_the_base_is_resolved_once(box):
    box.git("tag", "-am", "Old", "v1")
    box.commit({"later.txt": "later"})
    box.complete(worker("a"), baseRef="v1")
    assert not (box.worktree("a") / "later.txt").exists()

    box.complete(worker("a"), sessionName="head")
    box.commit({"latest.txt": "latest"})
    box.complete(worker("a"), worker("added"), sessionName="head")
    assert (box.worktree("added", "head") / "later.txt").exists()
    assert not (box.worktree("added", "head") / "latest.txt").exists()


def test_from_a_subfolder_of_a_linked_worktree(box):
    linked = box.root / "elsewhere" / "linked"
    box.git("worktree", "add", "-qb", "topic", linked)
    topic = box.commit({"topic.txt": "topic"}, linked)
    write(linked / "draft.md", "draft")
    box.plan(worker("a", "cat topic.txt draft.md > out"), seedPaths=["draft.md"])
    box.launch("--wait", cwd=linked / "src")
    assert box.git("show", "orchestrator-job-a:out") == "topicdraft"
    assert box.git("rev-parse", "orchestrator-job-a^") == topic
    assert box.git("status", "--porcelain", cwd=linked) == "?? draft.md"
    assert box.states() == {"a": "completed"}


@pytest.mark.parametrize("folder", ["a b 'c' \"d\" $e `f` \\g *é文;", "#S #{pane_id} #[x] #(note injected) %s\nz "])
def test_any_characters_in_names_and_paths(box, folder):
    box.repo = box.make_repo(box.root / folder / folder)
    write(box.repo / "-a [1] \n*.txt", "seed")
    name = "x #(note injected) $(note injected) 'y' \"z\";"
    box.complete(worker(name, "cat ./-a*.txt > 'o u\nt'; echo shown"), seedPaths=["-a [1] \n*.txt"])
    (entry,) = box.workers().values()
    assert entry["label"] == name
    assert box.changed(entry["branch"]) == ["o u\nt"]
    assert "shown" in box.orchestrate("logs", entry["id"]).stdout
    assert box.tmux("display", "-p", "-t", "=job:^", "#{pane_current_path}") == str(box.repo)
    box.orchestrate("clean")
    assert not os.path.exists(entry["worktree"])
    assert box.notes("injected") == []


def test_a_worktree_is_what_git_worktree_add_gives(box):
    box.git("config", "filter.shout.smudge", "tr a-z A-Z")
    box.git("config", "filter.shout.clean", "tr A-Z a-z")
    write(box.repo / "run.sh", "#!/bin/sh\n", 0o755)
    (box.repo / "link").symlink_to("src/app.txt")
    box.git("add", "run.sh", "link")
    attributes = "*.up filter=shout\n*.bat eol=crlf\nkept export-ignore\nid export-subst\n"
    files = {"a.up": "quiet\n", "a.bat": "x\n", "kept": "x", "id": "$Format:%H$", "sparse/out": "x"}
    box.commit({".gitattributes": attributes, **files})
    box.git("sparse-checkout", "set", "src")
    write(box.repo / ".git/hooks/post-checkout", '#!/bin/sh\nnote hook "$@" "${LC_ALL-unset}"\n', 0o755)
    box.git("worktree", "add", "-q", box.root / "plain")

    box.complete(worker("a", "git status --porcelain > {handoff_file}; test -x run.sh"))
    assert contents(box.worktree("a"), skip=[".git"]) == contents(box.root / "plain", skip=[".git"])
    assert (box.coordination("a") / "handoff.md").read_text() == ""
    assert box.changed("orchestrator-job-a") == []
    plain, ours = box.notes("hook")
    assert ours == plain


@pytest.mark.parametrize("scope", ["everywhere", "in the worktree alone"])
def test_a_hook_from_the_commit_itself_runs(box, scope):
    write(box.repo / "hooks/post-checkout", '#!/bin/sh\nnote hook "$(basename "$(pwd)")"\n', 0o755)
    box.git("add", "hooks")
    box.git("commit", "-qm", "Add a hook")
    included = write(box.root / "included", "[core]\nhooksPath = hooks\n")
    box.git("config", "include.path" if scope == "everywhere" else "includeIf.onbranch:*-a.path", included)
    box.complete(worker("a"))
    assert box.notes("hook") == ["repo-job-a"]


def test_a_failed_checkout_fails_only_its_worker(box):
    hook = "#!/bin/sh\ncase $(pwd) in *bad) echo no licence >&2; exit 1;; esac\n"
    write(box.repo / ".git/hooks/post-checkout", hook, 0o755)
    box.plan(worker("bad", "note ran"), worker("good"))
    box.launch("--wait", code=1)
    assert box.states() == {"bad": "failed", "good": "completed"}
    assert box.notes("ran") == []


def test_submodules_come_from_the_main_checkouts_objects(box):
    for name in ("used", "unused"):
        box.add_submodule(name).rename(box.root / f"gone-{name}")
    box.git("submodule", "deinit", "-q", "unused")
    before = box.git("status", "--porcelain"), box.git("submodule", "status")
    box.complete(worker("a", "test -f used/README.md && test ! -e unused/README.md"))
    assert box.git("status", "--porcelain", cwd=box.worktree("a")) == ""
    assert box.changed("orchestrator-job-a") == []
    box.orchestrate("clean")
    assert not box.worktree("a").exists()
    assert (box.git("status", "--porcelain"), box.git("submodule", "status")) == before


@pytest.mark.parametrize("flag", ["--object-format=sha256", "--ref-format=reftable"])
def test_newer_repository_formats(box, flag):
    if "reftable" in flag:
        provide_reftable(box)
    box.repo = box.make_repo(box.root / "new" / "repo", flag)
    box.git("config", "index.version", "4")
    box.git("update-index", "--index-version", "4")
    write(box.repo / "draft.md", "draft")
    box.complete(worker("a", "echo x > out"), seedPaths=["draft.md"])
    assert box.changed("orchestrator-job-a") == ["out"]
    box.orchestrate("clean")
    assert box.branches() == ["main"]


def test_under_the_users_own_git_settings(box):
    settings = """
        color.ui=always core.autocrlf=true core.safecrlf=true core.splitIndex=true core.untrackedCache=true
        core.ignoreStat=true status.branch=true status.showUntrackedFiles=no safe.bareRepository=explicit
    """
    for setting in settings.split():
        box.git("config", "--global", *setting.split("="))
    write(box.repo / "README.md", "seed\n")
    box.complete(worker("a", "echo x > out; echo edit >> src/app.txt"), seedPaths=["README.md"])
    assert box.changed("orchestrator-job-a") == ["out", "src/app.txt"]


def test_leftovers_are_committed_without_an_identity_hooks_or_a_signature(box):
    write(box.home / ".gitconfig", "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")
    box.plan(worker("a", "echo new > new.txt; echo edit >> README.md; rm src/app.txt; hold gate"))
    box.launch()
    box.held("gate")
    hooks = "pre-commit prepare-commit-msg commit-msg post-commit post-index-change reference-transaction"
    for hook in hooks.split():
        write(box.repo / ".git" / "hooks" / hook, f"#!/bin/sh\nnote hook {hook}\nexit 1\n", 0o755)
    box.release("gate")
    box.orchestrate("wait")
    assert box.notes("hook") == []
    assert box.changed("orchestrator-job-a") == ["README.md", "new.txt", "src/app.txt"]
    assert box.git("status", "--porcelain", cwd=box.worktree("a")) == ""


def test_only_what_a_completed_worker_left_is_committed(box):
    box.plan(
        worker("idle"),
        worker("tidy", "echo x > out; git add out; git commit -m Mine"),
        worker("failed", "echo x > out; false"),
    )
    box.launch("--wait", code=1)
    logs = {name: box.git("log", "--format=%s", f"main..orchestrator-job-{name}") for name in box.states()}
    assert logs == {"idle": "", "tidy": "Mine", "failed": ""}
    assert (box.worktree("failed") / "out").exists()


def test_completed_means_that_the_result_is_on_the_branch(box):
    box.git("branch", "theirs")
    box.plan(
        worker("detached", "git checkout --detach; echo x > out"),
        worker("switched", "git checkout theirs; echo x > out"),
        worker("locked", 'echo x > out; touch "$(git rev-parse --git-path refs/heads/{branch_name}).lock"'),
        worker("unlinked", "echo x > out; rm .git"),
    )
    box.launch("--wait", code=None)
    for slug, entry in box.workers().items():
        assert entry["state"] == ("completed" if box.changed(entry["branch"]) == ["out"] else "failed"), slug
        assert (box.worktree(slug) / "out").exists()
    assert box.changed("theirs") == []


def test_the_result_does_not_undo_the_workers_own_commits(box):
    commits = "for name in one two; do echo x > $name; git add $name; git commit -m $name; done"
    box.plan(
        worker("looked-back", f"{commits}; git checkout --detach main"),
        worker("mid-rebase", f"{commits}; git rebase --exec false main; true"),
    )
    box.launch("--wait", code=None)
    for entry in box.workers().values():
        assert box.changed(entry["branch"]) == ["one", "two"]


def test_work_that_cannot_be_committed_is_named(box):
    box.add_submodule("vendored")
    box.plan(worker("a", "git init nested; echo x > nested/x"), worker("b", "echo x >> vendored/README.md"))
    box.launch("--wait", code=None)
    for entry, name in zip(box.workers().values(), ("nested", "vendored"), strict=True):
        assert name in f"{entry['runtime']['reason']} {entry['runtime']['policyEvents']}"


def test_an_edit_that_git_cannot_tell_by_size_or_second_is_still_work(box):
    box.commit({f"many/{number}": "old\n" for number in range(600)})
    # Several, so that one surely edits in the second of its checkout.
    box.complete(*(worker(name, "echo new > many/7") for name in "abc"))
    for name in "abc":
        assert box.changed(f"orchestrator-job-{name}") == ["many/7"]

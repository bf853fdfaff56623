"""Repositories as people set them up."""

import json
from pathlib import Path

import pytest
from programs import provide
from support import worker, write


def test_git_crypt_works_and_lands_encrypted(box):
    provide(box, "git-crypt")
    box.run("git-crypt", "init")
    box.commit({".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n", "a.secret": "one\ntwo\nthree\n"})
    edit = "grep one a.secret && sed s/one/plain-edit/ a.secret > x && mv x a.secret; echo plain-new > b.secret"
    box.complete(worker("a", edit), setup="echo from-setup >> a.secret", verify="grep plain a.secret")
    box.orchestrate("merge")
    assert (box.repo / "a.secret").read_text() == "plain-edit\ntwo\nthree\n"
    assert all(box.git("cat-file", "blob", f"main:{name}.secret").startswith("\0GITCRYPT") for name in "ab")
    assert "plain-" not in box.git("cat-file", "--batch-all-objects", "--batch")
    box.orchestrate("clean")
    assert not list(box.repo.glob(".git/orchestrate/**/git-crypt"))
    assert box.git("status", "--porcelain") == ""


@pytest.fixture(params=["project.git", "project/.bare"])
def bare(request, box):
    """The folder from which a bare clone is used. Its branch main has no checkout."""
    clone = box.root / "bare" / request.param
    box.git("clone", "-q", "--bare", box.repo, clone)
    if clone.name == ".bare":
        return write(clone.parent / ".git", "gitdir: ./.bare\n").parent
    return clone


@pytest.mark.parametrize("main", ["checked out", "not checked out"])
def test_a_bare_clone_launches_merges_and_cleans(box, bare, main):
    checkout = box.root / "bare/checkout"
    box.git("worktree", "add", "-q", checkout, *(["main"] if main == "checked out" else ["-b", "other"]), cwd=bare)
    workers = [worker("a", "echo a > a"), worker("b", "cp a b", dependsOn=["a"]), worker("c", "echo c > c")]
    box.complete(*workers, repoRoot=str(bare), verify="test -e README.md", seedChanges=True)
    assert box.snapshot(cwd=checkout)["session"]["repoRoot"] == str(bare)
    box.orchestrate("conflicts", cwd=bare)
    box.orchestrate("merge", "b", cwd=bare)
    assert box.git("show", "main:b", cwd=bare) == "a"
    assert (checkout / "b").exists() == (main == "checked out")
    box.orchestrate("clean", cwd=checkout)
    assert Path(box.orchestrate("restore", "c", cwd=bare).stdout.strip(), "c").exists()
    for verb in (["doctor"], ["init"], ["delegate", "Look", "--launcher-command", "test -e b"]):
        box.orchestrate(*verb, cwd=bare)


def test_seeds_need_a_checkout(box, bare):
    box.plan(worker("a", seedPaths=[".env"]), repoRoot=str(bare))
    assert "seeds need a checkout" in box.launch(code=2).stderr


@pytest.mark.parametrize("tracked", [False, True])
def test_a_plan_may_lie_in_its_sessions_folder(box, tracked):
    folder = box.repo / ".orchestration/job"
    plan = {"sessionName": "job", "replaceExisting": True, "workers": [worker("a", "echo x > out")]}
    box.plan_file = write(folder / "plan.json", json.dumps(plan))
    write(folder / "prompts/a.md", "mine\n")
    if tracked:
        box.git("add", "-A")
        box.git("commit", "-qm", "Add a plan")
    status = box.git("status", "--porcelain", "-uall")
    box.dry_run("--write-only")
    for _ in range(2):
        box.launch("--wait")
    box.orchestrate("report")
    assert box.git("status", "--porcelain", "-uall") == status
    box.orchestrate("clean")
    assert sorted(path.name for path in folder.rglob("*")) == ["a.md", "plan.json", "prompts"]


@pytest.mark.parametrize("name", ["a/notes.md", "report.md", ".gitignore"])
def test_a_users_file_under_a_name_that_we_need_is_refused(box, name):
    path = write(box.repo / ".orchestration/job" / name, "mine\n")
    box.plan(worker("a"))
    assert f"job/{name.partition('/')[0]} exists" in box.launch(code=1).stderr
    assert path.read_text() == "mine\n"

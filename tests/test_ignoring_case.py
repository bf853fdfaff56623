"""On a disk that ignores case, as most users' does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from programs import lacking
from support import until, worker, write


@pytest.fixture
def mac(box):
    """The sandbox, with its repository on such a disk."""
    if (box.repo / ".GIT").exists():
        yield box
        return
    if not (shutil.which("fusermount3") and os.access("/dev/fuse", os.R_OK | os.W_OK)):
        lacking("FUSE")
    stored, mount = box.root / "stored", box.root / "disk"
    stored.mkdir()
    mount.mkdir()
    with subprocess.Popen([sys.executable, Path(__file__).with_name("folding_disk.py"), stored, mount]) as server:
        try:
            until(mount.is_mount, "the mount")
            box.repo = box.make_repo(mount / "repo")
            assert box.git("config", "core.ignorecase") == "true"
            yield box
        finally:
            box.power_cut()
            subprocess.run(["fusermount3", "-uz", mount], check=False)
            server.kill()


def landed(box):
    return set(box.git("ls-tree", "-r", "--name-only", "main").split()) - {".gitignore", "README.md", "src/app.txt"}


def test_a_change_of_case_lands_as_a_rename(mac):
    mac.commit({"Button.tsx": "button\n", "Card.tsx": "card\n", "Lib/a.js": "a\n"})
    mac.complete(
        worker("a", "git mv Button.tsx button.tsx; mv Card.tsx t; mv t card.tsx; mv Lib t; mv t lib; echo b > lib/b.js")
    )
    mac.orchestrate("merge")
    assert landed(mac) == {"button.tsx", "card.tsx", "lib/a.js", "lib/b.js"}
    assert mac.git("status", "--porcelain") == ""


def test_a_seed_has_the_spelling_on_disk(mac):
    write(mac.repo / "README.md", "mine\n")
    write(mac.repo / "src/Notes.txt", "mine\n")
    mac.complete(worker("a", "grep mine README.md && echo x > out"), seedPaths=["readme.md", "SRC/notes.txt"])
    assert mac.workers()["a"]["intent"]["seedPaths"] == ["README.md", "src/Notes.txt"]
    assert mac.changed("orchestrator-job-a") == ["out"]


def test_two_spellings_of_one_name_conflict(mac):
    mac.complete(
        worker("a", "echo a > NOTES.md; echo a > Docs"),
        worker("b", "echo b > notes.md"),
        worker("c", "mkdir docs; echo c > docs/c"),
    )
    found = {tuple(each["workers"]): each["files"] for each in mac.orchestrate("conflicts", "--json", code=1).json}
    assert found.keys() == {("a", "b"), ("a", "c")}
    assert found["a", "b"] == ["NOTES.md"]
    mac.orchestrate("merge", code=1)
    assert (landed(mac), mac.git("status", "--porcelain")) == ({"NOTES.md", "Docs"}, "")
    mac.orchestrate("merge", "b", "--resolve", "--launcher-command", "grep -x b NOTES.md && echo both > notes.md")
    assert (landed(mac), mac.git("show", "main:NOTES.md")) == ({"NOTES.md", "Docs"}, "both")

"""Repositories that are the same on every run."""

import functools
import random
import string
import sysconfig
import time
from pathlib import Path

SEED_FOLDER = "dependencies"


@functools.cache
def generate(folder, count):
    """Map paths to text that compresses like source code: ten files a folder, 3 KB at the median."""
    chance = random.Random(folder)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(2000)]
    lines = ["    " * chance.randint(0, 3) + " ".join(chance.choices(words, k=5)) for _ in range(20_000)]
    files = {}
    for number in range(count):
        length = min(int(chance.lognormvariate(4.4, 1)) + 1, 3000)
        vocabulary = chance.sample(lines, length // 3 + 1)
        path = f"{folder}/package{number // 100}/module{number // 10 % 10}/file{number}.txt"
        files[path] = "\n".join(chance.choices(vocabulary, k=length)) + "\n"
    return files


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def create(box, tracked, ignored=0):
    """Fill the sandbox's repository, and return every file that a complete worktree has."""
    files = {".gitignore": f"/{SEED_FOLDER}/\n", **generate("src", tracked - 1)}
    return commit(box, files | generate(SEED_FOLDER, ignored))


@functools.cache
def standard_library():
    """Real files, which nothing was tuned to: the source of this Python's own library."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = (path for path in sorted(root.rglob("*.py")) if "site-packages" not in path.parts)
    return {str(path.relative_to(root)): path.read_text(errors="replace") for path in paths}


def commit(box, files):
    write(box.repo, files)
    # Git hashes again, on every look, the files written in the same second as its index.
    time.sleep(1)
    box.run("git", "init", "--quiet")
    box.run("git", "add", "--all")
    box.run("git", "commit", "--quiet", "--message", "Add the files")
    # Packed, as a clone is.
    box.run("git", "repack", "-a", "-d", "--quiet", "--window=0")
    return files

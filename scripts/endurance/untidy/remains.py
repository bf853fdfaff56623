"""What a worker has left, found without asking the product."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .objects import Objects

_CACHES = ("node_modules", "__pycache__")
_PSEUDO_REFS = ("HEAD", "ORIG_HEAD", "MERGE_AUTOSTASH")


class Remains(NamedTuple):
    files: dict[str, set[str]]  # the tokens in each file of the worktree
    places: dict[str, str]  # for every token, the first place where it was seen
    inner: dict[Path, set[str]]  # the tokens in each inner repository's folder or git folder


def files_in(folder):
    """Each file's relative path and bytes, bar git's own and caches."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", *_CACHES)]
        for path in (Path(parent, name) for name in names if name != ".git"):
            if path.is_file():
                yield str(path.relative_to(folder)), path.read_bytes()


def look(world, name, objects):
    worktree, git_folder = world.place(name)
    tokens = world.tokens.keys()
    files = {path: found for path, data in files_in(worktree) if (found := world.marks_in(data) & tokens)}
    seen = {f"the file {path}": found for path, found in files.items()}
    seen |= {place: objects.reached(ids) for place, ids in _tips(world, git_folder, f"orchestrator-job-{name}")}

    inner = {}
    for link in sorted(worktree.glob("*/.git")):
        inner[link.parent] = {
            t for path, found in files.items() if path.startswith(f"{link.parent.name}/") for t in found
        }
        if link.is_dir():
            inner[link.parent] |= _committed(world, link)
    inner |= {module: _committed(world, module) for module in sorted(git_folder.glob("modules/*"))}
    seen |= {f"the inner repository {path.name}": found for path, found in inner.items()}
    places = {token: place for place, found in reversed(seen.items()) for token in found & tokens}
    return Remains(files, places, inner)


def _committed(world, git_folder):
    tips = world.ids(git_folder, "rev-list", "--all", "--reflog")
    return Objects(world, git_folder).reached(tips) & world.tokens.keys()


def _tips(world, git_folder, branch):
    branch = f"refs/heads/{branch}"
    for ref in (*_PSEUDO_REFS, branch):
        yield ref, world.ids(git_folder, "rev-parse", "--quiet", "--verify", ref)
    yield "the index", world.ids(git_folder, "ls-files", "--stage")
    yield "an autostash", [path.read_text().strip() for path in git_folder.glob("rebase-*/autostash")]
    yield "a private ref", world.ids(git_folder, "for-each-ref", "refs/worktree", "refs/bisect")
    yield "the branch's reflog", world.ids(git_folder, "rev-list", "--walk-reflogs", branch, "--")
    yield "HEAD's reflog", world.ids(git_folder, "rev-list", "--walk-reflogs", "HEAD", "--")
    # Git shows no reflog for an unborn HEAD, yet keeps it, and shows it again after the next commit.
    if (log := git_folder / "logs/HEAD").exists():
        yield "HEAD's reflog file", re.findall(r"^\w+ (\w+)", log.read_text(), re.MULTILINE)

"""See what a checkout holds without touching its index or files."""

import os
import stat
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrate_worktrees.core.lazy import lazy
from orchestrate_worktrees.core.paths import folders_of, is_env_file, is_under, parents
from orchestrate_worktrees.system import spelling, worktrees
from orchestrate_worktrees.system.copying import is_folder
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.ignored import Caches
from orchestrate_worktrees.system.seeds import pathspec
from orchestrate_worktrees.system.sharing import walking

_MANY_FILES = 500
_ADDED = ("A ", "AM", "AT", " A")


@dataclass
class Scan:
    root: Path
    head: str
    head_tree: str
    tree: str  # HEAD with every uncommitted edit that may be committed
    edited: list[str] = field(default_factory=list)
    unmerged: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)  # staged, and changed again since
    withheld: list[str] = field(default_factory=list)  # untracked, and private or named .env*
    ignored: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # untracked folders with a .git of their own
    tracked: list[str] = field(default_factory=list)

    @lazy
    def _tracked_and_above(self) -> set[str]:
        return {*self.tracked, *folders_of(self.tracked)}

    def caches(self) -> Caches:
        return Caches(self.root, self._tracked_and_above)

    @property
    def untracked(self) -> list[str]:
        """The files and folders that are there, and not in `tree`."""
        return self.ignored + self.withheld + self.repositories


def scan(git: Git, start: str, private: Collection[str] = (), only: Collection[str] | None = None) -> Scan:
    """`git` should have an object folder of its own. `only` names the paths that can differ from HEAD.

    `start` stands in for HEAD on a branch that has no commit yet.
    """
    code, resolved, _ = git.attempt("rev-parse", "HEAD", "HEAD^{tree}")
    head, tree = (git("rev-parse", start, f"{start}^{{tree}}") if code else resolved).split()
    found = Scan(git.folder, head, tree, tree, edited=list(git.files(head)) if code else [])
    ignores_case = spelling.ignores_case(git.folder)
    narrowed = pathspec(only) if only and not ignores_case else []
    tracked = git.entries("ls-files", "-z", "-v", *narrowed)
    found.tracked = [entry[2:] for entry in tracked]
    with _without_rehashing(git, tracked) as (quick, doubtful):
        entries = quick.status("-uall", "--ignored=matching", "--ignore-submodules=dirty", *narrowed)
    for state, path in entries:
        if state == "!!":
            found.ignored.append(path.rstrip("/"))
        elif path.endswith("/"):
            found.repositories.append(path.rstrip("/"))
        elif state in ("??", *_ADDED) and (is_env_file(path) or is_under(path, private)):
            found.withheld.append(path)
        else:
            found.edited.append(path)
        if "U" in state or state in ("AA", "DD"):
            found.unmerged.append(path)
        elif state[0] in "AMT" and state[1] != " ":
            found.superseded.append(path)
    found.edited += doubtful + _unwatched(git, tracked)
    renamed = {}
    if ignores_case:
        renamed = spelling.respelled(git.folder, {*found.tracked, *found.edited}, found.tracked)
        found.edited += [*renamed, *renamed.values()]
    if found.edited:
        found.tree = _tree_with_edits(git, found, renamed)
    return found


@contextmanager
def _without_rehashing(git: Git, tracked: list[str]) -> Iterator[tuple[Git, list[str]]]:
    """Git keeps time in seconds, so it reads again every file of a fresh checkout, each time that it is asked.

    Yields a git that trusts its index, and the few files that really did change in the second after it was written.
    """
    folder = worktrees.git_folder(git.folder)
    if folder is None or len(tracked) < _MANY_FILES or not worktrees.has_young_index(folder):
        yield git, []
        return
    with TemporaryDirectory(prefix="orchestrate-") as copy, open(folder / "index", "rb") as index:
        written, root, doubtful = os.fstat(index.fileno()).st_mtime_ns, f"{git.folder}/", []
        Path(copy, "index").write_bytes(index.read())
        with walking:
            for entry in tracked:
                with suppress(OSError):
                    if 0 <= os.lstat(root + entry[2:]).st_ctime_ns - written < 1_000_000_000:
                        doubtful.append(entry[2:])
        yield git.with_env(GIT_INDEX_FILE=f"{copy}/index"), doubtful


def _unwatched(git: Git, tracked: list[str]) -> list[str]:
    """Files marked assume-unchanged or skip-worktree, whose edits `git status` does not show."""
    flagged = (entry[2:] for entry in tracked if entry[0] in "hsS")
    return [path for path in flagged if os.path.lexists(git.folder / path)]


def _tree_with_edits(git: Git, found: Scan, renamed: Collection[str]) -> str:
    # A path that `git rm --cached` handed over to the ignore rules is deleted, though its file is there.
    dropped = {*found.ignored, *found.withheld, *renamed}
    now_links = {folder for folder in folders_of(found.edited) if os.path.islink(f"{git.folder}/{folder}")}
    gone = [
        path
        for path in found.edited
        if is_under(path, dropped)
        or not now_links.isdisjoint(parents(path))
        or not _is_storable(f"{git.folder}/{path}")
    ]
    kept = sorted(set(found.edited).difference(gone))
    with git.index_of(found.head) as index:
        for how, paths in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], kept)):
            if paths:
                settings = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
                index(*settings, "update-index", *how, "-z", "--stdin", stdin="\0".join(paths) + "\0")
        return index("write-tree")


def _is_storable(path: str) -> bool:
    return os.path.lexists(f"{path}/.git" if is_folder(path) else path)


def uncommitted(git: Git) -> list[str]:
    """Each path that is changed, new or deleted, and not ignored. Other checkouts inside this one are left out."""
    edits = [] if git.is_bare() else git.status("-uall", "--ignore-submodules=all")
    return list(dict.fromkeys(path for _, path in edits if not path.endswith("/")))


def stamped_edits(git: Git) -> dict[str, str]:
    """The files that differ from HEAD and are not ignored, each with a stamp that changes when the file does."""
    stamps = {}
    for _, path in git.status("-unormal", "--ignore-submodules=all"):
        stamps[path] = _stamp(git.folder / path)
    # An untracked folder has one stamp for all its files, as it may be huge.
    if folders := [path for path in stamps if path.endswith("/")]:
        for path in git.entries("ls-files", "-z", "--others", "--exclude-standard", "--", *folders[:1000]):
            if folder := next((f"{each}/" for each in parents(path) if f"{each}/" in stamps), None):
                stamps[folder] = str(zlib.crc32(os.fsencode(stamps[folder] + path + _stamp(git.folder / path))))
    return stamps


def _stamp(path: Path) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return "deleted"
    return "" if stat.S_ISDIR(status.st_mode) else f"{status.st_mtime_ns} {status.st_size}"

"""Reuse the files of a replaced worktree that nobody has touched since git wrote them.

The worktree itself is always new, and git writes whatever the spare lacks. A file's change time,
which no program can set back, tells whether it is untouched.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.paths import folders_of
from orchestrate_worktrees.system import copying, files, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.sharing import walking

_INDEX = "orchestrate.index"  # the index as the checkout left it; its change time is when that ended
_SETTINGS = "orchestrate.settings"


def remember(worktree: Path, commit: str, digest: str) -> None:
    """Call this as soon as git has written the files, with the digest of the rules that it followed."""
    folder = Path(f"{worktrees.git_folder(worktree)}")
    if digest:
        shutil.copyfile(folder / "index", folder / _INDEX)
        files.write(folder / _SETTINGS, f"{commit} {digest}")


def set_aside(worktree: Path, spare: Path) -> None:
    """Move a worktree's files to `spare`, if they may be of use. All its work has been saved."""
    folder = worktrees.git_folder(worktree)
    if folder and (folder / _SETTINGS).exists():
        spare.mkdir(parents=True)
        with suppress(OSError):  # on another filesystem
            worktree.rename(spare / "files")
            files.write(spare / "written", str((folder / _INDEX).stat().st_ctime_ns))
            for name in (_INDEX, _SETTINGS):
                (folder / name).rename(spare / name)


def adopt(spare: Path, git: Git, commit: str, digest: str) -> None:
    """Move what is still good of a spare into a worktree that has no files yet."""
    old_commit, _, old_digest = files.read(spare / _SETTINGS).partition(" ")
    if not digest or old_digest != digest or not git.commit_of(old_commit):
        return
    if any(path.endswith((".gitattributes", ".gitmodules")) for path in git.changed_paths(old_commit, commit)):
        return
    (spare / _SETTINGS).unlink()  # it is used once, even if we die here
    tracked = set(git.with_env(GIT_INDEX_FILE=str(spare / _INDEX)).entries("ls-files", "-z"))
    _keep_untouched(spare / "files", tracked, files.read_number(spare / "written") or 0, git.folder.stat().st_mode)
    for name in os.listdir(spare / "files"):
        (spare / "files" / name).rename(git.folder / name)
    # A fresh copy, so that git trusts its entries instead of reading every file again.
    shutil.copyfile(spare / _INDEX, f"{worktrees.git_folder(git.folder)}/index")


def _keep_untouched(root: Path, tracked: set[str], written: int, folder_mode: int) -> None:
    folders = folders_of(tracked)

    def sift(prefix: str) -> bool:
        """Delete the rest, and return whether anything is left."""
        left = False
        for entry in list(os.scandir(f"{root}/{prefix}")):
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                keep = path in folders and status.st_mode == folder_mode and sift(f"{path}/")
            else:
                keep = path in tracked and status.st_ctime_ns < written
            if not keep:
                copying.remove(Path(entry.path))
            left = left or keep
        return left

    with walking:
        sift("")

"""Reuse the files of a replaced worktree that nobody has touched since git wrote them.

The worktree itself is always new, and git writes whatever the spare lacks. A file's change time,
which no program can set back, tells whether it is untouched.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from orchestrate_worktrees.core.paths import folders_of
from orchestrate_worktrees.system import copying, files, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.sharing import walking

_INDEX = "orchestrate.index"  # the index as the checkout left it; its change time is when that ended
_SETTINGS = "orchestrate.settings"


def remember(worktree: Path, commit: str, digest: str) -> None:
    """Call this as soon as git has written the files, with the digest of the rules that it followed."""
    folder = worktrees.own_git_folder(worktree)
    if digest:
        shutil.copyfile(folder / "index", folder / _INDEX)
        files.write(folder / _SETTINGS, f"{commit} {digest}")


def set_aside(repository: Repository, worktree: Path, spare: Path) -> None:
    """Move a worktree's files to `spare`, if they may be of use. All its work has been saved."""
    folder = worktrees.git_folder(worktree)
    if folder and (folder / _SETTINGS).exists():
        repository.make_folder(spare)
        with suppress(OSError):  # on another filesystem
            worktree.rename(spare / "files")
            files.write(spare / "written", str((folder / _INDEX).stat().st_ctime_ns))
            for name in (_INDEX, _SETTINGS):
                (folder / name).rename(spare / name)


def adopt(spare: Path, git: Git, commit: str, digest: str) -> None:
    """Move what is still good of a spare into a worktree that has no files yet."""
    old_commit, _, old_digest = files.read(spare / _SETTINGS).partition(" ")
    if not digest or old_digest != digest or (old_commit != commit and not git.commit_of(old_commit)):
        return
    if any(path.endswith((".gitattributes", ".gitmodules")) for path in git.changed_paths(old_commit, commit)):
        return
    (spare / _SETTINGS).unlink()  # it is used once, even if we die here
    tracked = set(git.with_env(GIT_INDEX_FILE=str(spare / _INDEX)).entries("ls-files", "-z"))
    written = files.read_number(spare / "written") or 0
    for path in _touched(spare / "files", tracked, written, git.folder.stat().st_mode | 0o777 & ~files.UMASK):
        copying.remove(spare / "files" / path)
    for name in os.listdir(spare / "files"):
        (spare / "files" / name).rename(git.folder / name)
    # A fresh copy, so that git trusts its entries instead of reading every file again.
    shutil.copyfile(spare / _INDEX, worktrees.own_git_folder(git.folder) / "index")


def _touched(root: Path, tracked: set[str], written: int, folder_mode: int) -> list[str]:
    """All that is not as git wrote it, and the folders that hold nothing else."""
    folders, touched = folders_of(tracked), []

    def has_untouched(prefix: str) -> bool:
        found = False
        # Through a descriptor, the system need not follow the whole path again for each file.
        folder = os.open(f"{root}/{prefix}", os.O_RDONLY)
        try:
            for entry in list(os.scandir(folder)):
                path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    keep = path in folders and status.st_mode == folder_mode and has_untouched(f"{path}/")
                else:
                    keep = path in tracked and status.st_ctime_ns < written
                if keep:
                    found = True
                else:
                    touched.append(path)
        finally:
            os.close(folder)
        return found

    with walking:
        has_untouched("")
    return touched

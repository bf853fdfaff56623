"""Create and remove worktrees."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import copying, excludes, files, submodules
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository

_MARK = "orchestrate"


def git_folder(worktree: Path) -> Path | None:
    """Where a linked worktree's `.git` file points."""
    with suppress(OSError):
        text = os.fsdecode((worktree / ".git").read_bytes())
        if text.startswith("gitdir: "):
            return (worktree / text.removeprefix("gitdir: ").removesuffix("\n")).resolve()
    return None


def own_git_folder(worktree: Path) -> Path:
    """Like `git_folder`, for a worktree that should be there."""
    if folder := git_folder(worktree):
        return folder
    raise OrchestrateError(f"its worktree {worktree} is gone")


def is_worktree(repository: Repository, path: Path) -> bool:
    """Whether `path` is a worktree of this repository that we added."""
    folder = git_folder(path)
    return (
        folder is not None
        and folder.parent == (repository.common / "worktrees").resolve()
        and (folder / _MARK).exists()
    )


def has_young_index(folder: Path) -> bool:
    """Whether the index in this git folder was last written in the second in which its checkout ended."""
    ended, written = files.modified_at(folder / _MARK), files.modified_at(folder / "index")
    return ended is not None and written is not None and int(written) <= int(ended)


def checked_out_at(worktree: Path) -> float:
    return files.modified_at(own_git_folder(worktree) / _MARK) or 0


def is_remnant(path: Path) -> bool:
    """Whether a folder can be what is left of a worktree that we were adding or removing."""
    folder = git_folder(path)
    marked = folder is not None and (folder / _MARK).exists()
    return copying.is_folder(path) and (marked or set(os.listdir(path)) <= {".git"})


def foreign_folder(path: Path) -> OrchestrateError:
    return OrchestrateError(
        f"the folder {path} exists, and is not a worktree that this session created",
        "move it away, or choose another sessionName or worktreeRoot",
    )


def checkouts(git: Git) -> dict[Path, str | None]:
    """Each registered worktree, with the branch that it has checked out."""
    found: dict[Path, str | None] = {}
    for entry in git.entries("worktree", "list", "--porcelain", "-z"):
        key, _, value = entry.partition(" ")
        if key == "worktree":
            path = Path(value)
            found[path] = None
        elif key == "branch":
            found[path] = value.removeprefix("refs/heads/")
    return found


def _registering(repository: Repository) -> AbstractContextManager[bool]:
    # Two `git worktree` commands at once trip over each other's half-written records.
    return files.locked(repository.lock("worktrees"))


def add(repository: Repository, git: Git, path: Path, commit: str, *options: str) -> None:
    """What `git worktree add` does. A launch takes the three steps itself, as only the first needs the lock."""
    rules = Rules.read(git, repository.common)
    register(repository, git, rules, path, *options, commit)
    rules = rules.now_in(git := git.at(path))
    write_files(git, rules)
    finish_checkout(repository, git, rules, commit)


def register(repository: Repository, git: Git, rules: Rules, path: Path, *how: str) -> None:
    """Add a worktree without its files. `how` is the rest of the `git worktree add` command."""
    with _registering(repository):
        excludes.update(repository, "worktree", [path], True)
        rules.now_in(git).checking_out(git)("worktree", "add", "--quiet", "--no-checkout", str(path), *how)
    (own_git_folder(path) / _MARK).touch()
    path.chmod(path.stat().st_mode & (repository.root.stat().st_mode | ~0o077))  # no more readable than the checkout
    # git-crypt looks for its keys in each worktree's own git folder.
    unlocked = (folder for folder in (git_folder(repository.root), repository.common) if folder)
    if source := next((folder for folder in unlocked if (folder / "git-crypt").is_dir()), None):
        copying.copy_into_existing(source, own_git_folder(path), "git-crypt")


def write_files(git: Git, rules: Rules, cores: int = 1) -> None:
    rules.checking_out(git)(
        *(("-c", f"checkout.workers={cores}") if cores > 1 else ()),
        "reset",
        "--quiet",
        "--hard",
        "--no-recurse-submodules",
    )
    os.utime(own_git_folder(git.folder) / _MARK)  # for `has_young_index`


def finish_checkout(repository: Repository, git: Git, rules: Rules, commit: str) -> None:
    submodules.check_out(repository, repository.root, git)
    if rules.now_in(git).may_have_hook("post-checkout"):
        git.with_hooks()("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1")


def records_of(repository: Repository, path: Path) -> list[Path]:
    """Git's own folder for the worktree at `path`, whether or not the worktree is still there."""
    if is_worktree(repository, path) and (folder := git_folder(path)):
        pointers = [folder / "gitdir"]
    else:
        pointers = list(repository.common.glob("worktrees/*/gitdir"))
    return [pointer.parent for pointer in pointers if _pointed_at(pointer) == (path / ".git").resolve()]


def _pointed_at(pointer: Path) -> Path | None:
    with suppress(FileNotFoundError):
        return (pointer.parent / os.fsdecode(pointer.read_bytes()).removesuffix("\n")).resolve()
    return None


def remove(repository: Repository, path: Path) -> None:
    """Remove a worktree of ours that holds no unsaved work, however much of it there is."""
    records = records_of(repository, path)
    if not copying.is_vacant(path):
        if not is_remnant(path):
            raise foreign_folder(path)
        # `.git` goes last, so that a removal cut short is still known to be ours.
        copying.empty(path, keep=".git")
        copying.remove(path)
    with _registering(repository):
        # Not `git worktree prune`, which would also forget the user's own absent worktrees.
        for record in records:
            copying.remove(record)
        excludes.update(repository, "worktree", [path], False)


def remove_stale_locks(
    repository: Repository, branch: str, checkout: Path | None = None, since: float | None = None, packed: bool = False
) -> None:
    """Remove what a killed git left. The caller has ended all its own processes that could hold these.

    A lock that goes within a second was someone else's; so is one that was not taken shortly after `since`.
    """
    locks = [repository.common / "refs" / "heads" / f"{branch}.lock"]
    locks += [repository.common / "packed-refs.lock"] if packed else []
    if checkout:
        folder = git_folder(checkout) or checkout / ".git"
        locks += [folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
    held = {
        lock: taken for lock in locks if (taken := files.modified_at(lock)) and (not since or 0 <= taken - since < 60)
    }
    if not files.wait_until(lambda: not any(lock.exists() for lock in held), 1):
        for lock in (lock for lock, taken in held.items() if files.modified_at(lock) == taken):
            lock.unlink(missing_ok=True)


def delete_branch(repository: Repository, git: Git, branch: str, tip: str) -> None:
    """Fails if the branch has moved from `tip`, which is what was saved."""
    with _registering(repository):
        git("update-ref", "-d", f"refs/heads/{branch}", tip)

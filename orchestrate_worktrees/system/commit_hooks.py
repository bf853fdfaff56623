"""What the user's `git commit` would use in their checkout, and a new worktree lacks."""

import os
import re
from pathlib import Path

from orchestrate_worktrees.system import copying, own_links, seeds
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_SETTINGS = r"^(user|author|committer|gpg|commit)\."
_TOOLS = re.compile(r"node_modules|vendor|\.pre-commit-config\.yaml|\.?lefthook[\w.-]*")


def may_exist(repository: Repository, git: Git) -> bool:
    return Rules.read(git, repository.common).may_have_hook(*_HOOKS)


def settings(git: Git) -> list[str]:
    """As `-c` takes them. An include may apply to the user's checkout or branch alone."""
    listing = git.answer("config", "-z", "--get-regexp", _SETTINGS) or ""
    return [entry.replace("\n", "=", 1) for entry in listing.split("\0")[:-1]]


def equip(repository: Repository, git: Git, worktree: Path) -> list[str]:
    """Copy in the hooks and installed tools that setup has not made. Returns the settings that find those hooks.

    They are copies, as a hook may install into them.
    """
    root = repository.root
    is_checkout = git.folder == root and not git.is_bare()
    for code, path in git.status("-unormal", "--ignored=matching", "--ignore-submodules=all") if is_checkout else ():
        path = path.rstrip("/")
        is_tool = _TOOLS.fullmatch(path.rpartition("/")[2]) or (root / path / "pyvenv.cfg").is_file()
        if code in ("??", "!!") and is_tool and (worktree / path).parent.is_dir():
            _copy(root, worktree, path)
    if (given := git.with_hooks().answer("config", "--type=path", "core.hooksPath")) is None:
        return []
    folder = Path(os.path.normpath(git.folder / given))
    if os.path.isabs(given) or not folder.is_relative_to(root) or folder.is_relative_to(repository.common):
        return [f"core.hooksPath={folder}"]
    for path, is_folder in copying.walk(root, str(folder.relative_to(root))) if folder.is_dir() else ():
        if not is_folder and not os.path.lexists(worktree / path):
            copying.copy_into(root, worktree, path)
    return [f"core.hooksPath={given}"]


def _copy(root: Path, worktree: Path, path: str) -> None:
    if not os.path.lexists(worktree / path):
        copying.copy_into_existing(root, worktree, path)
        seeds.detach_environment(root, worktree, path)
        own_links.redirect(root, worktree, [path])

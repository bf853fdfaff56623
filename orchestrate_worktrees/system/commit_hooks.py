"""What the user's `git commit` would use in their checkout, and a new worktree lacks."""

import os
import re
import shlex
from pathlib import Path

from orchestrate_worktrees.system import copying, files, own_links, seeds
from orchestrate_worktrees.system.checkout_rules import Rules
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_SETTINGS = r"^(user|author|committer|gpg|commit)\."
_TOOLS = re.compile(r"node_modules|vendor|\.pre-commit-config\.yaml|\.?lefthook[\w.-]*")


def may_exist(repository: Repository, git: Git) -> bool:
    return Rules.read(git, repository.common).may_have_hook(*_HOOKS)


def settings(git: Git) -> list[str]:
    """As `-c` takes them. An include may apply to the user's checkout or branch alone."""
    listing = git.answer("config", "-z", "--get-regexp", _SETTINGS) or ""
    return [entry.replace("\n", "=", 1) for entry in listing.split("\0")[:-1]]


def equip(repository: Repository, git: Git, worktree: Path) -> Path:
    """Copy in the hooks and installed tools of `git`'s checkout that setup has not made, and return the hooks' folder.

    They are copies, as a hook may install into them.
    """
    root = git.folder
    for code, path in () if git.is_bare() else git.status("-unormal", "--ignored=matching", "--ignore-submodules=all"):
        path = path.rstrip("/")
        is_tool = _TOOLS.fullmatch(path.rpartition("/")[2]) or (root / path / "pyvenv.cfg").is_file()
        if code in ("??", "!!") and is_tool and (worktree / path).parent.is_dir():
            _copy(root, worktree, path)
    given = git.with_hooks().answer("config", "--type=path", "core.hooksPath") or str(repository.common / "hooks")
    folder = Path(os.path.normpath(root / given))
    if os.path.isabs(given) or not folder.is_relative_to(root) or folder.is_relative_to(repository.common):
        return folder
    for path, is_folder in copying.walk(root, str(folder.relative_to(root))) if folder.is_dir() else ():
        if not is_folder and not os.path.lexists(worktree / path):
            copying.copy_into(root, worktree, path)
    return worktree / folder.relative_to(root)


def without_post_commit(hooks: Path, scratch: Path) -> Path:
    """A hooks folder for commits that may never land, which such a hook might push or announce."""
    if not os.path.lexists(hooks / "post-commit"):
        return hooks
    scratch.mkdir(exist_ok=True)
    for name in _HOOKS:
        real = shlex.quote(str(hooks / name))
        files.write(scratch / name, f'#!/bin/sh\n[ ! -x {real} ] || exec {real} "$@"\n', 0o700)
    return scratch


def _copy(root: Path, worktree: Path, path: str) -> None:
    if not os.path.lexists(worktree / path):
        copying.copy_into_existing(root, worktree, path)
        seeds.detach_environment(root, worktree, path)
        own_links.redirect(root, worktree, [path])

"""What the user's git settings add to a checkout: hooks, filters and attributes."""

import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.git import Git, user_file

_SECTIONS = r"^(core|filter|attr|index|hook|includeif)\."
_UNUSUAL = r"core\.(sparsecheckout|splitindex|ignorestat|checkstat|attributesfile)"


class Rules(NamedTuple):
    config: str
    common: Path

    @classmethod
    def read(cls, git: Git, common: Path) -> "Rules":
        return cls(git.with_hooks().answer("config", "--get-regexp", _SECTIONS) or "", common)

    def inside(self, worktree: Git) -> "Rules":
        """A conditional include may apply to one worktree and not to another."""
        return self.read(worktree, self.common) if self._sets(r"includeif\.") else self

    def may_have_hook(self, name: str) -> bool:
        return self._sets(r"core\.hookspath|hook\.") or os.path.lexists(self.common / "hooks" / name)

    def checking_out(self, git: Git) -> Git:
        """The git to add a worktree and write its files with. One that runs no hook or filter is cheaper to start."""
        return git.with_hooks() if self._sets(r"filter\.") or self.may_write_objects else git

    @property
    def may_write_objects(self) -> bool:
        """Whether writing the files runs a program that might. Git LFS keeps a store of its own."""
        hooks = ("post-index-change", "reference-transaction")
        return self._sets(r"filter\.(?!lfs\.)") or any(map(self.may_have_hook, hooks))

    @property
    def digest(self) -> str:
        """Stands for all that decides what a checkout writes, besides the commit. Empty where we cannot tell."""
        if self._sets(_UNUSUAL):
            return ""
        attributes = [files.read(path) for path in (self.common / "info/attributes", user_file("attributes"))]
        return f"{zlib.crc32(ascii([self.config, attributes]).encode())} {files.UMASK}"

    def _sets(self, key: str) -> bool:
        return re.search(f"^({key})", self.config, re.MULTILINE) is not None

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
# Git LFS keeps a store of its own.
_FILTER_BESIDES_LFS = r"filter\.(?!lfs\.(required \w+|\w+ git-lfs [\w% -]+)$)"


class Rules(NamedTuple):
    config: str
    common: Path
    read_in: Path
    config_changed_at: float | None

    @classmethod
    def read(cls, git: Git, common: Path) -> "Rules":
        changed_at = files.modified_at(common / "config")
        return cls(git.with_hooks().answer("config", "--get-regexp", _SECTIONS) or "", common, git.folder, changed_at)

    def now_in(self, git: Git) -> "Rules":
        """A setup command may have installed hooks since, and a conditional include may apply to one worktree."""
        changed = files.modified_at(self.common / "config") != self.config_changed_at
        conditional = git.folder != self.read_in and self._sets(r"includeif\.")
        return self.read(git, self.common) if changed or conditional else self

    def may_have_hook(self, *names: str) -> bool:
        return self._sets(r"core\.hookspath|hook\.") or any(os.path.lexists(self.common / "hooks" / n) for n in names)

    def checking_out(self, git: Git) -> Git:
        """The git to add a worktree and write its files with. One that runs no hook or filter is cheaper to start."""
        return git.with_hooks() if self._hooks_into_writing or self._sets(r"filter\.") else git

    @property
    def may_write_objects(self) -> bool:
        """Whether writing the files runs a program that might."""
        return self._hooks_into_writing or self.has_own_filters

    @property
    def has_own_filters(self) -> bool:
        return self._sets(_FILTER_BESIDES_LFS)

    @property
    def digest(self) -> str:
        """Stands for all that decides what a checkout writes, besides the commit. Empty where we cannot tell."""
        if self._sets(_UNUSUAL):
            return ""
        attributes = [files.read(path) for path in (self.common / "info/attributes", user_file("attributes"))]
        return f"{zlib.crc32(ascii([self.config, attributes]).encode())} {files.UMASK}"

    @property
    def _hooks_into_writing(self) -> bool:
        return self.may_have_hook("post-index-change", "reference-transaction")

    def _sets(self, key: str) -> bool:
        return re.search(f"^({key})", self.config, re.MULTILINE) is not None

"""What seeding, setup and verify have put in a worktree, noted as each of them ends."""

import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from orchestrate_worktrees.core import credentials, lines
from orchestrate_worktrees.core.paths import is_env_file, is_under
from orchestrate_worktrees.system import files, fingerprints, ignored
from orchestrate_worktrees.system.fingerprints import Fingerprint
from orchestrate_worktrees.system.git import SUBMODULE, Change, Git
from orchestrate_worktrees.system.sharing import walking
from orchestrate_worktrees.system.store import load_json, save_json

T = TypeVar("T")

_BULK = 200  # files in one folder: from here on it holds data or build output, rather than settings
_MAX_READ_CLOSELY = 300


class Edit(NamedTuple):
    """Context that git can see: a change to a tracked file, or a draft. Each side is "<mode> <object id>"."""

    path: str
    before: str
    after: str
    secret: bool  # otherwise it is a draft of the user's, which a worker may finish


@dataclass
class Inventory:
    edits: list[Edit] = field(default_factory=list)
    private: list[str] = field(default_factory=list)  # untracked files that never enter a commit of ours
    caches: list[str] = field(default_factory=list)  # nor do these folders
    fingerprints: list[Fingerprint] = field(default_factory=list)
    reproducible: dict[str, list[int]] = field(default_factory=dict)  # the ignored files of setup and verify
    # While one of those runs: the ignored files that were there before, and are not reproducible.
    made: dict[str, list[int]] | None = None

    @classmethod
    def load(cls, folder: Path) -> "Inventory":
        try:
            found = cls(**load_json(folder / "inventory.json"))
        except FileNotFoundError:
            return cls()
        found.edits = list(map(Edit._make, found.edits))
        found.fingerprints = list(map(Fingerprint._make, found.fingerprints))
        return found

    def save(self, folder: Path) -> None:
        self.edits, self.private, self.caches = _unique(self.edits), _unique(self.private), _unique(self.caches)
        self.fingerprints = list({(each.path, each.digest): each for each in self.fingerprints}.values())
        save_json(folder / "inventory.json", self)

    def note_made(self, root: Path, untracked: Iterable[str], seeds: Collection[str]) -> None:
        """Before setup or verify, which must not get the credit for these."""
        found = ignored.stamps(root, (path for each in self._files(root, untracked, seeds) for path in each))
        self.made = {path: stamp for path, stamp in found.items() if self.reproducible.get(path) != stamp}

    def note_reproducible(self, root: Path, untracked: Iterable[str], seeds: Collection[str]) -> None:
        if self.made is not None:
            inodes = {stamp[0] for stamp in self.made.values()}  # verify may have moved a worker's file
            found = ignored.stamps(root, (path for each in self._files(root, untracked, seeds) for path in each))
            self.reproducible = {
                path: stamp
                for path, stamp in found.items()
                if path not in self.made and stamp[0] not in inodes and not is_env_file(path)
            }

    def note_private(self, root: Path, untracked: Iterable[str], seeds: Collection[str]) -> None:
        """After seeding or setup: all that they left out of git's sight. `seeds` are private by their paths already."""
        if self.made is not None:
            left = self._files(root, untracked, seeds, self.caches)
            groups = [[path for path in each if path not in self.made] for each in left]
            self.private += [path for group in groups for path in group]
            self._take_fingerprints(root, groups + [list(ignored.files_under(root, seed)) for seed in seeds])

    def note_changes(self, git: Git, changes: Iterable[Change], seeded: Collection[str]) -> None:
        """After seeding or setup: what git sees of them. Only a seed can be a draft."""
        root, private = git.folder, []
        for path, kind, old, new in changes:
            if kind == "D" or new.startswith(SUBMODULE):
                continue
            is_seed = is_under(path, seeded)
            if kind != "A":
                self._note_edit(git, Edit(path, old, new, secret=not is_seed))
            elif is_seed and not _looks_private(root / path):
                self.edits.append(Edit(path, old, new, secret=False))
            elif folder := ignored.cache_around(root, path):
                self.caches.append(folder)
            else:
                private.append(path)
        self.private += private
        self._take_fingerprints(root, [[path] for path in private])

    def _note_edit(self, git: Git, edit: Edit) -> None:
        text = os.fsdecode(fingerprints.read(git.folder / edit.path, 8_000_000)[1])
        if edit.secret or credentials.evident(text):
            added = lines.added(git.content(edit.path, edit.before), text)
            edit = edit._replace(secret=edit.secret or bool(credentials.evident(added)))
            self.fingerprints += [fingerprints.of_text(edit.path, added, edit.after)] if edit.secret else []
        self.edits.append(edit)

    def _take_fingerprints(self, root: Path, groups: list[list[str]]) -> None:
        few = (path for group in groups if len(group) <= _BULK for path in group)
        closely = set(sorted(few, key=lambda path: path.count("/"))[:_MAX_READ_CLOSELY])
        with walking:
            for path in (path for group in groups for path in group):
                take = fingerprints.of_file if path in closely else fingerprints.of_bulk_file
                try:
                    self.fingerprints.append(take(root, path))
                except (FileNotFoundError, PermissionError):
                    continue  # a server that setup started may still be at work; what we cannot read, git cannot

    @staticmethod
    def _files(
        root: Path, untracked: Iterable[str], seeds: Collection[str], caches: list[str] | None = None
    ) -> list[list[str]]:
        roots = (path for path in untracked if not is_under(path, seeds))
        return [
            [path for path in ignored.files_under(root, each, caches) if not is_under(path, seeds)] for each in roots
        ]


def _looks_private(file: Path) -> bool:
    mode = file.lstat().st_mode
    is_guarded = stat.S_ISREG(mode) and not mode & 0o044 and ~files.UMASK & 0o044
    return bool(is_guarded or credentials.evident(os.fsdecode(fingerprints.read(file)[1])))


def _unique(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))

"""What seeding, setup and verify have put in a worktree, noted as each of them ends."""

import os
import re
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from orchestrate_worktrees.core import credentials
from orchestrate_worktrees.core.paths import is_env_file, is_under
from orchestrate_worktrees.system import files, fingerprints, ignored, lines
from orchestrate_worktrees.system.fingerprints import Fingerprint
from orchestrate_worktrees.system.git import SUBMODULE, Change, Git
from orchestrate_worktrees.system.ignored import Caches
from orchestrate_worktrees.system.scanning import Scan
from orchestrate_worktrees.system.sharing import walking
from orchestrate_worktrees.system.store import load_json, save_json

T = TypeVar("T")

_BULK = 200  # files in one folder: from here on it holds data or build output, rather than settings
_MAX_READ_CLOSELY = 300


class Edit(NamedTuple):
    """Context that git can see: a change to a tracked file, or a new file. Each side is "<mode> <object id>"."""

    path: str
    before: str
    after: str
    secret: bool  # otherwise it becomes work once the worker builds on it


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

    def note_made(self, scan: Scan, seeds: Collection[str]) -> None:
        """Before setup or verify, which must not get the credit for these."""
        found = ignored.stamps(scan.root, chain(*_files(scan.caches(), scan.untracked, seeds)))
        self.made = {path: stamp for path, stamp in found.items() if self.reproducible.get(path) != stamp}

    def note_reproducible(self, scan: Scan, seeds: Collection[str]) -> None:
        if self.made is not None:
            inodes = {stamp[0] for stamp in self.made.values()}  # verify may have moved a worker's file
            found = ignored.stamps(scan.root, chain(*_files(scan.caches(), scan.ignored + scan.repositories, seeds)))
            self.reproducible = {
                path: stamp
                for path, stamp in found.items()
                if path not in self.made and stamp[0] not in inodes and not is_env_file(path)
            }

    def note_private_seeds(self, scan: Scan, seeds: Collection[str]) -> None:
        """They are private by their paths already. Setup may change them."""
        self.fingerprints += _fingerprints(scan.root, [list(scan.caches().other_files(seed)) for seed in seeds])

    def note_untracked(self, scan: Scan, seeds: Collection[str]) -> None:
        """After setup or a hook: all that it left out of git's sight."""
        if self.made is not None:
            caches = scan.caches()
            groups = [
                [path for path in each if path not in self.made] for each in _files(caches, scan.untracked, seeds)
            ]
            self.caches += caches.passed_over
            self.private += chain(*groups)
            self.fingerprints += filter(_is_telling, _fingerprints(scan.root, groups))

    def note_changes(self, git: Git, scan: Scan, changes: Iterable[Change], seeded: Collection[str]) -> None:
        """After seeding or setup: what git sees of them."""
        caches, private, generated = scan.caches(), [], []
        for path, kind, old, new in changes:
            if kind == "D" or new.startswith(SUBMODULE):
                continue
            is_seed = is_under(path, seeded)
            if kind != "A":
                self._note_edit(git, Edit(path, old, new, secret=not is_seed))
            elif not is_seed and (cache := caches.around(path) or (caches.is_cache(path, False) and path)):
                self.caches.append(cache)
            elif _looks_private(scan.root / path):
                private.append(path)
            else:
                self.edits.append(Edit(path, old, new, secret=False))
                generated += [] if is_seed or _is_lock_file(path) else [[path]]
        self.private += private
        self.fingerprints += _fingerprints(scan.root, [[path] for path in private])
        self.fingerprints += filter(_is_telling, _fingerprints(scan.root, generated))

    def _note_edit(self, git: Git, edit: Edit) -> None:
        path = edit.path
        on_disk = os.fsdecode(fingerprints.read(git.folder / path, fingerprints.SEARCHED)[1])
        if not (edit.secret or _is_lock_file(path) or credentials.possible(on_disk)):
            self.edits.append(edit)  # most drafts, and it spares us two calls to git
            return
        before, after = git.content(path, edit.before), git.content(path, edit.after)
        added = lines.added(before, after)
        # Half of a lock file's change is of no use, and nor is half of a new layout. They land whole, or not at all.
        if (_is_lock_file(path) and not credentials.evident(added)) or lines.only_reformats(before, after):
            return
        if edit.secret or lines.adds_credential(before, after):
            edit = edit._replace(secret=True)
            self.fingerprints.append(fingerprints.of_text(path, added, edit.after))
        self.edits.append(edit)


def _files(caches: Caches, roots: Iterable[str], seeds: Collection[str]) -> list[list[str]]:
    own = (root for root in roots if not is_under(root, seeds))
    return [[path for path in caches.other_files(root) if not is_under(path, seeds)] for root in own]


def _fingerprints(root: Path, groups: list[list[str]]) -> list[Fingerprint]:
    few = (path for group in groups if len(group) <= _BULK for path in group)
    closely, found = set(sorted(few, key=lambda path: path.count("/"))[:_MAX_READ_CLOSELY]), []
    with walking:
        for path in chain(*groups):
            # A server that setup started may still be at work. What we cannot read, git cannot either.
            with suppress(FileNotFoundError, PermissionError):
                found.append((fingerprints.of_file if path in closely else fingerprints.of_bulk_file)(root, path))
    return found


def _is_telling(generated: Fingerprint) -> bool:
    """Builds make many files with a few short words, such as `export {};`, that a worker may write too."""
    text = " ".join(generated.lines)
    return not 0 < len(text) < fingerprints.MIN_QUOTED or bool(re.search(r"[\w-]{8}|\d", text))


def _is_lock_file(path: str) -> bool:
    return path.endswith((".lock", ".lockb", "-lock.json", "-lock.yaml", "shrinkwrap.json", ".lock.json", "go.sum"))


def _looks_private(file: Path) -> bool:
    mode = file.lstat().st_mode
    is_guarded = stat.S_ISREG(mode) and not mode & 0o044 and ~files.UMASK & 0o044
    return bool(is_guarded or credentials.evident(os.fsdecode(fingerprints.read(file)[1])))


def _unique(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))

"""Keep context out of a worker's commits by its content, wherever the worker has put it."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchestrate_worktrees.core.lazy import lazy
from orchestrate_worktrees.core.paths import is_under, parents
from orchestrate_worktrees.system import copying, fingerprints, lines
from orchestrate_worktrees.system.fingerprints import MIN_QUOTED, MIN_SIZE, SEARCHED, Fingerprint, significant_lines
from orchestrate_worktrees.system.git import ABSENT, SUBMODULE, Change, Git
from orchestrate_worktrees.system.ignored import Caches
from orchestrate_worktrees.system.inventory import Edit, Inventory

_MIN_BULK = 64  # bytes: the smallest of a build's many files turn up by chance


class OwnPart(NamedTuple):
    entry: str  # what may be committed at that path
    why_withheld: str | None = None


class Sieve:
    """`base` is the tree that the work builds on: what it holds is no secret."""

    def __init__(
        self,
        git: Git,
        worktree: Path,
        inventory: Inventory,
        private: Collection[str],
        base: str,
        is_on_disk: Callable[[Change], bool] = lambda change: False,
    ) -> None:
        self._git, self._worktree, self._inventory, self._private = git, worktree, inventory, private
        self._base, self._is_on_disk = base, is_on_disk
        self._contents: dict[str, str] = {}

    def own_part(self, change: Change) -> OwnPart:
        """What is left of a changed file once the context is taken out."""
        path, kind, old, new = change
        if kind == "D" or new.startswith(SUBMODULE):
            return OwnPart(new)
        if kind == "A" and (is_under(path, self._private) or self._is_in_moved_cache(path)):
            return OwnPart(old, "it is context")
        if not (self._inventory.edits or self._inventory.fingerprints):
            return OwnPart(new)
        size, text = self._read(change)
        source = path if kind != "A" else self._source_of(change, text) if size >= MIN_SIZE else path
        edits = [edit for edit in self._inventory.edits if edit.path == source]
        # A renamed file that is held back must not land as a deletion.
        untouched = edits[0].before if edits and kind == "A" and self._has_moved(edits[0].path) else old
        if any(not edit.before.startswith(ABSENT) for edit in edits):
            text = self._content(path, new)  # all of it, and with the line ends that its other versions have
        own = text
        for edit in reversed(edits):
            if edit.before.startswith(ABSENT):
                if kind == "A" and new == edit.after:
                    return OwnPart(old, f"it is {edit.path} unchanged, which is context")
            elif (rest := self._without(edit, change, own)) is not None:
                own = rest
            elif edit.secret:
                return OwnPart(untouched, "the edit overlaps lines that are context")
        if leaked := self._found_in(change, own, size if own == text else len(os.fsencode(own))):
            return OwnPart(untouched, f"it holds content of {leaked}, which is context")
        return OwnPart(new if own == text else f"{new[:6]} {self._git.store(path, own)}")

    def is_private_copy(self, change: Change) -> bool:
        """Whether it is byte for byte a private file as we noted it."""
        size, text = self._read(change)
        return fingerprints.digest_of(size, os.fsencode(text)) in self._by_digest

    def _read(self, change: Change) -> tuple[int, str]:
        if self._is_on_disk(change):
            with suppress(OSError):  # a running worker has removed it since
                size, content = fingerprints.read(self._worktree / change.path, SEARCHED)
                return size, os.fsdecode(content)
        text = self._git.content(change.path, change.new)
        return len(os.fsencode(text)), text

    def _content(self, path: str, entry: str) -> str:
        if entry not in self._contents:
            self._contents[entry] = self._git.content(path, entry)
        return self._contents[entry]

    def _has_moved(self, path: str) -> bool:
        return copying.is_vacant(self._worktree / path)

    def _is_in_moved_cache(self, path: str) -> bool:
        suspects = (folder for folder in parents(path) if folder.rpartition("/")[2] in self._moved_caches)
        return any(map(Caches(self._worktree).is_cache, suspects))

    @lazy
    def _moved_caches(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self._inventory.caches if self._has_moved(path)}

    @lazy
    def _travelling(self) -> list[Edit]:
        """The edits to look for under other names. A copy of a draft is the worker's to make."""
        return [edit for edit in self._inventory.edits if edit.secret or self._has_moved(edit.path)]

    def _source_of(self, added: Change, text: str) -> str:
        """The path of the context that a new file was moved or copied from, or else its own."""
        own = significant_lines(text) if self._travelling else set()
        for edit in self._travelling:
            if edit.after == added.new:
                return edit.path
            if not edit.before.startswith(ABSENT):
                before, after = (
                    significant_lines(self._content(edit.path, side)) for side in (edit.before, edit.after)
                )
                if 2 * len(after & own) >= len(after) and (after - before) & own:
                    return edit.path
        return added.path

    def _without(self, edit: Edit, change: Change, text: str) -> str | None:
        """None where the worker's lines and the context's cannot be parted."""
        before, after = self._content(edit.path, edit.before), self._content(edit.path, edit.after)

        def take_out(version: str) -> str | None:
            if version in (before, after):
                return before
            if "\0" in before + after + version:
                return None
            return lines.take_out(before, after, version) if edit.secret else lines.replay(after, before, version)

        # The user may have committed their edit since, and the worker merged that.
        if change.old != edit.before and change.path in self._base_files:
            committed = self._content(change.path, self._base_files[change.path])
            if take_out(committed) not in (None, committed):
                return text
        return take_out(text)

    @lazy
    def _base_files(self) -> dict[str, str]:
        return self._git.files(self._base)

    @lazy
    def _base_objects(self) -> set[str]:
        return {entry[7:] for entry in self._base_files.values()}

    @lazy
    def _by_digest(self) -> dict[str, Fingerprint]:
        return {each.digest: each for each in self._inventory.fingerprints}

    @lazy
    def _read_closely(self) -> list[Fingerprint]:
        return [each for each in self._inventory.fingerprints if each.lines or each.credentials]

    def _found_in(self, change: Change, text: str, size: int) -> str | None:
        """The private file of which this text holds the whole, all the lines, or a credential."""
        twin = self._by_digest.get(fingerprints.digest_of(size, os.fsencode(text[: fingerprints.SAMPLE])))
        is_twin = twin and size >= (MIN_SIZE if twin.lines or self._has_moved(twin.path) else _MIN_BULK)
        if twin and is_twin and not self._is_public(change, twin.lines):
            return twin.path
        own = significant_lines(text) if self._read_closely else set()
        for each in self._read_closely:
            if any(not self._is_public(change, [value]) for value in each.credentials if value in text):
                return each.path
            if each.lines and own.issuperset(each.lines):
                enough = MIN_SIZE if each.path == change.path or self._has_moved(each.path) else MIN_QUOTED
                if sum(map(len, each.lines)) >= enough and not self._is_public(change, each.lines):
                    return each.path
        return None

    def _is_public(self, change: Change, texts: list[str]) -> bool:
        """Whether the base has this very file, or each of these texts."""
        if change.new[7:] in self._base_objects:
            return True
        earlier = self._content(change.path, self._base_files[change.path]) if change.path in self._base_files else ""
        wanted = [text for text in texts if text not in earlier]
        if wanted:
            search = ("grep", "-h", "-I", "-F", "--no-color", "-f", "-", self._base, "--")
            earlier = self._git.attempt(*search, stdin="\n".join(wanted) + "\n")[1]
        return bool(texts) and all(text in earlier for text in wanted)

"""Capture seeds once, and copy them into worktrees."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from orchestrate_worktrees.core.model import Run
from orchestrate_worktrees.core.paths import folders_of, is_env_file, is_under, parents
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.system import copying, lines, own_links, own_python
from orchestrate_worktrees.system.git import Change, Git
from orchestrate_worktrees.system.store import Store, load_json, save_json

MAX_PATHSPECS = 200


@dataclass
class Capture:
    """The seeds that one launch added. Their files lie beside the manifest."""

    paths: list[str]
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # in the base commit, and gone from the checkout
    live: list[str] = field(default_factory=list)  # ignored, so copied from the checkout when a worker starts
    private: list[str] = field(default_factory=list)  # untracked .env* files


def pathspec(paths: Collection[str]) -> list[str]:
    """Arguments that narrow a git command to `paths`, unless they are too many for a command line."""
    return ["--", *paths] if len(paths) <= MAX_PATHSPECS else []


def capture(store: Store, run: Run) -> None:
    """Capture the run's seeds that are not captured yet."""
    known = {path for _, earlier in _captures(store) for path in earlier.paths}
    paths = sorted({path for matched in run.seeds.values() for path in matched} - known)
    if not paths:
        return
    root, found = Path(run.repo_root), _survey(run, paths)
    store.repository.make_folder(store.seeds)
    folder = Path(mkdtemp(dir=store.seeds))
    earlier = {path: place for place, captured in _captures(store) for path in captured.files}
    for path in found.files:
        copying.copy_into(earlier.get(path, root), folder / "files", path)
    save_json(folder / "manifest.json", found)


def _survey(run: Run, paths: list[str]) -> Capture:
    root, git, found = Path(run.repo_root), Git(Path(run.repo_root)), Capture(paths)
    ours = {os.path.relpath(path, root) for path in (run.coordination_dir, *(w.worktree for w in run.workers))}
    above_ours = folders_of(ours)
    status = git.status("-uall", "--ignored=matching", *pathspec(paths))
    # A repository inside the checkout is as opaque to git as an ignored folder.
    opaque = {path.rstrip("/") for code, path in status if code == "!!" or path.endswith("/")}
    untracked = {path for code, path in status if code == "??" or "A" in code}

    def is_live(path: str) -> bool:
        return is_under(path, opaque) and path not in above_ours

    def is_skipped(path: str) -> bool:
        return is_under(path, ours) or path.endswith("/.git")

    wanted = set(paths)
    for seed in paths:
        if any(parent in wanted for parent in parents(seed)):
            continue
        for path, is_folder in copying.walk(root, seed, lambda folder: not is_live(folder) and not is_skipped(folder)):
            if not is_skipped(path):
                (found.live if is_live(path) else found.folders if is_folder else found.files).append(path)
    found.private = [path for path in found.files if path in untracked and is_env_file(path)]
    present = {*found.files, *found.live}
    for entry in git.entries("ls-tree", "-r", "-z", run.base, *pathspec(paths)):
        path = entry.partition("\t")[2]
        if not entry.startswith("160000") and is_under(path, wanted) and path not in present:
            found.deleted.append(path)
    return found


def _captures(store: Store) -> Iterator[tuple[Path, Capture]]:
    for manifest in sorted(store.seeds.glob("*/manifest.json"), key=os.path.getmtime):
        yield manifest.parent / "files", Capture(**load_json(manifest))


def _selected(store: Store, seed_paths: Collection[str]) -> Iterator[tuple[Path, Capture]]:
    """The part of each capture that these seed paths ask for."""
    for folder, whole in _captures(store) if seed_paths else ():
        wanted = set(seed_paths).intersection(whole.paths)
        part = Capture(
            **{key: [path for path in paths if is_under(path, wanted)] for key, paths in vars(whole).items()}
        )
        # A seed inside an ignored folder that another worker takes whole.
        part.live += [
            path for path in wanted if any(parent in whole.live and parent not in part.live for parent in parents(path))
        ]
        yield folder, part


def private_paths(store: Store, seed_paths: Collection[str]) -> set[str]:
    """The seeds that never enter a commit, whatever the worktree's own ignore rules say."""
    return {path for _, part in _selected(store, seed_paths) for path in (*part.live, *part.private)}


def original(store: Store, seed_paths: Collection[str]) -> dict[str, Path]:
    """Where the captured copy of each seeded file is."""
    return {path: folder / path for folder, part in _selected(store, seed_paths) for path in part.files}


def detach_environment(checkout: Path, worktree: Path, path: str) -> None:
    """A seeded Python environment must lead neither to the original nor to the checkout's code."""
    original, copy = checkout / path, worktree / path
    if os.path.isfile(copy / "pyvenv.cfg") and (copy / "bin").is_dir():
        if copy.is_symlink():
            copy.unlink()
            shutil.copytree(original, copy, symlinks=True)
        own_python.relocate(copy, original, str(checkout), str(worktree))


def carried_over(git: Git, change: Change, edited: Path) -> str | None:
    """Return the file's new version with the uncommitted edits that `edited` makes to its old one, if they fit."""
    if change.kind != "M" or not change.new.startswith("100") or edited.is_symlink() or not edited.is_file():
        return None
    old, new = git.content(change.path, change.old), git.content(change.path, change.new)
    text = os.fsdecode(edited.read_bytes())
    if ("\r\n" in old) != ("\r\n" in text):  # git converts them anyway
        old, new = (re.sub("\r?\n", "\r\n" if "\r\n" in text else "\n", each) for each in (old, new))
    return None if "\0" in old + new + text else lines.replay(old, text, new, beside=lines.adds_credential(old, text))


def plant(
    store: Store,
    run: Run,
    seed_paths: Collection[str],
    worktree: Path,
    newer: Sequence[Change],
    unwanted: Collection[str] = (),
) -> None:
    """Copy seeds into a worktree. The `newer` changes, made since the base, win where a seed's lines meet them."""
    skipped = {*unwanted, *(change.path for change in newer)}
    above_skipped = folders_of(skipped)

    def wanted(paths: list[str]) -> list[str]:
        return [path for path in paths if not is_under(path, skipped) and path not in above_skipped]

    captured = original(store, seed_paths) if newer else {}
    for change in (change for change in newer if change.path in captured and change.path not in unwanted):
        merged = carried_over(Git(worktree), change, captured[change.path])
        if merged is not None:
            (worktree / change.path).write_bytes(os.fsencode(merged))
            shutil.copymode(captured[change.path], worktree / change.path)
    planted: list[str] = []
    for folder, part in _selected(store, seed_paths):
        for path in wanted(part.deleted):
            copying.remove(copying.unlinked_path(worktree, path))
        for path in wanted(part.folders):
            copying.make_room(worktree, f"{path}/.")
            if os.path.isdir(source := Path(run.repo_root, path)):
                (worktree / path).chmod(source.stat().st_mode | 0o700)
        for path in wanted(part.files):
            copying.copy_into_existing(folder, worktree, path)
        for path in wanted(part.live):
            if not os.path.lexists(Path(run.repo_root, path)):
                raise OrchestrateError(f'the ignored seed "{path}" is gone from {run.repo_root}')
            copying.copy_into_existing(Path(run.repo_root), worktree, path)
        for path in wanted(part.folders + part.live):
            detach_environment(Path(run.repo_root), worktree, path)
        planted += wanted(part.files + part.live)
    own_links.redirect(Path(run.repo_root), worktree, planted)

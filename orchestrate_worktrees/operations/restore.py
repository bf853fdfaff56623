"""List what `clean` saved, and bring it back."""

from dataclasses import dataclass
from pathlib import Path

from orchestrate_worktrees.core.names import slugify, suffixes, suggestion
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.saving import KEPT_FILES, LFS_FILES, MANIFEST, Saved
from orchestrate_worktrees.system import copying, lfs, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import load_json


@dataclass(frozen=True)
class Restored:
    saved: Saved
    branch: str
    worktree: Path


def saved_in(repository: Repository, session: str | None) -> list[Saved]:
    """Newest first."""
    manifests = repository.saved.glob(f"{session or '*'}/*/*/{MANIFEST}")
    found = (Saved(**load_json(path) | {"folder": str(path.parent)}) for path in manifests)
    return sorted(found, key=lambda saved: saved.saved_at, reverse=True)


def restore(repository: Repository, session: str | None, name: str, stamp: str | None = None) -> Restored:
    """Put a worker's newest saved work in a new branch and worktree, which then belong to the user."""
    everything = saved_in(repository, session)
    own = [
        saved
        for saved in everything
        if saved.worker == slugify(name) and stamp in (None, Path(saved.folder).parent.name)
    ]
    if not own:
        hint = "list what was saved with `orchestrate restore`"
        names = sorted({saved.worker for saved in everything})
        raise OrchestrateError(
            f'nothing was saved for "{name}"', suggestion(name, names) if names and not stamp else hint
        )
    saved = next((saved for saved in own if saved.ref or saved.kept or saved.other_refs), None)
    if saved is None:
        raise OrchestrateError(f"{name} had no unlanded work", f"its handoff and log are in {own[0].folder}")
    git = Git(repository.root)
    revision = saved.ref or saved.start
    # Kept files alone need no particular commit under them.
    commit = (revision and git.commit_of(revision)) or (None if saved.ref else git.commit_of("HEAD"))
    if commit is None:
        raise OrchestrateError(f"{revision} is no longer in the repository", f"see {saved.folder}")
    branches = git.branches()
    for suffix in suffixes():
        branch, path = (f"restored-{saved.session}-{saved.worker}{suffix}", Path(f"{saved.worktree}-restored{suffix}"))
        if branch not in branches and copying.is_vacant(path):
            break
    lfs.put_back(git, repository.common, Path(saved.folder, LFS_FILES))
    worktrees.add(repository, git, path, commit, "--no-track", "-b", branch)
    for kept in saved.kept:
        copying.copy_into_existing(Path(saved.folder, KEPT_FILES), path, kept)
    return Restored(saved, branch, path)

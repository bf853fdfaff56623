"""Give a new worktree its submodules."""

from pathlib import Path

from orchestrate_worktrees.system.git import Git, git_in
from orchestrate_worktrees.system.repository import Repository


def check_out(repository: Repository, original: Path, git: Git, nested: bool = False) -> None:
    """Check out the submodules that `original` has, from its objects rather than the network."""
    for path, name in _names(git).items():
        source = original / path
        if not (source / ".git").exists() or not (git.folder / path).is_dir():
            continue
        if (holder := _holder(repository, source, name, git.resolve(f"HEAD:{path}"))) is None:
            continue  # it stays empty, as in any new worktree
        if nested:
            git("submodule", "--quiet", "init", "--", path)
        local = (f"submodule.{name}.url={holder}", f"submodule.{name}.active=true", "protocol.file.allow=always")
        git(
            *(word for setting in local for word in ("-c", setting)),
            "submodule",
            "--quiet",
            "update",
            "--checkout",
            "--",
            path,
        )
        inner = git.at(git.folder / path)
        if (inner.folder / ".git").exists():
            if url := git.at(source).answer("config", "remote.origin.url"):
                inner("config", "remote.origin.url", url)
            check_out(repository, source, inner, nested=True)


def _holder(repository: Repository, source: Path, name: str, commit: str | None) -> Path | None:
    """A repository on this machine that has the commit. A worker may have made or fetched it."""
    if commit is None or Git(source).commit_of(commit):
        return source
    of_workers = (*repository.common.glob("worktrees/*/modules"), *repository.saved.glob("*/*/*/git/modules"))
    modules = (folder / name for folder in of_workers if (folder / name / "objects").is_dir())
    return next((module for module in modules if git_in(module).commit_of(commit)), None)


def _names(git: Git) -> dict[str, str]:
    """Each submodule's name by its path."""
    if not (git.folder / ".gitmodules").is_file():
        return {}
    listing = git.answer("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    pairs = (entry.split("\n", 1) for entry in listing.split("\0")[:-1])
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, path in pairs}

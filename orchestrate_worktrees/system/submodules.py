"""Give a new worktree its submodules."""

from pathlib import Path

from orchestrate_worktrees.system.git import Git


def check_out(original: Path, git: Git, nested: bool = False) -> None:
    """Check out the submodules that `original` has, from its objects rather than the network."""
    for path, name in _names(git).items():
        source = original / path
        if not (source / ".git").exists() or not (git.folder / path).is_dir():
            continue
        if nested:
            git("submodule", "--quiet", "init", "--", path)
        local = (f"submodule.{name}.url={source}", f"submodule.{name}.active=true", "protocol.file.allow=always")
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
            check_out(source, inner, nested=True)


def _names(git: Git) -> dict[str, str]:
    """Each submodule's name by its path."""
    if not (git.folder / ".gitmodules").is_file():
        return {}
    listing = git.answer("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    pairs = (entry.split("\n", 1) for entry in listing.split("\0")[:-1])
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, path in pairs}

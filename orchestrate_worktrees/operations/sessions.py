"""Work out which session a plan, a name or the current folder means."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from orchestrate_worktrees.core.model import Run, Worker
from orchestrate_worktrees.core.names import listed, slugify, suggestion
from orchestrate_worktrees.errors import UsageError
from orchestrate_worktrees.plan.reading import camel_case, read_plan
from orchestrate_worktrees.system.repository import Repository, discover
from orchestrate_worktrees.system.store import Store

DEFAULT_COORDINATION_ROOT = ".orchestration"


class Target(NamedTuple):
    """A session that was asked for. It may never have been launched."""

    store: Store
    source: dict[str, str]
    coordination_root: Path | None = None  # where its plan says that its files are


def default_name(repository: Repository) -> str:
    return slugify(repository.root.name) or "session"


def find(wanted: str | None) -> Target:
    if wanted and (os.path.isfile(wanted) or wanted.endswith(".json") or "/" in wanted):
        return _by_plan(Path(os.path.abspath(wanted)))
    repository = repository_here()
    name = slugify(wanted) if wanted else _implied_name(repository)
    if not name:
        raise UsageError(f'"{wanted}" is neither a plan nor a session name', "see `orchestrate list`")
    return Target(store_of(repository, name), {"type": "session", "value": wanted or name})


def launched(wanted: str | None) -> Store:
    return _require(find(wanted).store)


def launched_as(name: str) -> Store:
    return _require(store_of(repository_here(), name))


def _require(store: Store) -> Store:
    if store.stored_run() is None:
        names = [other.name for other in Store.all_in(store.repository)]
        hint = suggestion(store.name, names) if names else "launch one with `orchestrate-worktrees PLAN --execute`"
        if (store.repository.root / DEFAULT_COORDINATION_ROOT / store.name).is_dir():
            hint = "its files come from --write-only or from the reference, and only `status` reads those"
        elif not names:
            raise UsageError(f'this repository has no sessions, so none named "{store.name}"', hint)
        raise UsageError(f'this repository has no launched session named "{store.name}"', hint)
    return store


def all_here() -> list[Store]:
    repository = repository_here()
    return [store_of(repository, store.name) for store in Store.all_in(repository)]


def choose(run: Run, names: Sequence[str]) -> list[Worker]:
    """The named workers, in dependency order; all of them when none is named."""
    slugs = {slugify(name): name for name in names}
    for slug, name in slugs.items():
        if slug not in run.by_slug:
            raise UsageError(f'the session "{run.name}" has no worker named "{name}"', suggestion(slug, run.by_slug))
    return [worker for worker in run.in_order if not slugs or worker.slug in slugs]


def choose_one(run: Run, name: str) -> Worker:
    return choose(run, [name])[0]


def named_slugs(run: Run, names: Sequence[str]) -> list[str]:
    """Like `choose`, but none when none is named."""
    return [worker.slug for worker in choose(run, names)] if names else []


def repository_here() -> Repository:
    try:
        repository = discover(Path())
    except UsageError:
        if root := os.environ.get("ORCHESTRATE_REPO_ROOT"):
            return discover(Path(root))
        raise
    # In a submodule, the sessions are usually those of the repository around it.
    if not repository.home.exists():
        for folder in repository.common.parents:
            if (folder / "orchestrate" / "sessions").is_dir() and (folder / "HEAD").exists():
                return Repository(repository.root, folder)
    return repository


def store_of(repository: Repository, name: str) -> Store:
    """A session belongs to the checkout that launched it, whichever worktree we are in."""
    store = Store(repository, name)
    if (run := store.stored_run()) and (
        os.path.exists(f"{run.repo_root}/.git") or repository.common == Path(run.repo_root)
    ):
        store.repository = Repository(Path(run.repo_root), repository.common)
    return store


def _by_plan(path: Path) -> Target:
    plan: dict[str, Any] = {camel_case(key): value for key, value in read_plan(path).items() if value}
    root = Path(os.path.expanduser(str(plan.get("repoRoot", "."))))
    # A relative root was relative to the folder of the launch, which need not be this one.
    try:
        repository = discover(root) if "repoRoot" in plan else repository_here()
    except UsageError:
        if root.is_absolute():
            raise
        repository = repository_here()
    name = slugify(str(plan.get("sessionName", ""))) or _name_of_plan(repository, path)
    coordination = plan.get("coordinationRoot")
    source = {"type": "plan", "value": str(path)}
    return Target(
        store_of(repository, name),
        source,
        Path(os.path.expanduser(str(coordination))).resolve() if coordination else None,
    )


def _name_of_plan(repository: Repository, path: Path) -> str:
    """The default name comes from the checkout that launched the plan."""
    if not Store(repository, default_name(repository)).stored_run():
        for run in (store.run() for store in Store.all_in(repository)):
            if run.plan_file == str(path) or holds(run, repository.root):
                return run.name
    return default_name(repository)


def holds(run: Run, checkout: Path) -> bool:
    return any(worker.worktree == str(checkout) for worker in run.workers)


def _implied_name(repository: Repository) -> str:
    runs = [run for store in Store.all_in(repository) if (run := store.stored_run())]
    names = [run.name for run in runs]
    if around := next((run.name for run in runs if holds(run, repository.root)), None):
        return around
    if (inherited := os.environ.get("ORCHESTRATE_SESSION_NAME")) in names:
        return str(inherited)
    names = [run.name for run in runs if not run.is_delegation] or names
    if not names:  # perhaps from --write-only, or from the reference
        written = (repository.root / DEFAULT_COORDINATION_ROOT).glob("*/*/status.md")
        found = {path.parent.parent.name for path in written}
        names = [*found] if len(found) == 1 else []
    if len(names) > 1:
        raise UsageError(f"this repository has several sessions: {listed(names)}", f"name one, as in `-s {names[0]}`")
    return names[0] if names else default_name(repository)

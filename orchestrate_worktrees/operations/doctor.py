"""Check this machine and repository, and say how to fix what is amiss."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrate_worktrees.core import state
from orchestrate_worktrees.core.agents import AGENTS
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import sessions
from orchestrate_worktrees.operations.observe import observe
from orchestrate_worktrees.plan import launchers
from orchestrate_worktrees.system import copying, programs, worktrees
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import Repository
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Tmux


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "note", "problem"]
    detail: str
    fix: str | None = None


def examine() -> list[Check]:
    git, tmux = _program("git"), _program("tmux")
    checks = [git, tmux, *_harnesses()]
    if git.result == tmux.result == "ok":
        try:
            checks += _leftovers(sessions.repository_here())
        except OrchestrateError as error:
            checks.append(Check("repository", "note", *error.problems[0]))
    return checks


def _program(name: str) -> Check:
    try:
        return Check(name, "ok", programs.require(name))
    except OrchestrateError as error:
        return Check(name, "problem", *error.problems[0])


def _harnesses() -> Iterator[Check]:
    installed = launchers.installed()
    for name, agent in AGENTS.items():
        if name not in installed:
            yield Check(name, "note", f"{agent.title} is not installed", agent.install)
            continue
        try:
            code, output, error = programs.run([name, "--version"], timeout=20)
        except (OrchestrateError, OSError) as failure:
            code, output, error = 1, "", str(failure)
        if code:
            yield Check(name, "problem", f"`{name} --version` failed: {error[-200:]}", agent.install)
        else:
            yield Check(name, "ok", f"{output.strip()[:100]} (login is not checked)")


def _leftovers(repository: Repository) -> list[Check]:
    stores, checks = Store.all_in(repository), list[Check]()
    known: set[str] = set()
    for store in stores:
        try:
            checks.append(_session(store))
            known.update(worker.branch for worker in store.run().workers)
        except OrchestrateError as error:
            checks.append(Check(store.name, "problem", *error.problems[0]))
    git = Git(repository.root)
    checkouts = {branch: path for path, branch in worktrees.checkouts(git).items()}
    for branch in git.branches():
        if branch.startswith("orchestrator-") and branch not in known:
            steps = [["git", "worktree", "remove", str(checkouts[branch])]] if branch in checkouts else []
            fix = " && ".join(map(shlex.join, [*steps, ["git", "branch", "-d", branch]]))
            checks.append(Check("leftover", "note", f"no session owns the branch {branch}", fix))
    launched = {store.tag for store in stores}
    for name in {
        pane.session_name
        for pane in Tmux().panes()
        if pane.session_tag == Store(repository, pane.session_name).tag and pane.session_tag not in launched
    }:
        checks.append(
            Check(
                "leftover", "note", f"the tmux session {name} outlived its session", f"tmux kill-session -t '={name}'"
            )
        )
    if saves := list(repository.saved.glob("*/*/")):
        checks.append(
            Check(
                "saved work",
                "note",
                f"{len(saves)} saved in {repository.saved}",
                "list it with `orchestrate restore`",
            )
        )
    return checks or [Check("leftovers", "ok", "none")]


def _session(store: Store) -> Check:
    seen = observe(store)
    run, states = seen.run, [status.state for status in seen.statuses.values()]
    subject, detail = f"session {store.name}", state.tally(states)
    resume = (
        f"orchestrate-worktrees {shlex.quote(run.plan_file)} --execute --resume"
        if run.plan_file
        else f"orchestrate retry WORKER -s {store.name}"
    )
    if seen.trouble:
        return Check(subject, "problem", seen.trouble, "put that right, and it carries on by itself")
    if gone := [w.worktree for w in run.workers if seen.records[w.slug].ready and copying.is_vacant(Path(w.worktree))]:
        return Check(subject, "note", f"{detail}; the worktree {gone[0]} is gone", f"orchestrate clean -s {store.name}")
    if "interrupted" in states or "not started" in states:
        return Check(subject, "note", detail, f"{resume}, or orchestrate clean -s {store.name}")
    if state.session_state(states) == "active":
        return Check(subject, "ok", detail)
    return Check(subject, "note", f"it has ended: {detail}", f"orchestrate clean -s {store.name}")

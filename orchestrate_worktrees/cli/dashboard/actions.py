"""What each key asks before it acts, and the operation that it then calls. Nothing here touches the screen."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrate_worktrees.core import text
from orchestrate_worktrees.core.model import Worker
from orchestrate_worktrees.core.names import counted, listed
from orchestrate_worktrees.core.state import LIVE
from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations import control, talking, watching
from orchestrate_worktrees.operations.observe import Observation, observe
from orchestrate_worktrees.system.store import Store


class Action(NamedTuple):
    title: str
    body: str
    verb: str
    doing: str
    perform: Callable[[str], str]  # takes what was typed, and says what happened
    takes_text: bool = False
    lasting: bool = False  # what it says stays until it is dismissed


def send(store: Store, seen: Observation, worker: Worker) -> Action:
    ran = seen.records[worker.slug].definition or worker
    typed_in = "This is typed into its pane, followed by Enter."
    is_a_turn = ran.is_headless_agent or seen.records[worker.slug].awaits_answer
    body = "It takes this as a follow-up turn." if is_a_turn else typed_in
    return Action(
        f"Send to {worker.slug}",
        body,
        "send",
        f"Sending to {worker.slug}",
        lambda typed: talking.send(store, worker, typed),
        takes_text=True,
    )


def approve(store: Store, seen: Observation, worker: Worker) -> Action:
    return _answer(store, seen, worker, True)


def deny(store: Store, seen: Observation, worker: Worker) -> Action:
    return _answer(store, seen, worker, False)


def _answer(store: Store, seen: Observation, worker: Worker, approved: bool) -> Action:
    slug, status = worker.slug, seen.statuses[worker.slug]
    if (shown := watching.request(seen, slug)) is None:
        raise OrchestrateError(f"{slug} is {status.state}, and is not waiting for approval", status.reason)

    def perform(_: str) -> str:
        now = observe(store)
        if slug not in now.records or watching.request(now, slug) != shown:
            raise OrchestrateError(f"{slug} no longer asks what was shown, so nothing was answered", "look again")
        talking.answer(store, worker, approved)
        return f"{'Approved' if approved else 'Denied'} {slug}."

    verb = "approve" if approved else "deny"
    return Action(f"{verb.title()} {slug}?", shown, verb, f"Answering {slug}", perform)


def retry(store: Store, seen: Observation, worker: Worker) -> Action:
    def perform(note: str) -> str:
        control.retry(store, worker, note)
        return f"{worker.slug} runs again."

    body = "It runs again in its worktree, and then its skipped dependents do. You may add a note to its brief."
    return Action(f"Retry {worker.slug}", body, "retry", f"Retrying {worker.slug}", perform, takes_text=True)


def stop(store: Store, seen: Observation, worker: Worker) -> Action:
    def perform(_: str) -> str:
        return f"Stopped {worker.slug}." if control.stop(store, [worker]) else f"{worker.slug} was not running."

    body = "This ends it, with all its children. Its worktree stays, and r runs it again."
    if held := [w.slug for w in seen.run.dependents(worker.slug) if seen.records[w.slug].phase == "pending"]:
        body += f"\n\nThese depend on it, and will be skipped: {listed(held)}."
    return Action(f"Stop {worker.slug}?", body, "stop", f"Stopping {worker.slug}", perform)


def merge(store: Store, seen: Observation, worker: Worker) -> Action:
    if (state := seen.statuses[worker.slug].state) != "completed":
        hint = "wait for it to complete" if state in LIVE else "r retries it"
        raise OrchestrateError(f"only completed work can land, and the state of {worker.slug} is {state}", hint)
    return _merge(store, seen, [worker.slug], worker.slug)


def merge_all(store: Store, seen: Observation, worker: Worker) -> Action:
    slugs = [slug for slug, status in seen.statuses.items() if status.state == "completed"]
    if not (slugs := [slug for slug in slugs if seen.records[slug].claimed and not seen.run.by_slug[slug].resolves]):
        raise OrchestrateError("no worker has completed, so there is nothing to land")
    return _merge(store, seen, slugs, counted(len(slugs), "worker"))


def _merge(store: Store, seen: Observation, slugs: list[str], what: str) -> Action:
    if (target := seen.run.target) is None:
        raise OrchestrateError("the session has no branch to land on", "use `orchestrate merge --into BRANCH`")
    body = f"This lands {listed(slugs, 30)} on {target}, if the result passes verify."
    if before := set().union(*(seen.run.ancestors[slug] for slug in slugs)).difference(slugs):
        body += f"\n\nThe work that it builds on lands too: {listed(sorted(before))}."
    return Action(
        f"Merge {what} into {target}?", body, "merge", f"Merging {what}", lambda _: _land(store, slugs), lasting=True
    )


def _land(store: Store, slugs: list[str]) -> str:
    from orchestrate_worktrees.cli import merge_text  # none of these is needed for the first paint
    from orchestrate_worktrees.operations import merge as merging
    from orchestrate_worktrees.operations.candidates import IN_TARGET

    merged = merging.merge(store, slugs, merging.Options())
    verdicts, said = merged.verdicts.values(), merge_text.target_lines(merged)
    for outcome in IN_TARGET:
        if named := [verdict.worker for verdict in verdicts if verdict.outcome == outcome]:
            said.append(f"{outcome.capitalize()}: {listed(named)}.")
    if merged.refusal:
        raise OrchestrateError("\n".join([str(merged.refusal), *said]), merged.refusal.problems[0].hint)
    if left := [verdict for verdict in verdicts if verdict.outcome not in IN_TARGET]:
        why = [f"{v.worker} did not land: {v.reason}\n{text.last_lines(v.output or '', 4, 400)}".strip() for v in left]
        conflict = any(verdict.outcome == "conflict" for verdict in left)
        hint = merge_text.RESOLVE_HINT if conflict else "`orchestrate merge` says more"
        raise OrchestrateError("\n".join([*why[:3], *said]), hint)
    return "\n".join(said)

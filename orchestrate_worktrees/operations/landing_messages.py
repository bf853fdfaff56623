"""The message of each commit that lands."""

import os
from collections.abc import Sequence

from orchestrate_worktrees.core import commit_messages, handoff
from orchestrate_worktrees.operations.candidates import Candidate
from orchestrate_worktrees.system.inventory import Inventory
from orchestrate_worktrees.system.store import Store


def choose(store: Store, candidate: Candidate, own: str | None, paths: Sequence[str]) -> str:
    """`own` is that of the worker's own commit. One that holds a seed's or setup's credential is passed over."""
    if candidate.message:
        return candidate.message.strip()
    run, worker = store.run(), candidate.worker
    places = [run.repo_root, run.coordination_dir, *(each.worktree for each in run.workers)]
    folders = {os.path.expanduser("~"): "~", run.worktree_root: "..", **dict.fromkeys(places, ".")}
    # One such as /app or /root could as well be the path of a web page.
    folders = {folder: name for folder, name in folders.items() if folder.count("/") > 1} | {worker.worktree: "."}
    said = handoff.parse(commit_messages.without_local_paths(store.handoff(worker), folders))
    written = commit_messages.choices(run, worker, said, paths)
    own = own and commit_messages.without_task(worker, own)
    fingerprints = Inventory.load(store.worker_folder(worker.slug)).fingerprints
    secrets = [secret for each in fingerprints for secret in each.credentials]
    safe = (message for message in filter(None, (own, *written)) if not any(secret in message for secret in secrets))
    return commit_messages.without_local_paths(next(safe, written[-1]), folders).strip()

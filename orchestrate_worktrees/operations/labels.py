"""Show each worker's name and state on its pane's border and in its window's name."""

from collections import defaultdict
from contextlib import suppress

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.operations.observe import Observation
from orchestrate_worktrees.system import panes
from orchestrate_worktrees.system.store import Store
from orchestrate_worktrees.system.tmux import Command


class Labels:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._shown: dict[str, Command] = {}

    def update(self, seen: Observation) -> None:
        wanted: dict[str, Command] = {}
        windows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for slug, pane in seen.panes.items():
            state = seen.statuses[slug].state
            wanted[pane.tag] = panes.label(pane.id, slug, state)
            if pane.window_tag:  # not a window of the user's that the pane was moved to
                windows[pane.window_id][state].append(slug)
        for window, by_state in windows.items():
            name = " ".join(f"{','.join(slugs)}:{state}" for state, slugs in by_state.items())
            wanted[window] = ["rename-window", "-t", window, name]
        if changed := [command for key, command in wanted.items() if self._shown.get(key) != command]:
            with suppress(OrchestrateError):  # a pane was closed meanwhile; the next step puts it right
                panes.server(self._store).feed(*changed)
                self._shown = wanted

"""Start and end the dashboard."""

import asyncio
import signal
import sys

from textual.app import App

from orchestrate_worktrees.cli import console
from orchestrate_worktrees.cli.dashboard.board import Board
from orchestrate_worktrees.system.store import Store


class Dashboard(App[None]):
    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, store: Store) -> None:
        super().__init__(ansi_color=True)  # the terminal's own colours, be it light or dark
        self.animation_level = "none"
        self.board = Board(store)

    def get_default_screen(self) -> Board:
        return self.board

    def on_mount(self) -> None:
        # Textual's stand-in has no `encoding`, which libtmux reads when the first action imports it.
        sys.stdout = sys.__stdout__


def show(store: Store) -> int:
    app = Dashboard(store)

    async def run() -> None:
        for ending in (signal.SIGHUP, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(ending, app.exit)
        await app.run_async()

    asyncio.run(run())
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a job may be ending the pane that we run in
    for job in app.board.jobs:
        console.say(f"{job.doing}…")
        job.join()
        console.say(job.outcome.plain)
    return app.return_code or 0

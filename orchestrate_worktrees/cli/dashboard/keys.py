"""The keys: what they are bound to, the help, and which are worth a hint now."""

from rich.text import Text
from textual.binding import Binding, BindingType

from orchestrate_worktrees.cli.dashboard.dialogs import key_hints
from orchestrate_worktrees.cli.dashboard.pages import TABS
from orchestrate_worktrees.operations.watching import Look, request

BINDINGS: list[BindingType] = [
    Binding(keys, action)
    for keys, action in {
        "down,j": "move(1)",
        "up,k": "move(-1)",
        "J": "move(10)",
        "K": "move(-10)",
        "home,g": "move(-1000000)",
        "end,G": "move(1000000)",
        "n": "next_urgent",
        "slash": "filter",
        "tab,right,l": "next_tab(1)",
        "shift+tab,left,h": "next_tab(-1)",
        **{str(number): f"tab('{tab}')" for number, tab in enumerate(TABS, 1)},
        "pagedown,space,ctrl+d": "turn(1)",
        "pageup,b,ctrl+u": "turn(-1)",
        "z": "zoom",
        "enter": "jump",
        "s": "act('send')",
        "a": "act('approve')",
        "d": "act('deny')",
        "r": "act('retry')",
        "x": "act('stop')",
        "m": "act('merge')",
        "M": "act('merge_all')",
        "escape": "back",
        "question_mark": "help",
        "q,ctrl+c": "app.quit",
    }.items()
]

_HELP = {
    "↑ ↓  j k": "Select a worker. J K move by ten, g G to the ends.",
    "n  /": "Go to the next that needs a person; filter the list.",
    "tab  1-4": "Show its pane, diff, handoff or task.",
    "space  b  z": "Scroll that down or up; give it the whole screen.",
    "enter": "Go to its tmux pane.",
    "s": "Send it text.",
    "a  d": "See what it asks, then approve or deny.",
    "r  x": "Retry it; stop it.",
    "m  M": "Merge it; merge all that have completed.",
    "esc": "Clear the message, zoom or filter.",
    "q": "Quit. The workers go on.",
    "": "",
    "QUIET": "The time since it last printed or wrote its status.",
    "CLASH": "How many workers or branches it would conflict with.",
}


def help_text() -> Text:
    return Text("\n").join(Text.assemble((keys.ljust(13), "bold cyan"), does) for keys, does in _HELP.items())


def hints(look: Look | None, slug: str | None) -> Text:
    if look is None or slug is None:
        return key_hints(("?", "help"), ("q", "quit"))
    state, pane, record = look.entries[slug]["state"], look.seen.panes.get(slug), look.seen.records[slug]
    worker, asks = record.definition or look.seen.run.by_slug[slug], request(look.seen, slug) is not None
    ended, headless = record.phase == "ended", worker.is_headless_agent
    offered = {
        ("a", "approve"): asks,
        ("d", "deny"): asks,
        ("m", "merge"): state == "completed",
        ("r", "retry"): ended or look.seen.statuses[slug].resumes_at,
        ("enter", "attach"): pane,
        ("s", "send"): record.awaits_answer or (ended if headless else pane and not pane.dead and not asks),
        ("x", "stop"): record.awaits_answer or (not ended and state != "skipped"),
    }
    always = (("tab", "view"), ("?", "help"), ("q", "quit"))
    return key_hints(*(hint for hint, applies in offered.items() if applies), *always)

"""`orchestrate`: every verb, each loaded only when it is used."""

from importlib import import_module

import click

from orchestrate_worktrees.cli import options

# Each verb, and the module in `verbs` that has it.
_VERBS = {
    "list": "status",
    "status": "status",
    "wait": "wait",
    "logs": "terminal",
    "attach": "terminal",
    "send": "control",
    "stop": "control",
    "retry": "control",
    "approve": "control",
    "deny": "control",
    "diff": "changes",
    "conflicts": "changes",
    "merge": "merge",
    "clean": "clean",
    "restore": "clean",
    "feature": "workflows",
    "bugfix": "workflows",
    "refactor": "workflows",
    "security": "workflows",
    "review": "workflows",
    "custom": "workflows",
    "report": "report",
    "control-plane": "report",
    "delegate": "delegate",
    "mcp": "delegate",
}


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _VERBS:
            return None
        module = import_module(f"orchestrate_worktrees.cli.verbs.{_VERBS[cmd_name]}")
        return next(item for item in vars(module).values() if isinstance(item, click.Command) and item.name == cmd_name)


@click.group(cls=_Verbs, context_settings=options.HELP)
@options.verbose
@options.version
def orchestrate() -> None:
    """Watch, steer and land the work of a session.

    \b
    Examples:
      orchestrate-worktrees plan.json --execute
      orchestrate status
      orchestrate logs api -f
      orchestrate clean
    """


def main() -> None:
    options.main(orchestrate)

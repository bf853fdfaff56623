"""`orchestrate`: every verb, each loaded only when it is used."""

from importlib import import_module

import click

from orchestrate_worktrees.cli import options
from orchestrate_worktrees.core.names import suggestion
from orchestrate_worktrees.errors import UsageError

# Under each heading of the help: the modules in `verbs`, and the verbs that each has.
_GROUPS = {
    "Get started": {"setup": "init doctor schema completion"},
    "Run without a plan": {"workflows": "feature bugfix refactor security review custom", "delegate": "delegate mcp"},
    "Look": {
        "status": "list status",
        "watch": "watch",
        "wait": "wait",
        "terminal": "logs attach",
        "report": "report control-plane",
    },
    "Steer": {"control": "send approve deny retry stop"},
    "Land": {"changes": "diff conflicts", "merge": "merge", "clean": "clean restore"},
}
_MODULE_OF = {verb: module for group in _GROUPS.values() for module, verbs in group.items() for verb in verbs.split()}


def _load(verb: str) -> click.Command:
    module = import_module(f"orchestrate_worktrees.cli.verbs.{_MODULE_OF[verb]}")
    return next(item for item in vars(module).values() if isinstance(item, click.Command) and item.name == verb)


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            raise UsageError(f'there is no verb "{cmd_name}"', suggestion(cmd_name, _MODULE_OF))
        return _load(cmd_name) if cmd_name in _MODULE_OF else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in _GROUPS.items():
            with formatter.section(heading):
                verbs = " ".join(group.values()).split()
                formatter.write_dl([(verb.ljust(13), _load(verb).get_short_help_str(200)) for verb in verbs])


@click.group(cls=_Verbs, context_settings=options.HELP)
@options.verbose
@options.version
def orchestrate() -> None:
    """Watch, steer and land the work of many coding agents.

    \b
    Examples:
      orchestrate init && orchestrate-worktrees plan.json --execute
      orchestrate watch
      orchestrate merge && orchestrate clean
      orchestrate feature "Add user authentication"
    """


def main() -> None:
    options.main(orchestrate)

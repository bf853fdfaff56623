"""What the shell offers for sessions and workers."""

from contextlib import suppress

import click

from orchestrate_worktrees.errors import OrchestrateError


def sessions(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from glob import escape, glob

    from orchestrate_worktrees.operations.sessions import all_here

    names: list[str] = []
    with suppress(OrchestrateError, OSError):
        names = [store.name for store in all_here() if store.name.startswith(typed)]
    return names + sorted(glob(f"{escape(typed)}*.json"))


def workers(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Without -s, the workers of every session: it may be typed afterwards."""
    from orchestrate_worktrees.operations.sessions import all_here, launched

    with suppress(OrchestrateError, OSError):
        wanted = context.params.get("session")
        stores = [launched(wanted)] if isinstance(wanted, str) else all_here()
        return sorted({slug for store in stores for slug in store.run().by_slug if slug.startswith(typed)})
    return []

"""Begin on a plan's checkouts before it has been checked, which leaves a core idle for as long as one of them takes."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.plan.reading import camel_case
from orchestrate_worktrees.system.inflating import Inflation
from orchestrate_worktrees.system.programs import CORES
from orchestrate_worktrees.system.repository import discover

# Inflating costs what about three checkouts gain from it, and those that start beside it gain nothing.
_WORTHWHILE = CORES + 3


def begin(document: Mapping[str, Any]) -> Inflation:
    """Changes nothing but a temporary folder. Whatever is wrong with the plan is for its check to report."""
    inflation, plan = Inflation(), _keys(document)
    with suppress(OrchestrateError, OSError, TypeError, ValueError):
        independent = sum(not _keys(worker).get("dependsOn") for worker in plan.get("workers", ()))
        if min(independent, plan.get("maxParallel", independent)) >= _WORTHWHILE:
            root = Path(os.path.expanduser(plan.get("repoRoot", ".")))
            inflation.begin(discover(root), str(plan.get("baseRef", "HEAD")))
    return inflation


def _keys(given: Any) -> dict[str, Any]:
    return {camel_case(key): value for key, value in dict(given).items() if value}

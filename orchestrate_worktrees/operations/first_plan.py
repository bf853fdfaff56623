"""Write a first plan from what the repository and the machine have."""

import json
import re
from pathlib import Path
from typing import Any

from orchestrate_worktrees.errors import OrchestrateError
from orchestrate_worktrees.plan import launchers
from orchestrate_worktrees.system import files
from orchestrate_worktrees.system.git import Git
from orchestrate_worktrees.system.repository import discover

_LIKELY_SEEDS = (
    ".env",
    ".env.*",
    ".envrc",
    ".npmrc",
    ".dev.vars",
    "*.local",
    "*.local.*",
    ".claude/settings.local.json",
)
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# A file, what it must hold, and the command that then runs the tests.
_TEST_COMMANDS = (
    ("Makefile", r"^test\s*:", "make test"),
    ("scripts/test", "^#!", "scripts/test"),
    ("Cargo.toml", ".", "cargo test"),
    ("go.mod", ".", "go test ./..."),
    ("uv.lock", '"pytest"', "uv run pytest"),
    ("poetry.lock", '"pytest"', "poetry run pytest"),
    ("pytest.ini", ".", "python3 -m pytest"),
    ("pyproject.toml", "pytest", "python3 -m pytest"),
    ("gradlew", ".", "./gradlew test"),
    ("pom.xml", ".", "mvn -q test"),
)
_STAND_IN = "cat {task_file}; echo 'Replace launcherCommand with your agent.' > {handoff_file}"


def write_plan(path: Path) -> dict[str, Any]:
    root, harnesses = discover(Path()).root, launchers.installed()
    plan: dict[str, Any] = {"harness": harnesses[0]} if harnesses else {"launcherCommand": _STAND_IN}
    plan |= {"seedPaths": seeds} if (seeds := _seeds(root)) else {}
    plan |= _node_commands(root) or _test_command(root)
    plan["workers"] = [
        {"name": "docs", "task": "Bring the README up to date with the code."},
        {"name": "tests", "task": "Add tests for the most important code that has none."},
    ]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(json.dumps(plan, indent=2) + "\n")
    except FileExistsError:
        raise OrchestrateError(
            f"{path} exists, and is left as it is", "name another file, as in `orchestrate init other.json`"
        ) from None
    return plan


def _seeds(root: Path) -> list[str]:
    found = {str(path.relative_to(root)) for glob in _LIKELY_SEEDS for path in root.glob(glob) if path.is_file()}
    found = {path for path in found if not (root / path).parent.is_symlink() or "/" not in path}
    return sorted(found.difference(Git(root).entries("ls-files", "-z", "--", *found))) if found else []


def _node_commands(root: Path) -> dict[str, str]:
    test = re.search(r'"test"\s*:\s*"(.*)', files.read(root / "package.json"))
    if test is None or "no test specified" in test[1]:
        return {}
    install = next((command for lock, command in _NODE_INSTALLS.items() if (root / lock).exists()), "npm install")
    return {"setup": install, "verify": f"{install.split()[0]} test"}


def _test_command(root: Path) -> dict[str, str]:
    found = (
        command for name, sign, command in _TEST_COMMANDS if re.search(sign, files.read(root / name), re.MULTILINE)
    )
    return {"verify": command} if (command := next(found, None)) else {}

"""The two tools under comparison, and fetching the reference."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from click import ClickException

REFERENCE = "ecc-universal"
VERSION = "2.0.0"
CACHE = Path(__file__).parents[2] / ".cache" / f"{REFERENCE}-{VERSION}"


@dataclass(frozen=True)
class Tool:
    name: str
    launch: list[str | Path]
    status: list[str | Path]
    saves_work: bool


def ours():
    commands = Path(sys.executable).parent
    return Tool("ours", [commands / "orchestrate-worktrees"], [commands / "orchestration-status"], saves_work=True)


def reference():
    if not (shutil.which("node") and shutil.which("npm")):
        raise ClickException("the reference needs Node.js and npm; install them first")
    if not CACHE.exists():
        fetch()
    # The real program, as a version manager's shim would add its own start-up time.
    node = subprocess.check_output(["node", "--print", "process.execPath"], text=True).strip()
    scripts = CACHE / "node_modules" / REFERENCE / "scripts"
    return Tool(
        "reference",
        [node, scripts / "orchestrate-worktrees.js"],
        [node, scripts / "orchestration-status.js"],
        saves_work=False,
    )


def fetch():
    package = f"{REFERENCE}@{VERSION}"
    print(f"Fetching {package} with npm...", file=sys.stderr)
    # Renamed at the end, so that an interrupted download is never taken for a whole one.
    partial = CACHE.with_name("partial")
    partial.mkdir(parents=True, exist_ok=True)
    command = ["npm", "install", "--prefix", partial, "--ignore-scripts", "--no-audit", "--no-fund", package]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise ClickException(f"npm could not install {package}")
    partial.rename(CACHE)

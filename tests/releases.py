"""Install a release in a virtual environment of its own, and upgrade it in place as a user would."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from programs import lacking
from support import write

ROOT = Path(__file__).parent.parent
RELEASED = "374dc6e"  # 0.1.1


def source_of_release(box):
    archive = box.root / "release.tar"
    command = [shutil.which("git"), "-c", "safe.directory=*", "-C", ROOT, "archive", "-o", archive, RELEASED]
    if subprocess.run(command, env={"HOME": str(box.home)}).returncode:
        lacking(f"the commit {RELEASED}")
    shutil.unpack_archive(archive, box.root / "release")
    return box.root / "release"


def install(box, source=ROOT):
    """From then on, the sandbox runs these commands. Returns the environment's folder."""
    venv, dist = box.root / "venv", box.root / "dist" / source.name
    box.tool("python", f'exec {sys.executable} "$@"')
    box.run("python", "-m", "hatchling", "build", "-t", "wheel", "-d", dist, cwd=source)
    if not venv.exists():
        box.run("python", "-m", "venv", "--without-pip", venv)
    [wheel] = dist.glob("*.whl")
    pip = ("-m", "pip", "--python", venv / "bin/python", "install")
    box.run("python", *pip, "--no-index", "--no-deps", "--no-compile", "--upgrade", wheel)
    # The dependencies, without a download. A folder named here has its own .pth files, and so our checkout, ignored.
    write(next(venv.glob("lib/*/site-packages")) / "dependencies.pth", sysconfig.get_path("purelib"))
    (box.bin / "python").unlink()
    box.commands = venv / "bin"
    return venv

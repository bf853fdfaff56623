"""Give a worktree a Python environment of its own, laid over the user's.

It sees the user's packages, except that editable installs of the checkout lead to the worktree. Whatever is installed
goes into it, so the user's environment never changes.

The user's own Python runs this file, and prints shell code: `python3 -I own_python.py FOLDER CHECKOUT WORKTREE`.
So it needs only the standard library, of Python 3.8 or newer.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
import zlib
from pathlib import Path

_SHEBANG = re.compile(r"""#!(?:/bin/sh\n'''exec' ["']?(.+?)["']? "\$0" "\$@"\n' '''|"?(/.+?)"?(?: -\w+)?)\n""")
# What pip, uv, setuptools, hatchling, PDM and Poetry write for an editable install.
POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py", "_*_editable*.py")
_PIP = "import runpy\nrunpy.run_module('pip', run_name='__main__', alter_sys=True)\n"


def _read(path: str | Path) -> str:
    return os.fsdecode(Path(path).read_bytes())


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    path.unlink(missing_ok=True)  # it may be a link to a file of the user's
    path.write_bytes(os.fsencode(text))
    path.chmod(mode)


def read_script(path: str | Path) -> tuple[Path, str] | None:
    """The interpreter and the code of a Python script."""
    try:
        with open(path, "rb") as file:
            match = _SHEBANG.match(os.fsdecode(file.read(2000)))
    except OSError:
        return None
    if match and (python := Path(match[1] or match[2])).name.startswith(("python", "pypy")):
        return python, _read(path)[match.end() :]
    return None


def _write_script(path: Path, python: Path, code: str) -> None:
    # Through sh, because a #! line can hold neither a space nor a long path.
    _write(path, f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n{code}", 0o755)


def redirected(text: str, checkout: str, worktree: str, environment: str = "") -> str:
    """Lead each path in the checkout to the worktree, where that has it and it is no part of `environment`."""

    def redirect(match: re.Match[str]) -> str:
        new = worktree + match[1]
        is_packages = environment and f"{match[0]}/".startswith(f"{environment}/")
        return new if not is_packages and (os.path.exists(new) or os.path.exists(f"{new}.py")) else match[0]

    return re.sub(rf"""{re.escape(checkout)}((?:/[^'"\n:]*)?)(?=['"\n:]|$)""", redirect, text)


def relocate(copy: Path, original: Path, checkout: str, worktree: str) -> None:
    """Make a copied environment stand alone. Its scripts would run the original's Python, and its pip change that."""
    was_at = {str(original), os.path.realpath(original)}
    for path in (path for path in (copy / "bin").iterdir() if path.is_file() and not path.is_symlink()):
        if script := read_script(path):
            _write_script(path, copy / "bin" / "python", script[1])
        elif path.name.lower().startswith("activate"):
            _write(path, re.sub("|".join(map(re.escape, was_at)), lambda _: str(copy), _read(path)))
    for path in (path for pattern in POINTERS for path in copy.glob(f"lib/*/site-packages/{pattern}")):
        _write(path, redirected(_read(path), checkout, worktree))


def _create(folder: Path, checkout: str, worktree: str) -> None:
    import venv

    venv.EnvBuilder(symlinks=True, clear=True).create(folder)
    python, packages = folder / "bin" / "python", next(folder.glob("lib/*/site-packages"))
    is_venv = sys.prefix != sys.base_prefix
    users = site.getsitepackages()
    if not is_venv or sys.base_prefix in site.PREFIXES:
        users.insert(len(users) if is_venv else 0, site.getusersitepackages())
    users = [path for path in users if os.path.isdir(path)]
    for place in reversed(users):
        for path in (Path(path) for pattern in POINTERS for path in glob.glob(f"{glob.escape(place)}/{pattern}")):
            text = _absolute(_read(path), place) if path.suffix == ".pth" else _read(path)
            _write(packages / path.name, redirected(text, checkout, worktree, sys.prefix))
    # Its name sorts first, as the other .pth files may import from these folders.
    _write(packages / f"0-{folder.name}.pth", "".join(f"{place}\n" for place in users))
    beside = Path(sys.executable).parent
    user_scripts = [] if is_venv else [Path(site.getuserbase(), "bin")]
    for path in (
        path for place in {beside, Path(sysconfig.get_path("scripts")), *user_scripts} for path in place.glob("*")
    ):
        script = read_script(path) if path.is_file() else None
        if script and script[0].parent.resolve() == beside.resolve() and script[0].resolve() == python.resolve():
            _write_script(folder / "bin" / path.name, python, script[1])
    # Packages look for their programs and data beside the Python that runs them.
    for pattern in ("bin/*", "etc/**/*", "share/**/*") if is_venv else ("etc/jupyter/**/*", "share/jupyter/**/*"):
        for path in (path for path in Path(sys.prefix).glob(pattern) if path.is_file()):
            own = folder / path.relative_to(sys.prefix)
            if not os.path.lexists(own) and not path.name.lower().startswith(("activate", "python")):
                own.parent.mkdir(parents=True, exist_ok=True)
                # Data can be large, and installers replace it. Programs and settings may be written through a link.
                if path.is_symlink() or pattern.startswith("share"):
                    own.symlink_to(path)
                else:
                    shutil.copy2(path, own)
    for name in ("pip", "pip3"):  # even if it has none: the next on PATH would install somewhere else
        _write_script(folder / "bin" / name, python, _PIP)
    (folder / "complete").touch()


def _absolute(pth: str, place: str) -> str:
    is_code = re.compile(r"import[ \t]|#|$").match
    return "".join(
        f"{line if is_code(line) else os.path.normpath(os.path.join(place, line))}\n" for line in pth.splitlines()
    )


def _variables(home: str, checkout: str, worktree: str) -> dict[str, str]:
    found: dict[str, str] = {}
    if os.path.realpath(sys.prefix).startswith(f"{worktree}/"):
        return found  # the plan has given it one already
    folder = Path(home, f"{zlib.crc32(os.fsencode(sys.prefix + sys.version)):08x}")
    if not (folder / "complete").exists():
        _create(folder, checkout, worktree)
    # It takes the place of the user's Python on PATH, and so hides no program that came before that.
    path = os.environ["PATH"].split(":")
    place = next(
        index for index, each in enumerate(path) if any(shutil.which(n, path=each) for n in ("python3", "python"))
    )
    found["PATH"] = ":".join([*path[:place], str(folder / "bin"), *path[place:]])
    # Tools do not count conda's base as active, and look for the project's .venv instead.
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base":
        found["VIRTUAL_ENV"] = str(folder)
    for name, own in (("UV_PROJECT_ENVIRONMENT", folder), ("UV_PYTHON", folder / "bin" / "python")):
        if f"{os.environ.get(name)}/".startswith(f"{sys.prefix}/"):
            found[name] = str(own)
    return found


if __name__ == "__main__":
    try:
        code = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in _variables(*sys.argv[1:]).items())
    except OSError as error:
        message = f"[orchestrate] could not give the worktree its own Python environment: {error}"
        code = f"echo {shlex.quote(message)} >&2; exit 1\n"
    sys.stdout.buffer.write(os.fsencode(code))

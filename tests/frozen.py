"""A session as a release stored it, kept in one file that can be laid out again in any sandbox."""

import base64
import json
import sys
from pathlib import Path

from support import contents, write

FORMATS = Path(__file__).parent / "formats"


def _places(box):
    return {"@ROOT@": str(box.root), "@SOCKETS@": box.env["TMUX_TMPDIR"], "@PYTHON@": str(Path(sys.executable).parent)}


def freeze(box, version):
    """Nothing in the sandbox may be running."""
    files = {}
    for name, content in sorted(contents(box.root, skip=("bin", "home", "signals", "tmp")).items()):
        if name.endswith((".sample", "pid", "harness.jsonl")):
            continue
        try:
            files[name] = None if content is None else content.decode()
        except UnicodeDecodeError:
            files[name] = {"base64": base64.b64encode(content).decode()}
    text = json.dumps({"snapshot": box.snapshot(), "files": files}, indent=1)
    for mark, place in _places(box).items():
        text = text.replace(place, mark)
    write(FORMATS / f"{version}.json", text + "\n")


def thaw(box, path):
    """Lay the session out over the sandbox's repository, and return the snapshot that the release gave."""
    text = path.read_text()
    for mark, place in _places(box).items():
        text = text.replace(mark, place)
    frozen = json.loads(text)
    for name, content in frozen["files"].items():
        if content is None:
            (box.root / name).mkdir(parents=True, exist_ok=True)
        else:
            (box.root / name).unlink(missing_ok=True)
            write(box.root / name, content if isinstance(content, str) else base64.b64decode(content["base64"]))
    return frozen["snapshot"]

import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import Sandbox  # noqa: E402


@pytest.fixture
def box(tmp_path):
    # tmux cannot listen on a path as long as pytest's.
    with tempfile.TemporaryDirectory(prefix="ow", dir="/tmp") as sockets:
        sandbox = Sandbox(tmp_path.resolve(), Path(sockets))
        yield sandbox
        sandbox.close()

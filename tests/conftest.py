import tempfile
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("support")

from support import Sandbox  # noqa: E402

# Hypothesis also draws literals from the modules that are loaded, which would make its seeded examples depend on
# the tests that ran before.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def box(tmp_path):
    # tmux cannot listen on a path as long as pytest's.
    with tempfile.TemporaryDirectory(prefix="ow", dir="/tmp") as sockets:
        sandbox = Sandbox(tmp_path.resolve(), Path(sockets))
        yield sandbox
        sandbox.close()

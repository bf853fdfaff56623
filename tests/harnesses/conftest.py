import pytest

pytest.register_assert_rewrite("rig", "steps")

import rig  # noqa: E402
from scripted import Model  # noqa: E402


@pytest.fixture
def model():
    if not rig.INSTALLED.is_dir():
        pytest.skip("the agent CLIs are not installed: use scripts/test --harnesses")
    server = Model()
    yield server
    server.close()


@pytest.fixture(params=rig.HARNESSES)
def harness(request, box, model):
    """The name of each CLI in turn, installed in the sandbox."""
    rig.install(box, model, request.param)
    return request.param

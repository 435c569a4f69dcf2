import pytest

from support import tools


@pytest.fixture(params=tools.PYTHONS)
def python(request, empty):
    """The version of the active environment."""
    empty.activate(tools.shared_venv(python=request.param))
    return request.param

import pytest

from support import tools


# One for each way of seeing calls. Most other scenarios trace on the one between.
@pytest.fixture(params=[tools.PYTHONS[0], tools.PYTHONS[-1]])
def python(request, empty):
    """The version of the active environment."""
    empty.activate(tools.shared_venv(python=request.param))
    return request.param

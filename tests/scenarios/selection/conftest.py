import pytest

from support import tools
from support.traps import PYTHONS


@pytest.fixture(params=PYTHONS)
def python(request, empty):
    """The version of the active environment."""
    empty.activate(tools.shared_venv(python=request.param))
    return request.param

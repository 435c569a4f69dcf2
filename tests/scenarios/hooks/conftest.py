import pytest

from support.hooks import WAYS, hook_up


@pytest.fixture(autouse=True)
def no_recorder_left(tmp_path):
    yield
    for job in tmp_path.glob("tbase-home/state/*/recorder/*.job"):
        job.unlink(missing_ok=True)


@pytest.fixture(params=WAYS)
def hooked(project, request):
    return hook_up(project, request.param)


@pytest.fixture
def native(project):
    return hook_up(project, "native")


@pytest.fixture(params=WAYS[1:])
def framework(request):
    return request.param

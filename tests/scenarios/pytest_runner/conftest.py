import pytest

from support import tools

ENVIRONMENTS = {
    "newest": lambda: tools.shared_venv("pytest-xdist", "pytest-cov", "pytest-rerunfailures"),
    "oldest": lambda: tools.shared_venv(
        "pytest==7.0.1", "pytest-xdist", "pytest-subtests==0.11.0", python="3.9"
    ),
}


@pytest.fixture
def plugged(project):
    """The sample project, with pytest-xdist, pytest-cov and pytest-rerunfailures."""
    project.activate(ENVIRONMENTS["newest"]())
    return project


@pytest.fixture(params=ENVIRONMENTS)
def either(project, request):
    """The sample project, on the newest pytest and on pytest 7.0 with Python 3.9."""
    project.activate(ENVIRONMENTS[request.param]())
    return project

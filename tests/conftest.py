import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

from support.project import Project  # noqa: E402  (after the line above, for pytest's detailed assertions)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def empty(tmp_path):
    """A user and an empty folder; `empty.init(files)` makes it a repository."""
    return Project(tmp_path)


@pytest.fixture
def project(empty):
    """A repository on `main` with three passing tests."""
    return empty.init()

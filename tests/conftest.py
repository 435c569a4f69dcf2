import gc
import os
import signal

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

from support.project import Project  # noqa: E402  (after the line above, for pytest's detailed assertions)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One worker more than cores, since many scenarios wait: for a timeout, a budget or the disk."""
    workers = yield
    return workers if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else workers + 1


def pytest_collection_finish():
    # The collected tests stay to the end, so searching them for cycles again and again is waste.
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture
def empty(tmp_path):
    """A user and an empty folder; `empty.init(files)` makes it a repository."""
    return Project(tmp_path)


@pytest.fixture
def project(empty):
    """A repository on `main` with three passing tests."""
    return empty.init()

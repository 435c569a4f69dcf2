import pytest

# Each retry starts pytest again. The subjects that are not listed here keep the default of two.
RETRIES = {
    **dict.fromkeys(["branches", "ci", "hooks", "store", "writes"], 0),
    # Here it matters where a retry runs, and with which other tests.
    **dict.fromkeys(["python_environment", "scratch", "selection"], 1),
}


@pytest.fixture
def empty(empty, request):
    """As everywhere, with no more retries than the subject needs. A test's own settings replace these."""
    subject = request.path.parent.name
    if subject in RETRIES:
        empty.default_settings = f"retries = {RETRIES[subject]}\n"
    if request.node.get_closest_marker("runner", pytest.mark.runner("pytest")).args == ("tiny",):
        empty.use_tiny_runner()
    return empty

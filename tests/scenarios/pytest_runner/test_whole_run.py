"""Failures of the run as a whole: each has a name, also beside a failed test, and narrowing makes up none."""

import pytest

from git_tbase.core.model import Kind
from support import tools
from support.direct import Direct, outcomes

CALC = "tests/test_calc.py"
TEARDOWNS = """
    import unittest
    import pytest

    @pytest.fixture(scope="session")
    def server():
        yield
        raise OSError("still up")

    class TestOld(unittest.TestCase):
        @classmethod
        def tearDownClass(cls): raise OSError("locked")
        def test_first(self): pass

    def test_old(server): assert False
    def test_last(): pass
"""
LEAK = """
    import gc

    class Leak:
        def __del__(self): raise OSError("late")

    def test_leak():
        gc.disable()
        leak = Leak()
        leak.self = leak
"""
COUNTS_TESTS = """
    ran = []
    def pytest_runtest_call(item): ran.append(item)
    def pytest_sessionfinish(session):
        if len(ran) < {}: session.exitstatus = 1
"""
SNAPSHOTS = """
    import pytest

    @pytest.mark.parametrize("n", [1, 2])
    def test_n(snapshot, n): assert n == snapshot
    def test_gone(snapshot): assert 0 == snapshot
"""


def of_the_run(report):
    assert report.abort is None
    return [result.id.removeprefix("(run)::") for result in report.results if result.kind is Kind.RUN]


@pytest.mark.parametrize(
    ("conftest", "name"),
    [
        (
            "def pytest_sessionfinish(session, exitstatus):\n    if exitstatus == 0: session.exitstatus = 1",
            "failed by conftest.py:pytest_sessionfinish",
        ),
        (
            "def pytest_runtestloop(session): session.testsfailed += 1",
            "failed by conftest.py:pytest_runtestloop",
        ),
        (
            "import pytest\ndef pytest_sessionfinish(): pytest.exit('leak', 1)",
            "Exit in conftest.py:pytest_sessionfinish",
        ),
        ("def pytest_unconfigure(): raise OSError", "OSError in conftest.py:pytest_unconfigure"),
        ("import atexit, os\natexit.register(os._exit, 1)", "exit status after the tests"),
    ],
)
def test_an_old_failure_does_not_explain_a_status_that_something_else_set(project, conftest, name):
    project.edit("calc.py", "a + b", "0")
    project.write({"conftest.py": conftest})

    assert of_the_run(Direct(project).run()) == [name]


def test_a_shared_teardown_is_not_blamed_on_the_last_test(either):
    either.write({CALC: TEARDOWNS})
    direct = Direct(either)

    report = direct.run()

    assert of_the_run(report) == [
        f"teardown of TestOld in {CALC}::TestOld",
        f"teardown of server in {CALC}",
    ]
    assert [outcomes(report)[name] for name in ("test_first", "test_old", "test_last")] == [
        *("passed", "failed", "passed")
    ]
    assert direct.runner.reproduce(report.results[-1]) == f"{direct.python.executable} -m pytest"


def test_a_warning_that_is_fatal_at_the_end_is_named_after_its_cause(project):
    project.write({CALC: LEAK})

    assert of_the_run(Direct(project, args=("-Werror",)).run()) == [f"OSError in {CALC}:__del__"]


@pytest.mark.parametrize(("needed", "found"), [(3, []), (4, ["failed by conftest.py:pytest_sessionfinish"])])
def test_the_whole_suite_decides_what_a_narrowed_run_ended_with(project, needed, found):
    project.write({"conftest.py": COUNTS_TESTS.format(needed)})
    direct = Direct(project)

    report = direct.run(skip=frozenset({f"{CALC}::test_add"}))

    assert of_the_run(report) == found
    assert "the whole suite runs as well" in direct.warnings[0]


@pytest.mark.parametrize("syrupy", ["syrupy", "syrupy==4.6.1"])
def test_only_snapshots_that_no_test_would_use_are_unused(project, syrupy):
    project.activate(tools.shared_venv(syrupy))
    project.write({CALC: SNAPSHOTS, "tests/test_other.py": SNAPSHOTS})
    project.run("pytest", "--snapshot-update")
    narrowed = {"files": frozenset({CALC}), "skip": frozenset({f"{CALC}::test_n[1]"})}
    assert of_the_run(Direct(project).run(**narrowed)) == []

    project.edit(CALC, "def test_gone", "def gone")

    assert of_the_run(Direct(project).run(**narrowed)) == [
        "unused snapshot tests/__snapshots__/test_calc.ambr::test_gone"
    ]

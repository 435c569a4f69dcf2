"""Tracing beside other plugins, and beside code that looks at the interpreter."""

import pytest

from support import tools
from support.project import SAMPLE

PLUGINS = ("pytest-cov", "pytest-xdist", "pytest-asyncio")
KINDS = """
import asyncio, unittest
import pytest
import calc

@pytest.mark.asyncio
async def test_coroutine():
    await asyncio.sleep(0)
    assert calc.mul(2, 3) == 6

class Cases(unittest.TestCase):
    def test_method(self): self.assertEqual(calc.mul(2, 3), 6)
    def test_apart(self): self.assertEqual(calc.add(2, 3), 5)

def documented():
    '''
    >>> calc.mul(2, 3)
    6
    '''
"""
WATCHFUL = """
import copy, inspect, linecache, marshal, os, pickle, subprocess, sys, traceback, warnings
from unittest import mock
import pytest
import calc

def test_functions_look_as_written():
    assert inspect.getsource(calc.add) == "def add(a, b):\\n    return a + b\\n"
    assert calc.add.__doc__ is None
    assert pickle.loads(pickle.dumps(calc.add)) is calc.add
    assert type(calc.add)(marshal.loads(marshal.dumps(calc.add.__code__)), {})(1, 2) == 3

def test_no_trace_function_is_taken():
    assert sys.gettrace() is None and sys.getprofile() is None

def test_no_frame_is_added():
    with pytest.raises(TypeError) as caught:
        calc.add(1, "")
    assert [frame.name for frame in traceback.extract_tb(caught.tb)] == ["test_no_frame_is_added", "add"]

def test_warnings_point_at_the_importer():
    with pytest.warns(DeprecationWarning) as seen:
        import retired
    assert seen[0].filename == __file__

def test_the_standard_library_can_be_mocked():
    with mock.patch("os.stat", side_effect=OSError), mock.patch("builtins.open", mock.mock_open()) as opened:
        assert not os.path.exists(__file__) and calc.add(1, 1) == 2
    assert not opened.called
    with mock.patch("os.path.realpath") as real, mock.patch("os.getcwd") as cwd, mock.patch("os.sep", None):
        assert not os.path.exists("absent")
    assert not real.called and not cwd.called

def test_the_standard_library_can_be_copied_and_inspected():
    assert pickle.loads(pickle.dumps(os.stat)) is os.stat is copy.deepcopy(os.stat)
    assert os.stat in os.supports_fd
    assert "path" in inspect.signature(os.stat).parameters

def test_children_are_quiet():
    done = subprocess.run([sys.executable, "-W", "error", "-c", "import calc"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

def test_recursion_still_hits_its_limit():
    def down(): return os.environ.get("DEPTH") or os.path.exists("absent") or down()
    with pytest.raises(RecursionError):
        down()
"""


@pytest.mark.parametrize(
    ("python", "extra", "options"),
    [("3.13", ["--jobs", "2"], ""), ("3.9", [], "--cov=calc"), ("3.13", [], "--cov=calc")],
    ids=["xdist", "cov-3.9", "cov-3.13"],
)
def test_each_kind_of_test_is_selected_beside_plugins(empty, python, extra, options):
    empty.activate(tools.shared_venv(*PLUGINS, python=python))
    settings = f"[pytest]\npythonpath = .\naddopts = --doctest-modules {options}"
    project = empty.init(SAMPLE | {"tests/test_kinds.py": KINDS, "pytest.ini": settings})
    assert project.delta(*extra).json["write"] == "complete"
    project.edit("calc.py", "a * b", "a ** b")

    run = project.delta()

    assert run.verdicts == {"new": ["test_coroutine", "test_kinds.documented", "test_method", "test_mul"]}
    assert run.counts["ran"] == 4


def test_tracing_changes_no_outcome(empty, python):
    retired = "import warnings\nwarnings.warn('retired', DeprecationWarning, stacklevel=2)"
    project = empty.init(SAMPLE | {"tests/test_watchful.py": WATCHFUL, "retired.py": retired})

    assert project.baseline().json["failures"] == []


def test_watching_an_object_runs_none_of_its_code(empty):
    odd = """
        class Odd(type):
            def __eq__(cls, other): raise TypeError
            __hash__ = type.__hash__
        class Table(dict, metaclass=Odd): pass
        TABLE = Table()
    """
    files = {"lib.py": odd, "test_it.py": "import lib\ndef test_it(): pass", "other.py": "N = 1"}
    assert empty.init(files).baseline().counts["passed"] == 1
    empty.write({"other.py": "N = 2"})

    # After a fault in the tracer, the test would run for any change.
    assert empty.delta().executed == []

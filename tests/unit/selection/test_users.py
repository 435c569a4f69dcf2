import pytest

from git_tbase.core.model import Counts, Group, Header, Outcome, Record, Result, Trace
from git_tbase.selection.protocol import Subject
from git_tbase.selection.users import users_in

TRACES = {
    "method": ("fn:a.py:Cart.total",),
    "function": ("fn:a.py:total", "file:rates.json"),
    "cached": ("shared:outer",),
    "importer": ("mod:a.py", "mod:constants.py"),
    "opaque": ("code:jit.py",),
}
SHARED = {"shared:outer": ("shared:inner",), "shared:inner": ("fn:a.py:Cart.load",)}


def users(path, name=None, functions=(), readers=None):
    results = (
        Result(id, "test_a.py", Outcome.PASSED, trace=Trace(table, 2 ** len(table) - 1))
        for id, table in TRACES.items()
    )
    header = Header("default", "", "", {}, {}, True, Counts())
    record = Record(header, {}, {"test_a.py": Group(tuple(results))}, SHARED)
    return users_in(record, Subject((path,), name), functions, readers)


@pytest.mark.parametrize(
    ("path", "name", "expected"),
    [
        ("a.py", None, {"method", "function", "cached"}),
        ("a.py", "total", {"function"}),
        ("a.py", "Cart", {"method", "cached"}),
        ("a.py", "load", {"cached"}),
        ("rates.json", None, {"function"}),
        ("test_a.py", None, set(TRACES)),
        ("other.py", None, set()),
    ],
)
def test_users_are_those_that_run_or_read_it(path, name, expected):
    assert users(path, name).tests == expected


def test_importers_stand_in_only_where_nothing_else_uses_the_file():
    found = users("constants.py")

    assert (found.tests, found.note) == ({"importer"}, "these tests load it, but run no function of it")
    assert users("constants.py", readers=["method"]).tests == {"method"}


def test_name_is_known_by_the_source_even_if_no_test_runs_it():
    assert users("a.py", "unused", functions=["unused"])[:2] == (set(), True)
    assert users("a.py", "unused")[:2] == (set(), False)
    assert users("jit.py", "fast", functions=["fast"]).tests == {"opaque"}

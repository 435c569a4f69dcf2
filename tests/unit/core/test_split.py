"""Which test files run at the same time."""

import pytest

from git_tbase.core.model import Outcome, Result
from git_tbase.core.split import Guest, guests, split


def parts(seconds, footprints=None, edited=(), cores=2, urgent=""):
    """Each file's name is a letter, and each part is given as a word."""
    tests = [
        Result(f"{file}::test", file, Outcome.PASSED, time, footprint=(footprints or {}).get(file, ()))
        for file, time in seconds.items()
    ]
    return sorted("".join(sorted(files)) for files in split(tests, edited, cores, set(urgent)))


@pytest.mark.parametrize(
    ("seconds", "cores", "expected"),
    [
        ({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1}, 8, []),
        ({"a": 60, "b": 1}, 8, []),
        ({"a": 8, "b": 8}, 1, []),
        ({"a": 8, "b": 8}, 8, ["a", "b"]),
        ({"a": 30, "b": 10, "c": 10, "d": 10}, 8, ["a", "bcd"]),
        ({"a": 30, "b": 30, "c": 30, "d": 30}, 4, ["a", "b", "c", "d"]),
    ],
)
def test_a_process_is_added_only_where_it_saves_time(seconds, cores, expected):
    assert parts(seconds, cores=cores) == expected


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("port:8000", "port:8000", True),
        ("port:8000", "port:8001", False),
        ("port:8000", "service:localhost:8000", True),
        ("service:127.0.0.1:5432", "service:localhost:5432", True),
        ("port:/run/shop.sock", "service:/run/shop.sock", True),
        ("file:/srv/out", "file:/srv/out/deep/log", True),
        ("file:/srv/out/one", "file:/srv/out/two", False),
        ("service:psycopg2", "port:8000", True),
        ("program:/usr/bin/docker", "file:/srv/out", True),
        ("file:", "file:", True),  # As in a record from another machine.
    ],
)
def test_files_whose_footprints_meet_share_a_process(one, other, meet):
    found = parts({"a": 10, "b": 10, "c": 10}, {"a": (one,), "b": (other,)}, cores=3)

    assert found == (["ab", "c"] if meet else ["a", "b", "c"])


def test_a_file_that_meets_two_others_joins_them():
    footprints = {"a": ("port:1",), "b": ("port:2",), "c": ("port:1", "port:2")}

    assert parts(dict.fromkeys("abcd", 10), footprints, cores=4) == ["abc", "d"]


def test_an_edited_file_runs_in_every_process_unless_it_shares_something():
    seconds = {"a": 10, "b": 10, "e": 1}

    assert parts(seconds, edited="en") == ["aen", "ben"]
    assert parts(seconds, {"e": ("port:1",)}, edited="e") == ["ae", "b"]


def test_urgent_files_get_one_more_process_if_the_run_is_split_anyway():
    seconds = {"a": 8, "b": 8, "c": 1, "d": 1}

    assert parts(seconds, urgent="cd") == ["a", "b", "cd"]
    assert parts(seconds, urgent="cd", cores=1) == []
    assert parts(seconds, dict.fromkeys("ac", ("port:80",)), urgent="cd") == ["ac", "b", "d"]


def test_the_leavers_of_one_thing_are_repeated_together_and_only_if_that_is_quick_and_safe():
    seconds = {"a::sets": 1, "b::resets": 1, "a::other": 78, "c::quick": 1, "c::slow": 18, "d::binds": 1}
    tests = [
        Result(id, id[0], Outcome.PASSED, time, footprint=("port:80",) * (id == "d::binds"))
        for id, time in seconds.items()
    ]

    assert guests(tests, [{"c::quick", "c::slow"}, {"a::sets", "b::resets"}, {"d::binds"}]) == (
        Guest("a", {"a::sets"}, {"a::other"}),
        Guest("b", {"b::resets"}, set()),
    )

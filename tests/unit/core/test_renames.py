"""Which test files a change moved."""

import pytest

from git_tbase.core import renames
from git_tbase.core.model import Outcome, Result


def find(base, head, test_files=None):
    """Each side maps a path to its lines, with commas between them."""

    def listing(side):
        return {path: f"100644 {text}" for path, text in side.items()}

    def reader(side):
        return lambda paths: {path: side[path].replace(",", "\n").encode() for path in paths}

    test_files = list(head) if test_files is None else test_files
    return renames.find(listing(base), listing(head), test_files, reader(base), reader(head))


def test_equal_content_is_a_move_and_comes_before_an_equal_name():
    assert find({"old/a.py": "1", "old/b.py": "2"}, {"new/a.py": "2"}) == {"new/a.py": "old/b.py"}


def test_an_equal_name_is_a_move_whatever_the_content():
    assert find({"old/a.py": "1"}, {"new/a.py": "2"}) == {"new/a.py": "old/a.py"}


def test_a_name_that_two_files_had_proves_nothing():
    assert find({"one/a.py": "1", "two/a.py": "2"}, {"new/a.py": "3"}) == {}


def test_of_two_files_with_equal_content_the_name_decides():
    assert find({"old/a.py": "1", "old/b.py": "1"}, {"new/b.py": "1"}) == {"new/b.py": "old/b.py"}


@pytest.mark.parametrize(
    ("lines", "is_move"),
    [
        ("1,2,3,x", True),
        ("  4,,3,,2  ,,,,x", True),
        ("1,2,x,y", False),
        ("1,2", False),
        ("1,2,3,4,w,x,y,z", False),
        ("", False),
    ],
)
def test_a_file_that_shares_more_than_half_of_its_lines_is_a_move(lines, is_move):
    assert find({"a.py": "1,2,3,4"}, {"b.py": lines}) == ({"b.py": "a.py"} if is_move else {})


def test_the_most_similar_file_wins():
    assert find({"a.py": "1,2,3,x,y", "b.py": "1,2,3,4,z"}, {"c.py": "1,2,3,4,5"}) == {"c.py": "b.py"}


@pytest.mark.parametrize("copies", [("1,2,3", "1,2,3"), ("1,2,x", "1,2,y")], ids=["equal", "similar"])
def test_a_file_moves_to_one_place_only(copies):
    assert find({"a.py": "1,2,3"}, dict(zip(["b.py", "c.py"], copies, strict=True))) == {"b.py": "a.py"}


def test_a_copy_is_no_move():
    assert find({"a.py": "1"}, {"a.py": "1", "b.py": "1"}) == {}


def test_a_file_with_another_ending_is_no_origin():
    assert find({"a.txt": "1"}, {"a.py": "1"}) == {}


def test_only_test_files_that_the_head_holds_are_followed():
    assert find({"a.py": "1"}, {"helper.py": "1"}, test_files=["generated/a.py"]) == {}


@pytest.mark.parametrize(("others", "similar"), [(-1, {"b.py": "a.py"}), (0, {})], ids=["at", "above"])
def test_above_the_limit_only_equal_content_or_names_count(others, similar):
    deleted = {f"deleted{number}.py": f"line {number}" for number in range(renames.MAX_COMPARED + others)}
    base = deleted | {"a.py": "1,2,3", "same.py": "7", "old/name.py": "8"}

    moves = find(base, {"b.py": "1,2,x", "equal.py": "7", "new/name.py": "9"})

    assert moves == {"equal.py": "same.py", "new/name.py": "old/name.py", **similar}


def test_a_moved_result_changes_its_file_and_only_the_start_of_its_id():
    result = Result("a.py::test[a.py]", "a.py", Outcome.FAILED, 1.5)

    assert renames.moved(result, {"a.py": "b.py"}) == Result("b.py::test[a.py]", "b.py", Outcome.FAILED, 1.5)
    assert renames.moved(result, {"c.py": "a.py"}) == result

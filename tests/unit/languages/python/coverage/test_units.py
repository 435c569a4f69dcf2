import pytest

from git_tbase.languages.python.coverage.units import Source

OLD = """\
import os
KEY = lambda x: x


@decorated
def outer(x):
    "Old words."
    def inner():
        return 1
    if x:
        return inner
    return "#"
"""
LAMBDA, OUTER, INNER, IMPORT = (
    [(-2, 2), (2, -2)],
    [(-5, 8), (8, 10), (10, 11), (11, -5)],
    [(-8, 9), (9, -8)],
    [(-1, 1), (1, 2)],
)


def moved(points, new):
    """Where `points` of the old text are in the new one; None if their code has changed."""
    (item,) = Source("a.py", OLD.encode()).items(points)
    _, key, tokens = item.split(":")
    source = Source("a.py", new.encode())
    return sorted(source.points(key, tokens.split(","))) if key in source.units else None


def test_lines_follow_their_code_past_comments_docstrings_and_new_neighbours():
    new = OLD.replace("import os\n", "import os\ndef added():\n    return 1\n")
    new = new.replace('"Old words."', '"""New\n    words."""').replace("if x:", "# Don't.\n    if x:  # so")

    assert moved(OUTER, new) == [[-7, 11], [11, 14], [14, 15], [15, -7]]
    assert moved(INNER, new) == [[-11, 12], [12, -11]]
    assert moved(LAMBDA, new) == [[-4, 4], [4, -4]]
    assert moved([9], new) == [12]
    assert moved(IMPORT, new) is None


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("return 1", "return 2", [INNER]),
        ('"#"', '"#" or x', [OUTER]),
        ("return inner", "return (\n            inner)", [OUTER]),
        ("\n", "\r\n", []),
        ("import os", "\ufeffimport os", []),
        ("if x:", "if x", [LAMBDA, OUTER, INNER, IMPORT]),
    ],
)
def test_only_edited_code_loses_its_lines(old, new, edited):
    text = OLD.replace(old, new)

    assert [points for points in (LAMBDA, OUTER, INNER, IMPORT) if moved(points, text) is None] == edited


def test_an_import_keeps_its_lines_when_only_docstrings_change():
    (item,) = Source("a.py", b'"Old."\nclass A:\n    "Old."\n    x = 1\n').items([1, 2, 3, 4])
    new = Source("a.py", b'"""New\nwords."""\nclass A:\n    """New\n    words."""\n    x = 1\n')

    _, key, tokens = item.split(":")
    assert list(new.points(key, tokens.split(","))) == [1, 3, 4, 6]

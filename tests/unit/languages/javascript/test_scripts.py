"""Placing a file's functions in the text that was compiled from it."""

from git_tbase.languages.javascript.selection.scripts import Stretch, _stretches


def test_a_comment_that_is_mapped_to_the_last_brace_does_not_lengthen_its_function():
    bodies = [Stretch(10, 20, "first"), Stretch(60, 70, "second")]
    first, comment, second = [(110, 10), (119, 19)], [(121, 19), (150, 19)], [(160, 60), (169, 69)]

    assert _stretches([*first, *comment, *second], bodies) == [(110, 120, "first"), (160, 170, "second")]

"""Filling in the junit runner's command."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st

from git_tbase.runners.junit import fill_in_command


@given(
    path=st.text(" '\"$`\\;*\n{}()a", min_size=1),
    word=st.sampled_from(
        ["R={report}", '"R={report}"', "'R={report}'", "R='{report}'", "\"R\"='''{report}'"]
    ),
)
def test_report_path_reaches_the_command_as_text_inside_any_quotes(path, word):
    command = fill_in_command(f"printf %s {word}", path, [path])

    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == f"R={path}{path}"

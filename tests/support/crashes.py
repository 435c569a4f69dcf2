"""Telling a crash of tbase from an error that it meant to report."""

import re

# The message of the error `internal`, or Python's report of a crash that `main` could not catch.
CRASH = re.compile(r'a fault in tbase|"code": "internal"|File "[^"\n]*/git-tbase", line \d+, in <module>')


def assert_no_crash(output):
    """A crash ends with status 3 like any run that could not measure, so only the output tells."""
    assert not CRASH.search(output), f"tbase crashed:\n{output}"

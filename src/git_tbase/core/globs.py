"""Path patterns, in the syntax of .gitignore."""

import re
from collections.abc import Callable
from functools import cache


@cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a test for whether a path matches the patterns."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def literal(path: str) -> str:
    """Return the pattern that matches this one path."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)

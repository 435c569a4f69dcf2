"""`Loans`: what one run's scratch checkout gets from the worktree, where that is not the usual."""

import re
from collections.abc import Collection
from typing import NamedTuple

ENV_FILE = r"\.env[^/]*|[^/]+\.env"
"""A regular expression for the name of a file of variables."""
# A value in quotes may go on for several lines.
_ASSIGNMENT = re.compile(
    r"""(?<![^\r\n])\ufeff?[ \t]*(?:export +)?(\w+) *= *(?:"(?:\\.|[^"\\])*"|'[^']*')?[^\r\n]*"""
)


class Loans(NamedTuple):
    """By default a checkout gets every untracked folder, each `.env` whole, and no further file."""

    folders: frozenset[str] | None = None
    """The only untracked folders to make, each with those inside it."""
    files: frozenset[str] = frozenset()
    """More ignored files to copy."""
    without_variables: frozenset[str] = frozenset()
    """Variables to leave out of the environment, and out of the copies of `.env` files."""
    without_neighbours: frozenset[str] = frozenset()
    """Links to leave out around the checkout, each by its path from there, such as `../lib`."""


def is_env_file(path: str) -> bool:
    return re.fullmatch(ENV_FILE, path.rpartition("/")[2]) is not None


def variables_in(text: str) -> set[str]:
    """Return the names that the text of a `.env` file sets."""
    return set(_ASSIGNMENT.findall(text))


def without_variables(text: str, names: Collection[str]) -> str:
    """Return the text of a `.env` file without the lines that set these variables."""
    return _ASSIGNMENT.sub(lambda line: "" if line[1] in names else line[0], text)

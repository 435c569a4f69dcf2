"""Small pieces of wording, and keeping users' text from acting on the terminal."""

import os
import re
from collections.abc import Sequence

from git_tbase.core.failure_text import shorten

Line = str | tuple[str, str]
"""Text, or text and its rich style."""

# Control characters, the marks that reverse or break a line, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The values that an assertion compared, as Jest and PHPUnit label them, and the heading of Jest's diff.
_COMPARED = re.compile(r"\s*(?:Expected|Received|Actual)[\w ]*: +\S")
_DIFF_HEADING = re.compile(r"- (?:Expected|Snapshot)\b")


def safe(text: str) -> str:
    """Escape whatever in `text` a terminal or GitHub's runner would act on instead of showing."""
    if os.environ.get("GITHUB_ACTIONS"):  # its runner takes these for commands, in any line of output
        text = re.sub(r"^(\s*)::", r"\1: :", text).replace("##[", "## [")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)


def count(number: int, noun: str) -> str:
    """A number with its noun: "1 test", "2,000 tests"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def age(seconds: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return f"{count(int(seconds // size), unit)} ago"
    return "just now"


def clip(text: str, lines: int = 3, width: int = 200) -> list[str]:
    """The first `lines` lines of a message that are not blank, and those that show the compared values.

    If there are none of those, and room for several lines, the last follows. Each is shortened to `width`.
    """
    every = [shorten(line.rstrip(), width) for line in text.strip().split("\n") if line.strip()]
    values = _compared_values(every)
    end = every[lines:][-1:] if lines > 1 and not values else []
    shown = [line for index, line in enumerate(every) if index < lines or index in values]
    return [*shown[:-1], f"{shown[-1]} ...", *end] if len(every) > len(shown + end) else shown + end


def _compared_values(lines: list[str]) -> list[int]:
    """The indexes of the lines that say what was expected and received: of a diff, its first changes."""
    if any(map(_DIFF_HEADING.match, lines)):
        removed = [index for index, line in enumerate(lines) if line.startswith("- ")]
        added = [index for index, line in enumerate(lines) if line.startswith("+ ")]
        return removed[:2] + added[:2]
    return [index for index, line in enumerate(lines) if _COMPARED.match(line)][:2]


def first_few(lines: Sequence[Line], most: int, rest: str = "") -> list[Line]:
    """The first items of an indented list, and a line that counts the others and ends in `rest`."""
    more = [(f"    and {len(lines) - most:,} more{rest}", "dim")] if len(lines) > most else []
    return [*lines[:most], *more]

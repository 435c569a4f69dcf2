"""The part of a verdict that gives the coverage, and names the changed lines which no test runs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from git_tbase.cli.render.text import Line, count
from git_tbase.core.coverage import TotalCoverage, percent_text

_MOST_RANGES = 5


class Lines(NamedTuple):
    """Lines of one file that follow each other."""

    file: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.file}:{self.first}" + (f"-{self.last}" if self.last > self.first else "")


def as_json(coverage: TotalCoverage | None) -> dict[str, Any] | None:
    if coverage is None:
        return None
    changes = [{"file": file, "line": line} for file, line in coverage.uncovered_changes]
    return coverage._asdict() | {"uncovered_changes": changes}


def figure(coverage: TotalCoverage) -> str:
    before = "" if coverage.base_percent is None else f" (base: {percent_text(coverage.base_percent)})"
    return f"coverage {percent_text(coverage.percent)}{before}"


def title(coverage: TotalCoverage) -> str:
    return f"no test runs {count(len(coverage.uncovered_changes), 'changed line')}"


def ranges(places: Sequence[tuple[str, int]]) -> list[Lines]:
    """Join the sorted `places` into ranges."""
    found: list[Lines] = []
    for file, line in places:
        is_next = found and (found[-1].file, found[-1].last + 1) == (file, line)
        found.append(Lines(file, found.pop().first if is_next else line, line))
    return found


def lines(coverage: TotalCoverage | None) -> Iterator[Line]:
    if coverage is None:
        return
    yield ""
    yield f"  {figure(coverage)}"
    if found := ranges(coverage.uncovered_changes):
        yield f"  {title(coverage)}", "yellow"
        yield from (f"    {one}" for one in found[:_MOST_RANGES])
    if len(found) > _MOST_RANGES:
        yield (
            f"    and {len(found) - _MOST_RANGES:,} more places; git tbase delta --json lists each line",
            "dim",
        )

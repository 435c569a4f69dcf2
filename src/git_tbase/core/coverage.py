"""Coverage in the core's words, and the verdict on the project's own threshold.

What a test covered is a set of *items*, each `UNIT:POINT,POINT`. A unit is `PATH:KEY`: a piece of code, such
as a function, which keeps its name for as long as it is not edited. A point is one of its lines or branches.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from git_tbase.core.model import (
    WHOLE_RUN,
    Coverage,
    Failure,
    FileCoverage,
    Group,
    Outcome,
    Result,
    Shortfall,
    Trace,
    Verdict,
    dependencies_of,
    run_failure,
)
from git_tbase.core.verdict import Finding

THRESHOLD = f"{WHOLE_RUN}::coverage"
"""The id under which the threshold is judged. No record holds a result of that id."""


class Summary(NamedTuple):
    """A report on the coverage of the whole suite."""

    figure: Coverage
    files: Mapping[str, FileCoverage]
    """Each measured file. Empty if the tool does not tell."""
    file: bytes | None = None
    """The content for `--coverage-file`."""


class SuiteCoverage(NamedTuple):
    """One suite's coverage, beside that of its base."""

    head: Summary
    base: Coverage | None
    uncovered_changes: frozenset[tuple[str, int]]


class TotalCoverage(NamedTuple):
    """The coverage of all the suites that measure it."""

    percent: float
    base_percent: float | None
    uncovered_changes: list[tuple[str, int]]


def unit_of(item: str) -> str:
    return item.rpartition(":")[0]


def path_of(unit: str) -> str:
    return unit.rpartition(":")[0]


def points_by_unit(items: Iterable[str]) -> dict[str, set[str]]:
    """Join the points of each unit."""
    found: dict[str, set[str]] = defaultdict(set)
    for item in items:
        unit, _, points = item.rpartition(":")
        found[unit].update(points.split(","))
    return dict(found)


def items_of(traces: Iterable[Trace | None]) -> set[str]:
    """Return every item that one of these traces holds."""
    return dependencies_of((Group((), trace) for trace in traces), {})


def judge_threshold(head: Coverage, base: Coverage | None, base_label: str) -> Finding | None:
    """Return the verdict on the threshold. With no figure of the base, any shortfall is new."""
    before = {one.name: one.figure for one in (base.shortfalls if base else ())}
    now, old = _result(head), _result(base) if base else None
    if not head.shortfalls:
        return Finding(Verdict.RESOLVED, now, old) if before else None
    if any(one.name not in before for one in head.shortfalls):
        return Finding(Verdict.NEW, now, old, f"{base_label} meets its threshold" if base else "")
    if fallen := [one for one in head.shortfalls if one.figure < before[one.name]]:
        note = f"already under it on {base_label}, but fell from {percent_text(before[fallen[0].name])}"
        return Finding(Verdict.NEW, now, old, note)
    return Finding(Verdict.UNCHANGED, now, old)


def _result(coverage: Coverage) -> Result:
    result = run_failure("coverage", Failure("\n".join(map(_message, coverage.shortfalls)), "coverage"))
    return result if coverage.shortfalls else result._replace(outcome=Outcome.PASSED, failure=None)


def _message(short: Shortfall) -> str:
    if short.threshold < 0:
        return (
            f"{short.name}: {-short.figure:g} are not covered, and the threshold allows {-short.threshold:g}"
        )
    return f"{short.name} is {percent_text(short.figure)}, under the threshold of {short.threshold:g}%"


def percent_text(percent: float) -> str:
    """Spell a share with two decimals, and as 100% only if it is complete."""
    return f"{min(percent, 99.99) if percent < 100 else percent:.2f}%"


def changed_lines(old: bytes, new: bytes) -> set[int]:
    """Return the numbers of the lines that `new` adds or edits."""
    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, old.splitlines(), new.splitlines(), autojunk=False).get_opcodes()
    return {line + 1 for tag, _, _, start, end in blocks if tag != "equal" for line in range(start, end)}


def total_of(suites: Sequence[SuiteCoverage]) -> TotalCoverage | None:
    """Weigh the suites by their sizes. A line is uncovered if it is so in each suite that measures it."""
    percent = _mean([suite.head.figure for suite in suites])
    if percent is None:
        return None
    uncovered = [
        (file, line)
        for file, line in sorted(set[tuple[str, int]]().union(*(one.uncovered_changes for one in suites)))
        if all((file, line) in one.uncovered_changes for one in suites if file in one.head.files)
    ]
    return TotalCoverage(percent, _mean([suite.base for suite in suites]), uncovered)


def _mean(figures: Sequence[Coverage | None]) -> float | None:
    known = [(one.percent, max(one.size, 1)) for one in figures if one and one.percent is not None]
    if not known or len(known) < len(figures):
        return None
    total = sum(size for _, size in known)
    return sum(percent * (size / total) for percent, size in known)

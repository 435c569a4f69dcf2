"""Joining what each suite knows about the changed functions that its tests do not run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Untested(NamedTuple):
    """A function that is new or edited, and that no test was seen to run."""

    file: str
    name: str
    line: int
    is_certain: bool
    """False if some tests ran unobserved."""


UntestedByFile = Mapping[str, Sequence[Untested]]
"""One suite's answer, for each changed file that it traces by function."""


def over_all_suites(answers: Sequence[UntestedByFile]) -> list[Untested]:
    """Return the functions that no suite runs, in file order, without those inside another of them."""
    found = []
    for file in sorted({file for answer in answers for file in answer}):
        by_suite = [{function.name: function for function in by[file]} for by in answers if file in by]
        names = set(by_suite[0]).intersection(*by_suite)
        for name, function in by_suite[0].items():
            outer = (name[:end] for end, letter in enumerate(name) if letter == ".")
            if name in names and names.isdisjoint(outer):
                found.append(function._replace(is_certain=all(by[name].is_certain for by in by_suite)))
    return sorted(found, key=lambda function: (function.file, function.line))

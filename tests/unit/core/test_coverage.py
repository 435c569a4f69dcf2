import pytest

from git_tbase.core.coverage import SuiteCoverage, Summary, judge_threshold, total_of
from git_tbase.core.model import Coverage, FileCoverage, Shortfall


def short(**figures):
    return Coverage("", 50.0, 10, tuple(Shortfall(name, figure, 90.0) for name, figure in figures.items()))


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (short(), short(), None),
        (short(), short(lines=80), "new"),
        (None, short(lines=80), "new"),
        (short(lines=80), short(lines=80), "unchanged"),
        (short(lines=80), short(lines=85), "unchanged"),
        (short(lines=80), short(lines=79.9), "new"),
        (short(lines=80), short(lines=85, branches=89), "new"),
        (short(lines=80), short(), "resolved"),
    ],
)
def test_threshold_is_judged_like_a_test(base, head, verdict):
    found = judge_threshold(head, base, "main")

    assert (found and found.verdict) == verdict


def test_a_changed_line_is_uncovered_only_if_no_suite_runs_it():
    def suite(percent, size, lines):
        summary = Summary(Coverage("", percent, size), {"a.py": FileCoverage("", 0, size, tuple(lines))})
        return SuiteCoverage(summary, None, frozenset(("a.py", line) for line in lines))

    assert total_of([suite(100.0, 30, [1, 2]), suite(0.0, 10, [2])]) == (75.0, None, [("a.py", 2)])

"""The report of `baseline`: what was recorded, and which tests fail."""

from typing import Any

from git_tbase.cli.render import coverage, results
from git_tbase.cli.render.console import Console, error_lines
from git_tbase.cli.render.text import Line, first_few
from git_tbase.core.model import Tier
from git_tbase.operations.baseline import Baseline

JSON_ON_ERROR: dict[str, Any] = {
    **results.run_json([]),
    **dict.fromkeys(("log", "branch", "commit", "coverage")),
    **dict.fromkeys(("failures", "worktree_writes"), ()),
}
_MOST_NAMES = 10
_VERBS = {Tier.COMPLETE: "recorded", Tier.RESULTS_ONLY: "recorded part of", Tier.READ_ONLY: "measured"}


def show(console: Console, baseline: Baseline) -> None:
    suites = baseline.suites
    failures = [(suite, result) for suite in suites for result in suite.failures]
    data = results.run_json(suites)
    counts, done = data["counts"], results.work_done(suites, baseline.seconds)
    lines: list[Line] = [
        (f"tbase: {_VERBS[data['write']]} {baseline.label} ({baseline.commit[:7]}): {done}", "bold"),
        f"  {counts['passed']:,} passed · {counts['failed']:,} failed · {counts['skipped']:,} skipped",
        *first_few([f"    {result.id}" for _, result in failures], _MOST_NAMES),
    ]
    lines += coverage.lines(baseline.coverage)
    lines += results.writes_lines(baseline.writes)
    data |= {
        "log": str(baseline.log),
        "branch": baseline.branch,
        "commit": baseline.commit,
        "failures": [results.result_json(suite, result) for suite, result in failures if console.json],
        "coverage": coverage.as_json(baseline.coverage),
        "worktree_writes": baseline.writes,
    }
    console.report(data, lines)
    for suite in suites:
        if suite.error:
            console.say(*error_lines(results.suite_error(suite, suite.error, len(suites) > 1), baseline.log))

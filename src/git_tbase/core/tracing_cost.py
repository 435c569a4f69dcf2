"""Estimating what tracing would add to a run."""

from collections.abc import Iterable

from git_tbase.core.model import Group, dependencies_of
from git_tbase.core.plan import Plan

UNNOTICED_SECONDS = 0.3
"""The most that tracing may add to a run that someone waits for."""
SECONDS_FOR_UNTESTED = 0.9
"""The same, where only a trace can tell whether any test runs a changed function."""

# Rounded from recordings of real suites against their plain runs.
SHARE_OF_DURATION = 0.3
SECONDS_PER_TEST = 0.001
SECONDS_PER_FILE = 0.005
SMALL_LOAD = 300
"""Loading that leaves more dependencies than this takes the tracer longer than `UNNOTICED_SECONDS`."""
# Tracers that work file by file read the interpreter's own coverage, which slows all code down.
COVERAGE_SHARE_OF_DURATION = 1.0
COVERAGE_SECONDS_PER_FILE = 0.1


def tracing_is_cheap(plan: Plan, changed: Iterable[str]) -> bool:
    """Return whether to trace the plan's tests while someone waits, going by their last durations.

    A slow load is accepted if a test file has `changed`, since the trace shows what its tests leave behind.
    """
    tests = plan.to_run()
    files = len(plan.known if plan.files is None else plan.files)
    seconds = sum(test.duration for test in tests)
    if plan.whole_files:
        cost = COVERAGE_SHARE_OF_DURATION * seconds + COVERAGE_SECONDS_PER_FILE * files
        return cost <= (SECONDS_FOR_UNTESTED if plan.watched else UNNOTICED_SECONDS)
    cost = SHARE_OF_DURATION * seconds + SECONDS_PER_TEST * len(tests) + SECONDS_PER_FILE * files
    if cost > UNNOTICED_SECONDS:
        return False
    return any(path in plan.recollect for path in changed) or _size_of_load(plan) <= SMALL_LOAD


def _size_of_load(plan: Plan) -> int:
    """Return how many dependencies loading the plan's files had."""
    groups = (group for file, group in plan.known.items() if plan.files is None or file in plan.files)
    loads = [Group((), group.collection) for group in groups]
    return max((len(dependencies_of(loads, one.record.shared)) for one in plan.sources), default=0)

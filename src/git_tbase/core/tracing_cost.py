"""Estimating what tracing would add to a run."""

from git_tbase.core.plan import Plan

UNNOTICED_SECONDS = 0.3
"""The most that tracing may add to a run that someone waits for."""
SECONDS_FOR_UNTESTED = 0.9
"""The same, where only a trace can tell whether any test runs a changed function."""

# Rounded from recordings of real suites against their plain runs.
SHARE_OF_DURATION = 0.3
SECONDS_PER_TEST = 0.001
SECONDS_PER_FILE = 0.005
# Tracers that work file by file read the interpreter's own coverage, which slows all code down.
COVERAGE_SHARE_OF_DURATION = 1.0
COVERAGE_SECONDS_PER_FILE = 0.1


def tracing_is_cheap(plan: Plan) -> bool:
    """Return whether tracing the plan's tests would go unnoticed, going by their last durations."""
    tests = plan.to_run()
    files = len(plan.known if plan.files is None else plan.files)
    seconds = sum(test.duration for test in tests)
    if plan.whole_files:
        cost = COVERAGE_SHARE_OF_DURATION * seconds + COVERAGE_SECONDS_PER_FILE * files
        return cost <= (SECONDS_FOR_UNTESTED if plan.watched else UNNOTICED_SECONDS)
    cost = SHARE_OF_DURATION * seconds + SECONDS_PER_TEST * len(tests) + SECONDS_PER_FILE * files
    return cost <= UNNOTICED_SECONDS

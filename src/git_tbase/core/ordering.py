"""Ordering tests so that a new failure shows soon."""

from collections import Counter
from collections.abc import Iterable
from posixpath import basename

from git_tbase.core.model import Outcome
from git_tbase.core.plan import Plan


def likeliest_first(plan: Plan, changed: Iterable[str], files: Iterable[str]) -> tuple[str, ...]:
    """Return test ids and files, those likeliest to show a new failure first.

    Files that changed, or are named after one that did, come first. Within each part, a test comes
    early if few others run for the same cause, and then if it is quick.
    """
    touched = set(changed)
    stems = set(map(_stem, touched))
    related = [
        file
        for file in files
        if file in touched or _stem(file).removeprefix("test_").removesuffix("_test") in stems
    ]
    near = set(related)
    tests_by_cause = Counter(reason.cause for reason in plan.tests.values())
    passed = sorted(
        (old for old in plan.to_run() if old.outcome is Outcome.PASSED),
        key=lambda old: (tests_by_cause[plan.tests[old.id].cause], old.duration),
    )
    in_related = [old.id for old in passed if old.file in near]
    elsewhere = [old.id for old in passed if old.file not in near]
    return (*in_related, *related, *elsewhere)


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]

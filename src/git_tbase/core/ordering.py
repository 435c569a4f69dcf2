"""Ordering tests so that a new failure shows soon."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from math import fsum, log
from posixpath import basename
from typing import NamedTuple

from git_tbase.core.model import WHOLE_RUN, Outcome, Result
from git_tbase.core.plan import Plan
from git_tbase.core.verdict import failed, failure_of

MOST_URGENT, URGENT_SHARE = 3, 0.2


class Part(NamedTuple):
    """Some of a plan's tests, to run ahead of the rest."""

    files: frozenset[str]
    first: tuple[str, ...]
    """Their ids and files, in the order to run them."""
    left_out: frozenset[str]
    """The other known tests of those files."""


def likeliest_first(plan: Plan, changed: Collection[str], files: Iterable[str]) -> tuple[str, ...]:
    """Return test ids and files, those likeliest to show a new failure first.

    Files that changed, or are named after one that did, come first. Within each part, a test comes
    early if few others run for the same edit or are named like it, and then if it is quick.
    """
    related = _related(changed, files)
    near = set(related)
    passed = _passed_by_likelihood(plan, changed)
    in_related = [old.id for old in passed if old.file in near]
    elsewhere = [old.id for old in passed if old.file not in near]
    return (*in_related, *related, *elsewhere)


def likeliest_part(
    plan: Plan, changed: Collection[str], test_files: Iterable[str], share: float, by_test: bool
) -> Part | None:
    """Return the tests worth a run of their own, if some are and others are not.

    Those are the last new failures and, given a `share` of the plan's time, the edited test files and as many
    of the likeliest tests as fit. Without `by_test`, the runner can only run whole files.
    """
    known = plan.to_run()
    tests = _last_failures(plan)
    whole: list[str] = []
    if share:
        planned = plan.files if plan.files is not None else {*plan.known, *test_files}
        related = _related(changed, sorted(planned))
        # The tests of an edited file stay in their order, since one may now rely on another.
        whole = [file for file in related if file in changed or not known]
        likely = [old for old in _passed_by_likelihood(plan, changed) if old.file not in whole]
        near = set(related)
        likely.sort(key=lambda old: old.file not in near)
        tests += _within(likely, share * sum(old.duration for old in known), at_least=0 if whole else 1)
        if not by_test:
            whole += [old.file for old in tests]
        if set(whole) >= set(planned):
            tests, whole = _last_failures(plan), []
    files = frozenset([*whole, *(old.file for old in tests)])
    first = tuple(
        dict.fromkeys([*(old.id for old in tests if failed(old)), *whole, *(old.id for old in tests)])
    )
    chosen = set(first)
    others = [old for old in known if old.id not in chosen and old.file not in chosen]
    if not by_test:
        others = [old for old in others if old.file not in files]
    if not files or (known and not others):
        return None
    return Part(files, first, frozenset(old.id for old in others if old.file in files and old.is_test))


def likeliest_files(plan: Plan, changed: Collection[str], share: float) -> Part | None:
    """Return the files of the last new failures, and the likeliest that fit in a `share` of the time."""
    seconds = _seconds_by_file(plan)
    files = {old.file for old in _last_failures(plan)}
    planned = {*seconds, *plan.recollect}
    left = share * sum(seconds.values())
    for file in _files_by_likelihood(plan, changed, sorted(planned)):
        if file not in files and seconds[file] <= left:
            files.add(file)
            left -= seconds[file]
    return Part(frozenset(files), (), frozenset()) if files and not files >= planned else None


def urgent_files(plan: Plan, changed: Collection[str]) -> list[str]:
    """Return the few likeliest files, as long as they take only a small share of the plan's time."""
    seconds = _seconds_by_file(plan)
    allowed = URGENT_SHARE * sum(seconds.values())
    ranked = _files_by_likelihood(plan, changed, seconds)
    files = [file for file in ranked if file not in changed and seconds[file] <= allowed][:MOST_URGENT]
    while sum(seconds[file] for file in files) > allowed:
        files.pop()
    return files


def _files_by_likelihood(plan: Plan, changed: Collection[str], files: Iterable[str]) -> Iterable[str]:
    """Return the `files` named after the change, and then those of the likeliest tests."""
    passed = _passed_by_likelihood(plan, changed)
    return dict.fromkeys([*_related(changed, files), *(old.file for old in passed)])


def _seconds_by_file(plan: Plan) -> defaultdict[str, float]:
    seconds: defaultdict[str, float] = defaultdict(float)
    for old in plan.to_run():
        seconds[old.file] += old.duration
    return seconds


def _related(changed: Collection[str], files: Iterable[str]) -> list[str]:
    """Return the files that changed, or are named after one that did."""
    stems = set(map(_stem, changed))
    return [
        file
        for file in files
        if file in changed or _stem(file).removeprefix("test_").removesuffix("_test") in stems
    ]


def _passed_by_likelihood(plan: Plan, changed: Collection[str]) -> list[Result]:
    """Rank by what a test has in common with the change: its cause, and words. The rarer, the better."""
    tests = [old for old in plan.to_run() if old.outcome is Outcome.PASSED]
    causes = {reason.cause for reason in plan.tests.values()}
    edits = {cause for cause in causes if cause.partition(":")[0] in changed}
    words = _words(" ".join([*edits, *changed]))
    in_common = {old.id: (_words(old.id) & words) | ({plan.tests[old.id].cause} & edits) for old in tests}
    uses = Counter(thing for things in in_common.values() for thing in things)

    def score(old: Result) -> float:
        return fsum(log(len(tests) / uses[thing]) for thing in in_common[old.id])

    return sorted(tests, key=lambda old: (-score(old), old.duration))


def _words(text: str) -> set[str]:
    return set(map(str.lower, re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}", text)))


def _last_failures(plan: Plan) -> list[Result]:
    """Return the tests that failed alone when they last ran, but for those that the plan tolerates."""
    last: dict[str, Result] = {}
    for source in sorted(plan.sources, key=lambda source: source.record.header.created):
        # A pass in a partial record may be the base's, from the very run that confirmed the failure.
        mends = source.record.header.complete
        results = source.record.results()
        last.update((old.id, old) for old in results if failed(old) or (mends and old.id in last))
    tolerated = plan.tolerated or frozenset()
    return [
        old
        for old in last.values()
        if failure_of(old).fails_alone and old.file != WHOLE_RUN and old.id not in tolerated
        if old.id not in plan.replayed
    ]


def _within(tests: list[Result], seconds: float, at_least: int) -> list[Result]:
    """Return the first of `tests`, as many as took `seconds` together."""
    for index, test in enumerate(tests):
        seconds -= test.duration
        if seconds < 0:
            return tests[: max(index, at_least)]
    return tests


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]

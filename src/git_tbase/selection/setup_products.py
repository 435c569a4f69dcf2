"""Reaching the tests that use what `setup` builds. No trace shows what that command reads."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from posixpath import basename, dirname

from git_tbase.core.model import Impact, Reason, Record, dependencies_of
from git_tbase.scratch import builds
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.users import tests_with


def widened(impact: Impact, record: Record, sources: Sequence[str]) -> Impact:
    """Add to `impact` the tests that use an ignored file which `setup` may build from a changed source."""
    if impact.everything or not sources:
        return impact
    products = _products(record.dependencies())
    with_tests = (group for group in record.groups.values() if any(one.is_test for one in group.results))
    used_by_tests = dependencies_of(with_tests, record.shared) if products else set()
    for source in sources:
        # What no test loads is there for something else, such as a generator.
        ways_to_load = (DependencyKind.MODULE.of(source), DependencyKind.PACKAGE.of(dirname(source) or "."))
        is_loaded = not used_by_tests.isdisjoint(ways_to_load)
        built = {one for one, path in products.items() if not is_loaded or builds.may_hold(path, source)}
        if not built:
            continue
        summary = (
            f"uses an ignored file, such as {products[min(built)]}, which `setup` may build from {source}"
        )
        reason, ids = Reason(source, summary), tests_with(record, built)
        if not ids:
            return replace(impact, everything=reason)  # The runner itself used it.
        files = {result.file: reason for result in record.results() if result.id in ids}
        tests = dict.fromkeys(ids, reason)
        impact = replace(impact, tests={**tests, **impact.tests}, files={**files, **impact.files})
        products = {one: path for one, path in products.items() if one not in built}
    return impact


def _products(dependencies: Iterable[str]) -> dict[str, str]:
    """Return the dependencies on ignored files that were there, each with its path. `.env` is not built."""
    products = {}
    for dependency in dependencies:
        kind, what = split(dependency)
        found, _, path = what.partition(":")
        was_there = kind == DependencyKind.IGNORED and found != external_state.ABSENT
        if was_there and not basename(path).startswith(".env"):
            products[dependency] = path
    return products

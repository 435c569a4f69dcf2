"""Keeping the attempts that one command has made at a suite's tests."""

import os
from collections.abc import Collection, Mapping

from git_tbase.core.flakes import History, Run, attempts_in
from git_tbase.core.footprints import uses_a_service
from git_tbase.core.model import Verdict, digest
from git_tbase.core.verdict import Finding, failed, failure_of
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.session import Session
from git_tbase.scratch.variables import environment
from git_tbase.store import attempts

_SHELLS_OWN = ("_", "OLDPWD", "PWD", "SHLVL")


def keep_attempts(
    session: Session, suite: OpenSuite, findings: Collection[Finding] = ()
) -> Mapping[str, History]:
    """Store the suite's runs, which have led to `findings`, and return its flaky tests."""
    if not suite.tests.history:
        return suite.flakes
    surroundings, counted = _surroundings(suite), []
    flaky = {found.result.id for found in findings if found.verdict is Verdict.FLAKY}
    leave_out = _brought(suite, findings) | _outages(suite, findings, flaky)
    for ran in suite.tests.history:
        place = repr([not ran.in_place, ran.request.args]) + surroundings + "split" * bool(ran.request.parts)
        results = [result for result in ran.report.results if result.id not in leave_out]
        counted.append(attempts_in(Run(ran.snapshot, place, results), flaky))
    attempts.add(session.store, suite.settings.name, counted, flaky)
    return attempts.histories(session.store, suite.settings.name)


def _brought(suite: OpenSuite, findings: Collection[Finding]) -> set[str]:
    """Return the new failures that have also passed. As known flakes, they would be excused next time."""
    new = {found.result.id for found in findings if found.verdict is Verdict.NEW}.difference(suite.flakes)
    ends = ((one, ran.snapshot) for ran in suite.tests.history for one in ran.report.results)
    seen = {(one.id, content, failed(one)) for one, content in ends if one.id in new}
    marked = {found.result.id for found in findings if failure_of(found.result).sometimes}
    return marked.union(id for id, content, fails in seen if fails and (id, content, False) in seen)


def _outages(suite: OpenSuite, findings: Collection[Finding], flaky: Collection[str]) -> set[str]:
    """Return the tests that may fail until a service is started. Only a retry can show one to be a flake."""
    every = (result for ran in suite.tests.history for result in ran.report.results)
    suspects = {result.id for result in every if failed(result) and uses_a_service(result.footprint)}
    return suspects.difference(flaky, suite.flakes) | {one.result.id for one in findings if one.unmeasured}


def _surroundings(suite: OpenSuite) -> str:
    """Return a digest of the tools, packages and variables: a test that one of those mends is not flaky."""
    packages = sorted(name for each in suite.environments for name in each.all_packages())
    if not packages:
        packages = sorted(suite.records.installed(frozenset(suite.tests.packages)).values())
    variables = sorted(item for item in environment(os.environ).items() if item[0] not in _SHELLS_OWN)
    return digest(repr([dict(suite.records.fingerprint), packages, variables]))

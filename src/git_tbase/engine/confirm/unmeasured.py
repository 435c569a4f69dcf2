"""Finding the tests that reached their body on neither side, and so say nothing about the change."""

import re
from collections.abc import Iterable, Sequence

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Kind, Outcome, Result, Verdict
from git_tbase.core.paths import is_under
from git_tbase.core.verdict import OLD, Finding, failure_of
from git_tbase.engine.install_changes import declared_in, project_of
from git_tbase.engine.measure import Measurement
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.language import Language
from git_tbase.runners.registry import languages_for


def unmeasured(head: Measurement, findings: Iterable[Finding]) -> list[Result]:
    """Return the files that load on neither side, and the tests whose set-up fails on both."""
    old, silenced = [], set()
    for found in findings:
        if found.verdict is Verdict.SILENCED:
            silenced.add(found.result.file)
        elif found.verdict in OLD and found.base:
            in_setup = failure_of(found.result).in_setup and failure_of(found.base).in_setup
            if in_setup or head.hides_tests(found.result):
                old.append(found.result)
    files = (result for result in head.results.values() if result.kind in (Kind.FILE, Kind.FOLDER))
    return old + [one for one in files if one.outcome is Outcome.SKIPPED and one.file not in silenced]


def setup_error(suite: OpenSuite, head: Target, results: Sequence[Result]) -> SetupError | None:
    """Return an error if one of the unmeasured `results` lacks the project's code or a declared package."""
    for result in results:
        for language in languages_for(suite.runner.name):
            missing = language.missing_module and re.search(
                language.missing_module, failure_of(result).message
            )
            cause = _why_it_should_be_there(missing[1], language, suite, head, result) if missing else None
            if cause:
                return SetupError(
                    "missing-module",
                    f"the tests in {result.file} run on neither side: {cause}",
                    "install the project and its dependencies in the environment that tbase uses "
                    "(git tbase doctor names it), or leave the file out with the `args` setting",
                )
    return None


def _why_it_should_be_there(
    module: str, language: Language, suite: OpenSuite, head: Target, result: Result
) -> str | None:
    files = head.snapshot.files
    source = language.source_of(module, files)
    if source:
        return f"they cannot import the project's own {source}"
    # Only the manifests above the test speak for it: those of the docs or of an example do not.
    above = (path for path in files if is_under(result.file, project_of(path)))
    for path, asked in declared_in(suite, head, above):
        if asked.name in language.packages_with(module):
            return f"{asked.name} is not installed, though {path} declares it"
    return None

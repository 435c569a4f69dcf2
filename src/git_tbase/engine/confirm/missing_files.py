"""Telling which failures in a scratch checkout may come from ignored files that only the worktree has."""

import re
from collections.abc import Sequence
from dataclasses import replace

from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Result, reachable
from git_tbase.core.verdict import failed, failure_of, same_failure
from git_tbase.runners.protocol import Report, Request
from git_tbase.runners.registry import all_languages
from git_tbase.scratch.context import RunContext


def mark_sought(report: Report, context: RunContext) -> Report:
    """Marks the failures that were seen to ask for such a file, or that name one."""
    if not context.left_behind:
        return report
    results = [_marked(one, _sought(one, report, context)) if failed(one) else one for one in report.results]
    return replace(report, results=results)


def unresolved(report: Report) -> list[Result]:
    """Failures that generated code may cure. They name a symbol or a package, not the missing file."""
    no_code = "|".join(error for language in all_languages() for error in language.missing_code_errors)
    failures = (result for result in report.results if failed(result) and not failure_of(result).missing_file)
    return [one for one in failures if one.id == one.file or re.search(no_code, failure_of(one).message)]


def control(request: Request, failures: Sequence[Result]) -> Request:
    return Request(
        files=frozenset(result.file for result in failures),
        only=frozenset(result.id for result in failures),
        args=request.args,
        timeout=request.timeout,
        deadline=request.deadline,
        trace=False,
    )


def mark_cured(report: Report, failures: Sequence[Result], again: Report, lent: Sequence[str]) -> Report:
    """Marks those of `failures` that end otherwise in `again`, a run that had the `lent` paths."""
    still = {result.id: result for result in again.results if failed(result)}
    cured = {one.id for one in failures if not (one.id in still and same_failure(one, still[one.id]))}
    names = [" or ".join(lent[:3])]
    results = [_marked(result, names) if result.id in cured else result for result in report.results]
    interrupt = again.abort if again.abort and again.abort.reason is AbortReason.INTERRUPT else None
    return replace(report, results=results, abort=interrupt or report.abort)


def _sought(result: Result, report: Report, context: RunContext) -> list[str]:
    if trace := result.trace or report.collection.get(result.id):
        from git_tbase.languages.python.traces.read import sought

        return sought(reachable(trace.dependencies(), report.shared), context)
    text = f"{failure_of(result).message}\n{failure_of(result).traceback}"
    named = (path for path in context.left_behind if path in text)
    return [path for path in named if re.search(rf"(?<![\w.-]){re.escape(path)}", text)]


def _marked(result: Result, paths: Sequence[str]) -> Result:
    return result._replace(failure=failure_of(result)._replace(missing_file=paths[0])) if paths else result

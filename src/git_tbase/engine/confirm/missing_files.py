"""Marking the failures in a scratch checkout that may come from ignored files which only the worktree has."""

import re
from collections.abc import Sequence
from dataclasses import replace

from git_tbase.core.abort import AbortReason
from git_tbase.core.model import Result, reachable
from git_tbase.core.verdict import failed, failure_of, same_failure
from git_tbase.runners.protocol import Report, Request
from git_tbase.runners.registry import all_languages
from git_tbase.scratch.context import RunContext
from git_tbase.selection.protocol import Selector


def mark_looked_for(report: Report, context: RunContext, selector: Selector) -> Report:
    """Set `missing_file` on the failures that were seen to look for such a file, or that name one."""
    if not context.left_behind:
        return report

    def marked(result: Result) -> Result:
        trace = result.trace or report.collection.get(result.id)
        dependencies = reachable(trace.dependencies(), report.shared) if trace else None
        paths = selector.missing_files(result, dependencies, context)
        return _with_missing_file(result, paths[0]) if paths else result

    return replace(report, results=[marked(one) if failed(one) else one for one in report.results])


def import_failures(report: Report) -> list[Result]:
    """Return the failures that generated code may cure. They name a symbol or a package, not a file."""
    no_code = "|".join(error for language in all_languages() for error in language.missing_code_errors)
    failures = (result for result in report.results if failed(result) and not failure_of(result).missing_file)
    return [one for one in failures if not one.is_test or re.search(no_code, failure_of(one).message)]


def rerun_of(request: Request, failures: Sequence[Result]) -> Request:
    """Return a request for `failures` alone, untraced, with the arguments and limits of `request`."""
    return Request(
        files=frozenset(result.file for result in failures),
        only=frozenset(result.id for result in failures),
        args=request.args,
        timeout=request.timeout,
        deadline=request.deadline,
        trace=False,
    )


def mark_cured(report: Report, failures: Sequence[Result], again: Report, copied: Sequence[str]) -> Report:
    """Set `missing_file` on the `failures` whose result differs in `again`, which had the `copied` paths."""
    still = {result.id: result for result in again.results if failed(result)}
    cured = {one.id for one in failures if not (one.id in still and same_failure(one, still[one.id]))}
    names = " or ".join(copied[:3])
    results = [_with_missing_file(one, names) if one.id in cured else one for one in report.results]
    interrupted = again.abort and again.abort.reason is AbortReason.INTERRUPT
    return replace(report, results=results, abort=again.abort if interrupted else report.abort)


def _with_missing_file(result: Result, path: str) -> Result:
    return result._replace(failure=failure_of(result)._replace(missing_file=path))

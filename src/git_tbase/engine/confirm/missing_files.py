"""Marking the failures in a scratch checkout that looked for an ignored file which only the worktree has."""

from dataclasses import replace

from git_tbase.core.model import Result, reachable
from git_tbase.core.verdict import failed, failure_of
from git_tbase.runners.protocol import Report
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
        return (
            result._replace(failure=failure_of(result)._replace(missing_file=paths[0])) if paths else result
        )

    return replace(report, results=[marked(one) if failed(one) else one for one in report.results])

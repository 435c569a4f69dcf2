"""What the reports of `delta` and `baseline` have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from git_tbase.cli.render.console import error_json
from git_tbase.cli.render.text import Line, duration
from git_tbase.core.errors import TbaseError
from git_tbase.core.flakes import History
from git_tbase.core.model import Counts, Result, Tier
from git_tbase.core.verdict import failed, failure_of
from git_tbase.core.wording import some

if TYPE_CHECKING:
    from git_tbase.engine.judge import SuiteDelta
    from git_tbase.operations.baseline import SuiteBaseline

SuiteRun: TypeAlias = "SuiteDelta | SuiteBaseline"


def counts_json(suites: Sequence[SuiteRun]) -> dict[str, int]:
    """The counts of all `suites`, added up."""
    counts = Counts(*map(sum, zip(*(suite.counts for suite in suites), strict=True)))
    ran = sum(suite.ran for suite in suites)
    return {"total": counts.total, "ran": ran, "replayed": counts.total - ran, **counts._asdict()}


def run_json(suites: Sequence[SuiteRun]) -> dict[str, Any]:
    """The JSON keys that `delta` and `baseline` share."""
    error = next((suite.error for suite in suites if suite.error), None)
    return {
        "ok": error is None,
        "error": error_json(error),
        "write": Tier.weakest(suite.tier for suite in suites) if suites else Tier.READ_ONLY,
        "counts": counts_json(suites),
        "suites": {
            suite.name: {
                "error": error_json(suite.error),
                "write": suite.tier,
                "counts": counts_json([suite]),
            }
            for suite in suites
        },
    }


def result_json(suite: SuiteRun, result: Result, shown: Result | None = None) -> dict[str, Any]:
    """One test as JSON. If `result` did not fail, the failure is taken from `shown`."""
    failure = failure_of(shown if shown and not failed(result) else result)
    return {
        "suite": suite.name,
        "id": result.id,
        "message": failure.message,
        "file": failure.file or result.file,
        "line": failure.line,
        "traceback": failure.traceback,
        "reproduce": suite.reproduce and suite.reproduce(result),
    }


def history_json(history: History) -> dict[str, Any]:
    return {"failures": history.failures, "runs": history.runs, "last_failure": history.last_failure}


def history_text(history: History) -> str:
    return f"failed {history.failures:,} of {history.runs:,} runs"


def work_done(suites: Sequence[SuiteRun], seconds: float) -> str:
    counts = counts_json(suites)
    if not counts["total"] and any(suite.error for suite in suites):
        return duration(seconds)  # Tests may have run, but none has a result.
    return f"{counts['ran']:,} ran, {counts['replayed']:,} replayed, {duration(seconds)}"


def suite_error(suite: SuiteRun, error: TbaseError, several: bool) -> TbaseError:
    """`error`, with the suite's name in front if there are several suites."""
    return type(error)(error.code, f"suite {suite.name}: {error.message}", error.cure) if several else error


def writes_lines(writes: list[str]) -> list[Line]:
    return [(f"  the suite wrote in the worktree: {some(writes)}", "yellow")] if writes else []

"""Deciding whether a pytest process that exited by itself had finished its run."""

import re

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.model import Failure, Tier
from git_tbase.core.settings import Suite
from git_tbase.languages.python.pytest.arguments import classify
from git_tbase.languages.python.pytest.config_files import NO_TESTS_CURE
from git_tbase.languages.python.pytest.journals import Journals
from git_tbase.languages.python.pytest.launch import narrowed
from git_tbase.runners.protocol import Request

USAGE_ERROR = re.compile(r"^(?:ERROR: (?!usage)|\S+(?: -m pytest)?: error: )(.+)", re.MULTILINE)
SEE_LOG = "see the log for pytest's own output"
KEEP_VARIABLES = (
    "`command` must run pytest, and may add to PYTHONPATH and PYTEST_ADDOPTS but not replace them; "
    'if it cannot, set runner = "junit"'
)


def usage_error_in(output: str) -> str | None:
    """Return the last usage error in pytest's output. Most come before any hook could report them."""
    found = USAGE_ERROR.findall(output)
    return found[-1].strip() if found else None


def abort_of(
    journals: Journals, status: int, suite: Suite, request: Request, usage_error: str | None
) -> Abort | None:
    """Return why the run is incomplete, or None if it finished."""
    unfinished = [id for id in journals.planned if id not in journals.results]
    crashed = journals.ended < journals.started
    if journals.reached_maxfail and not crashed:
        asked = Abort(
            AbortReason.ASKED, "pytest stopped at a failure, as asked", "run it without -x or --maxfail"
        )
        return asked if unfinished or not journals.collected else None
    if journals.faults:
        return Abort(AbortReason.FAULT, journals.faults[0] + _unfinished_clause(unfinished), SEE_LOG)
    if usage_error:
        return Abort(AbortReason.FAULT, f"pytest says: {usage_error}", "check pytest's settings and plugins")
    if not journals.started:
        cure = KEEP_VARIABLES if suite.command else SEE_LOG
        return Abort(AbortReason.FAULT, f"pytest reported nothing, and exited with status {status}", cure)
    if crashed or unfinished or not journals.collected:
        return Abort(
            AbortReason.FAULT,
            f"pytest exited midway with status {status}{_unfinished_clause(unfinished)}",
            SEE_LOG,
        )
    if not journals.results and not any(journals.listed.values()) and not _may_be_empty(request):
        return Abort(AbortReason.FAULT, "pytest found no tests", NO_TESTS_CURE)
    if journals.counted_failures and not journals.failed:
        return Abort(AbortReason.FAULT, "pytest exited with status 1 but reported no failure", SEE_LOG)
    # The probe clears pytest's status for the failures that it reported, so this is another step's.
    if status and suite.command:
        return Abort(
            AbortReason.FAULT, f"`command` exited with status {status} after pytest had run", "see the log"
        )
    return None


def late_failure(status: int) -> tuple[str, Failure]:
    """Name and describe a status that Python gave after pytest had finished, as an `atexit` function can."""
    message = f"Python exited with status {status} after pytest had finished; see the log"
    return "exit status after the tests", Failure(message, f"exit status {status}")


def _unfinished_clause(unfinished: list[str]) -> str:
    if not unfinished:
        return ""
    more = f" and {len(unfinished) - 1} more" if len(unfinished) > 1 else ""
    return f"; {unfinished[0]}{more} did not finish"


def _may_be_empty(request: Request) -> bool:
    """Return whether the request narrows the suite, so that finding no test is no fault."""
    asked = any(argument.tier is Tier.RESULTS_ONLY for argument in classify(request.args))
    return asked or narrowed(request) or bool(request.exclude)

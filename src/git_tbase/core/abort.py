"""Why a run of tests ended before it had finished."""

from enum import StrEnum
from typing import NamedTuple


class AbortReason(StrEnum):
    """What kind of thing ended a run. The values are the JSON's error codes."""

    FAULT = "fault"
    """A crash, a dead worker, a missing or false report, no tests at all."""
    ASKED = "asked"
    """The user's own `-x`."""
    FAIL_FAST = "fail-fast"
    """A failure that the request does not tolerate. It is never an error."""
    SHARED = "shared"
    """A guarded run was about to touch something shared outside any test, so no test could go on."""
    TIMEOUT = "timeout"
    BUDGET = "budget"
    INTERRUPT = "interrupt"


class Abort(NamedTuple):
    """Why a run did not finish."""

    reason: AbortReason
    cause: str
    cure: str = ""


INTERRUPTED = Abort(AbortReason.INTERRUPT, "interrupted")
DISAGREE = Abort(AbortReason.FAULT, "a test ended differently in two processes")
STOPPED_EARLY = Abort(AbortReason.FAIL_FAST, "the run stopped at a failure", "run it without --fail-fast")

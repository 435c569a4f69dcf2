"""Why a run of tests ended before it had finished."""

from enum import StrEnum
from typing import NamedTuple


class AbortReason(StrEnum):
    """What kind of thing ended a run. The values are the JSON's error codes."""

    FAULT = "fault"
    """A crash, a dead worker, a missing or false report, no tests at all."""
    ASKED = "asked"
    """The user's own `-x`."""
    TIMEOUT = "timeout"
    BUDGET = "budget"
    INTERRUPT = "interrupt"


class Abort(NamedTuple):
    """Why a run did not finish."""

    reason: AbortReason
    cause: str
    cure: str = ""

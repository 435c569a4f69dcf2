"""Why a run of tests ended before it had finished."""

from enum import StrEnum
from typing import NamedTuple


class Stop(StrEnum):
    FAULT = "fault"
    """A crash, a dead worker, a missing or false report, no tests at all."""
    ASKED = "asked"
    """The user's own `-x`."""
    TIMEOUT = "timeout"
    BUDGET = "budget"
    INTERRUPT = "interrupt"


class Cut(NamedTuple):
    """Why a run did not finish."""

    stop: Stop
    cause: str
    cure: str = ""

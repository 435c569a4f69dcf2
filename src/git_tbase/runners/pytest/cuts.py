"""Deciding whether a pytest run that came to an end by itself had finished."""

from git_tbase.model import Tier
from git_tbase.runners.protocol import Cut, Request, Stop
from git_tbase.runners.pytest.arguments import classify
from git_tbase.runners.pytest.journals import Journals

USAGE_ERROR = 4
SEE_LOG = "see the log for pytest's own output"


def cut_of(journals: Journals, status: int, request: Request) -> Cut | None:
    unfinished = [id for id in journals.planned if id not in journals.results]
    crashed = journals.ended < journals.started
    if journals.reached_maxfail and not crashed and (unfinished or not journals.collected):
        return Cut(Stop.ASKED, "pytest stopped at a failure, as asked", "run it without -x or --maxfail")
    # pytest-xdist interrupts its session even when the limit is reached at the very last test.
    if journals.reached_maxfail and not crashed:
        return None
    if journals.faults:
        return Cut(Stop.FAULT, journals.faults[0] + _left(unfinished), SEE_LOG)
    if status == USAGE_ERROR and not journals.collected:
        cure = "the log names what is wrong; check the arguments after --, `args` and pytest's own settings"
        return Cut(Stop.FAULT, "pytest refused its arguments or its settings", cure)
    if not journals.started:
        cure = "see the log; a `command` must run pytest, and pass on PYTHONPATH, PYTEST_ADDOPTS and TBASE_*"
        return Cut(Stop.FAULT, f"pytest reported nothing, and the command exited with status {status}", cure)
    if crashed or unfinished or not journals.collected:
        return Cut(Stop.FAULT, f"pytest exited midway with status {status}{_left(unfinished)}", SEE_LOG)
    if not journals.results and not any(journals.listed.values()) and not _narrowed(request):
        return Cut(Stop.FAULT, "pytest found no tests", "check `root` and `args`, and pytest's `testpaths`")
    if (status or journals.counted_failures) and not journals.failed:
        return Cut(Stop.FAULT, f"pytest exited with status {status or 1} but reported no failure", SEE_LOG)
    return None


def _left(unfinished: list[str]) -> str:
    if not unfinished:
        return ""
    more = f" and {len(unfinished) - 1} more" if len(unfinished) > 1 else ""
    return f"; {unfinished[0]}{more} did not finish"


def _narrowed(request: Request) -> bool:
    asked = any(argument.tier is Tier.RESULTS_ONLY for argument in classify(request.args))
    return asked or request.files is not None or request.only is not None or bool(request.exclude)

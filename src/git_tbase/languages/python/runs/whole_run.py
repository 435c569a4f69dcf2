"""Keeping a narrowed run from making up a failure of the whole run, such as "not every route was tested"."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from git_tbase.core.events import Events
from git_tbase.core.model import WHOLE_RUN, Kind
from git_tbase.languages.python.runs.journals import Journals
from git_tbase.runners.protocol import Report, Request


class Doubts(NamedTuple):
    """What a narrowed run cannot decide about the run as a whole."""

    ids: frozenset[str]
    """The failures that leaving tests out may have caused."""
    files: frozenset[str] | None
    """The files to run whole in order to know. None is the suite."""


def doubts_of(journals: Journals, request: Request) -> Doubts | None:
    """Return what is in doubt after this run, if anything is."""
    if request.files is None and request.only is None and not (request.skip or request.exclude):
        return None
    ids: set[str] = set()
    files = set(journals.doubted)
    needs_suite = False
    for id, rests_on in journals.rests_on.items():
        if rests_on is None:
            ids.add(id)
            needs_suite = True
        elif partly_run := [file for file in rests_on if not journals.ran_whole(file)]:
            ids.add(id)
            files.update(partly_run)
    if not ids and not files:
        return None
    return Doubts(frozenset(ids), None if needs_suite else frozenset(files))


def settle(
    report: Report, doubts: Doubts, request: Request, run: Callable[[Request], Report], events: Events
) -> Report:
    """Return `report` with the doubtful failures replaced by those of a wider run, which `run` makes."""
    certain = {result.id: result for result in report.results if result.id not in doubts.ids}
    if report.abort or not _cares_for_whole_run(request):
        return replace(report, results=list(certain.values()))
    if doubts.files is None and request.part:
        return report
    if doubts.files is None:
        name = min(doubts.ids).removeprefix(f"{WHOLE_RUN}::")
        events.warn(f'the whole suite runs as well, since a part of it ended with "{name}"')
    wider = run(
        replace(
            request,
            files=doubts.files,
            exclude=frozenset(),
            only=None,
            skip=frozenset(),
            first=(),
            tolerated=None,
            trace=False,
            coverage=None,
        )
    )
    certain |= {result.id: result for result in wider.results if result.kind is Kind.RUN}
    return replace(
        report,
        results=list(certain.values()),
        abort=wider.abort,
        packages=report.packages | wider.packages,
        writes=report.writes | wider.writes,
    )


def _cares_for_whole_run(request: Request) -> bool:
    """Return whether the request is more than a retry of single tests."""
    if request.only is None or WHOLE_RUN in (request.files or ()):
        return True
    return any(id.startswith(WHOLE_RUN) for id in request.only)

"""One run of pytest, from a request to a report."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from git_tbase.errors import SetupError
from git_tbase.events import Events
from git_tbase.model import to_text
from git_tbase.runners.protocol import Report, Request, Stop
from git_tbase.runners.pytest import launch, traces
from git_tbase.runners.pytest.copies import other_copy
from git_tbase.runners.pytest.cuts import complaint_in, cut_of
from git_tbase.runners.pytest.journals import Journals
from git_tbase.settings import Suite
from git_tbase.workspace import children
from git_tbase.workspace.python import PythonEnvironment
from git_tbase.workspace.site import Site

LOG_TAIL = 20_000


def run(suite: Suite, python: PythonEnvironment, request: Request, site: Site, events: Events) -> Report:
    if not (site.root / suite.root).is_dir():
        return Report()
    folder = Path(tempfile.mkdtemp(prefix="pytest-", dir=site.temp)).resolve()
    journals = Journals(folder)

    def tick() -> None:
        journals.read()
        events.advance(len(journals.results), journals.failed, len(journals.planned) or None)

    (folder / "traces").mkdir()
    args, variables = traces.prepare(site, folder / "traces") if request.trace else ([], {})
    logged = site.log.stat().st_size if site.log.exists() else 0
    status, cut = children.run(
        launch.command(suite, site.python or python.executable, folder),
        cwd=site.root / suite.root,
        env=launch.environment(suite, request, site, folder, args, variables),
        log=site.log,
        events=events,
        timeout=request.timeout,
        deadline=request.deadline,
        tick=tick,
    )
    # What a test reports after it was told to stop says nothing about the code.
    if cut is None or cut.stop is Stop.FAULT:
        tick()
    if journals.lacks_xdist:
        events.warn("tests ran in one process, since `jobs` needs pytest-xdist: pip install pytest-xdist")
    if elsewhere := other_copy(journals.imported, site, suite, python):
        return Report(cut=elsewhere)
    if cut is None:
        complaint = complaint_in(_tail(site.log, logged)) if status and not journals.collected else None
        if complaint and not journals.faults:
            _blame_arguments(complaint, suite, request, site)
        cut = cut_of(journals, status, suite, request, complaint)
    report = Report(journals.in_order(), cut, journals.listed)
    if request.trace and journals.collected:
        return _with_traces(report, traces.read(site, folder / "traces"), events)
    return report


def _tail(log: Path, start: int) -> str:
    """Of this run's output: the log holds earlier runs too, and on a full disk may hold nothing."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - LOG_TAIL))
        return to_text(file.read())
    return ""


def _blame_arguments(complaint: str, suite: Suite, request: Request, site: Site) -> None:
    # An older commit may simply not know an option yet.
    if site.scratch and launch.narrowed(request):
        return
    for args, origin in ((request.args, "the arguments after --"), (suite.args, "the `args` setting")):
        if any(word.partition("=")[0] in complaint for word in args):
            raise SetupError("runner-arguments", f"pytest says: {complaint}", f"correct {origin}")


def _with_traces(report: Report, found: traces.Traces, events: Events) -> Report:
    if found.problem:
        events.warn(found.problem)
        return replace(report, packages=frozenset(found.packages), writes=frozenset(found.writes))
    return replace(
        report,
        results=[result._replace(trace=found.tests.get(result.id)) for result in report.results],
        collection=found.collection,
        shared=found.shared,
        discovery=found.discovery,
        packages=frozenset(found.packages),
        writes=frozenset(found.writes),
    )

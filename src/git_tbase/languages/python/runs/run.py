"""One run of the tests, from a request to a report."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Outcome, to_text
from git_tbase.core.settings import Suite
from git_tbase.languages.python.coverage.read import with_covered
from git_tbase.languages.python.coverage.settings import without_reports
from git_tbase.languages.python.databases.copies import Copies
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.runs.copies import other_copy
from git_tbase.languages.python.runs.exit_status import abort_of, crash_in, late_failure, usage_error_in
from git_tbase.languages.python.runs.framework import Framework, Launch
from git_tbase.languages.python.runs.guard import Guard, with_watcher
from git_tbase.languages.python.runs.journals import Journals
from git_tbase.languages.python.runs.libraries import Libraries
from git_tbase.languages.python.runs.plan import narrowed
from git_tbase.languages.python.runs.spares import Spare, can_fork, loading_once
from git_tbase.languages.python.runs.untraced import with_usage
from git_tbase.languages.python.runs.whole_run import doubts_of, settle
from git_tbase.languages.python.traces.read import Traces, prepare_tracing, read_traces
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext
from git_tbase.system import processes, shelf
from git_tbase.system.forks import Forker

LOG_TAIL = 20_000
NO_FILES = frozenset[str]()
TIDYING = 30
"""Seconds for a run of `NO_FILES`, which drops the databases that a crashed run has left on a server."""
_CAUSED_BY_A_STOP = (AbortReason.SHARED, AbortReason.FAULT)


def run(
    framework: Framework,
    suite: Suite,
    python: PythonEnvironment,
    request: Request,
    context: RunContext,
    events: Events,
    spares: dict[str, Spare],
    databases: Copies,
    libraries: Libraries,
) -> Report:
    """Run the requested tests, and more if it takes that to know whether the run as a whole fails.

    `spares` has the processes that earlier runs have left waiting, by slot.
    """
    if not (context.root / suite.root).is_dir():
        return Report()
    suite = replace(suite, command=without_reports(suite.command))

    started = context.temp.stat().st_mtime_ns
    once = partial(_run_once, framework, suite, python, context, events, databases)

    def launch(request: Request, folder: Path) -> Launch:
        """Return how `once` would start the tests."""
        (folder / "traces").mkdir()
        tracing = prepare_tracing(context, folder / "traces", request.load) if request.trace else {}
        command, env = framework.launch(suite, request, context, folder)
        env = with_watcher(env | tracing, request, context, folder, databases.folder)
        return Launch(context.adapted(command), env)

    def run_tests(request: Request) -> tuple[Report, Journals]:
        usual = partial(loading_once, once, suite, request, context, spares)
        is_plain = not (context.scratch or request.coverage or request.part) and can_fork(suite, request)
        if request.preload and is_plain and shelf.is_open():
            report, journals = libraries.run(request, context, launch, once, usual)
        else:
            report, journals = usual()
            libraries.after_retry(report)
        if request.files != NO_FILES and databases.were_left_by(context, started):
            tidying = Request(
                NO_FILES, args=request.args, timeout=TIDYING, trace=False, guarded=request.guarded
            )
            loading_once(once, suite, tidying, context, {})
        is_cut_short = report.abort and report.abort.reason is not AbortReason.FAULT
        if not is_cut_short and framework.must_start_again(journals.cases):
            return run_tests(request)
        return report, journals

    report, journals = run_tests(request)
    doubts = doubts_of(journals, request)
    if doubts is None:
        return report
    return settle(report, doubts, request, lambda wider: run_tests(wider)[0], events)


def _run_once(
    framework: Framework,
    suite: Suite,
    python: PythonEnvironment,
    context: RunContext,
    events: Events,
    databases: Copies,
    request: Request,
    folder: Path,
    forker: Forker | None,
) -> tuple[Report, Journals]:
    """Start the tests with the probe, follow their progress, and report their results and traces."""
    journals = Journals(folder)
    guard = Guard(journals)

    def tick() -> Abort | None:
        journals.read()
        events.advance(len(journals.results), journals.failed, len(journals.planned) or None)
        return guard.check()

    (folder / "traces").mkdir()
    started = (folder / "traces").stat().st_mtime_ns
    tracing = prepare_tracing(context, folder / "traces", request.load) if request.trace else {}
    logged = context.log.stat().st_size if context.log.exists() else 0
    rest: Request | None = request
    while rest:
        command, env = framework.launch(suite, rest, context, folder)
        databases.offer(rest, context, folder)
        if forker and not forker.is_ready:
            env["TBASE_SPARE"] = str(forker.other_end.fileno())
        status, abort = processes.run(
            context.adapted(command),
            cwd=context.root / suite.root,
            env=with_watcher(env | tracing, request, context, folder, databases.folder),
            log=context.log,
            events=events,
            timeout=request.timeout,
            deadline=request.deadline,
            tick=tick,
            forker=forker,
        )
        # What a test reports after it was told to stop says nothing about the code.
        if abort is None or abort.reason is AbortReason.FAULT:
            tick()
        is_derailed = guard.is_derailed() and (abort is None or abort.reason in _CAUSED_BY_A_STOP)
        rest = guard.rest_of(rest) if is_derailed else None
    if journals.last_stop():
        journals.excuse_the_guard()
        status = 0
    if journals.lacks_workers:
        events.warn(f"tests ran in one process, since {framework.no_workers_cure}")
    if journals.dropped:
        title, dropped = framework.title, " and ".join(journals.dropped)
        events.warn(f"tbase runs {title} without {dropped}; plain {title} still applies it")
    for warning in journals.warnings:
        events.warn(warning)
    if elsewhere := other_copy(journals.imported, context, suite, python):
        return Report(abort=elsewhere), journals
    if is_derailed:
        abort = guard.abort()
    elif abort is None:
        output = _tail(context.log, logged) if status and not journals.collected else ""
        usage_error = usage_error_in(output, framework)
        if not (journals.started or usage_error) and (crash := crash_in(output, context.root)):
            journals.faults.append(f"{framework.title} could not start ({crash})")
        if usage_error and not journals.faults:
            _blame_arguments(framework, usage_error, suite, request, context)
        abort = abort_of(framework, journals, status, suite, request, usage_error)
        if abort is None and status:
            journals.add_run_failure(*late_failure(framework, status), rests_on=None)
    report = Report(
        journals.in_order(),
        abort,
        journals.listed,
        footprint=journals.footprint(),
        reads_slot=(folder / "reads-slot").exists(),
        has_workers=journals.has_workers,
    )
    if request.coverage:
        report = with_covered(report, context, folder)
    traces = None
    if not request.trace:
        report = with_usage(report, journals, context, started)
    elif journals.collected or journals.listed:
        report = _with_traces(report, traces := read_traces(context, folder / "traces"), events)
    databases.learn(journals.databases, traces, context, started)
    return report, journals


def _tail(log: Path, start: int) -> str:
    """Return the end of this run's output, which begins at `start`. On a full disk there may be none."""
    with suppress_and_log(OSError), log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - LOG_TAIL))
        return to_text(file.read())
    return ""


def _blame_arguments(
    framework: Framework, usage_error: str, suite: Suite, request: Request, context: RunContext
) -> None:
    """Raise a `SetupError` if the usage error names one of the user's own arguments."""
    # An older commit may simply not know an option yet.
    if context.scratch and narrowed(request):
        return
    for args, origin in ((request.args, "the arguments after --"), (suite.args, "the `args` setting")):
        if any(word.partition("=")[0] in usage_error for word in args):
            raise SetupError(
                "runner-arguments", f"{framework.title} says: {usage_error}", f"correct {origin}"
            )


def _with_traces(report: Report, found: Traces, events: Events) -> Report:
    """Return `report` with what tracing found."""
    if found.problem:
        events.warn(found.problem)
        return replace(report, packages=frozenset(found.packages), writes=frozenset(found.writes))
    return replace(
        report,
        results=[
            result if result.outcome is Outcome.STOPPED else result._replace(trace=found.tests.get(result.id))
            for result in report.results
        ],
        collection=found.collection,
        shared=found.shared,
        discovery=found.discovery,
        packages=frozenset(found.packages),
        writes=frozenset(found.writes),
    )

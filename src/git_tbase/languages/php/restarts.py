"""Running PHPUnit, and restarting it while a fatal error, its own settings or the guard end it early."""

import re
from collections.abc import Iterable
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.failure_text import normalised
from git_tbase.core.footprints import describe
from git_tbase.core.model import Failure, Outcome, to_text
from git_tbase.core.old_failures import VALUES
from git_tbase.languages.php import event_log
from git_tbase.languages.php.footprints import Act, Watching
from git_tbase.languages.php.interpreter import PROBE, Php, prepending
from git_tbase.languages.php.issues import Issue, fatal_kinds, issues_in
from git_tbase.languages.php.teamcity import Case, TeamcityLog, parse
from git_tbase.languages.php.tracing.session import Tracing
from git_tbase.runners.common.commands import Flags, RunnerCall, quoted
from git_tbase.runners.common.names import either, literal, pattern_of
from git_tbase.runners.common.run import ActiveRun, ProgressFile, fault
from git_tbase.runners.common.tool import if_short_enough

LOG = "teamcity.log"
FILTER = Flags("--filter=")
# PHPUnit 10 and later catch what is thrown while files load, and print it in their own words.
FATAL = re.compile(r"(?:Fatal|Parse) error: +(?:Uncaught )?(.*)|^Message: +(.*\nLocation: .*)", re.M)
FATAL_STATUS = 255
FAILURES = ("failure", "error")
# What the stream wrapper adds to a failure: PHP's words for its refusal, and its frames.
OF_THE_PROBE = re.compile(
    rf""": "GitTbase\\[\w:]+" call failed|^[ #\d]*{re.escape(str(PROBE))}/.*\n?""", re.M
)
NUMBERED = re.compile(r" with data set #\d+ (\(.*)")
THROWN = re.compile(r"([A-Z][\w\\]*) ?: ")


class PhpunitRun:
    """Carries out one run. Each restart leaves out the tests that have run and the files that do not load."""

    tool = "PHPUnit"
    scripts: tuple[Path, ...] = ()
    """What PHP runs first in every launch."""
    log_prefix = ""
    """Goes before the path of the TeamCity log."""

    def __init__(
        self,
        run: ActiveRun,
        call: RunnerCall,
        root: str,
        configuration: str,
        major: int,
        php: Php,
        tracing: Tracing | None,
    ) -> None:
        self.run = run
        self.php = php
        self.tracing = tracing
        # The watcher needs the tracer's stream wrapper, which a test can notice. So a plain run has neither.
        self.watching = Watching(run) if tracing or run.request.guarded else None
        run.footprints.unwatched = self.watching is None
        self.stopped: dict[str, str] = {}
        """Class -> its file, for those in whose tests the guard stopped something."""
        self.stopped_loading: list[str] = []
        self.call = call
        self.root = root
        self.has_event_log = major >= 10
        self.fatal_kinds = fatal_kinds(configuration)
        self.suffixes = ("Test.php", *re.findall(r"""suffix=["'](\w[^"']*)""", configuration))
        self.output = self.events = ""
        self.launches = 0
        self.unlogged: set[event_log.UnloggedError] = set()
        self.unloadable: list[str] | None = None
        """Not None once loading has failed: from then on our script runs ahead of PHPUnit."""
        self.done: dict[str, set[str] | None] = {}
        """Class -> its tests that have run; None if all have."""

    def execute(self, wanted: str, to_the_end: bool) -> Abort | None:
        """Run the tests that match the pattern `wanted` (all, if empty), and add their results to the run.

        Unless `to_the_end` is set, the run may stop at a failure.
        """
        done: list[str] = []
        while True:
            left_out = "|".join([*done, *self.stopped_patterns()])
            earlier_status = self.run.status
            status, abort, log = self.launch(f"^(?!{left_out}).*(?:{wanted})" if left_out else wanted)
            if stops := self.watching and self.watching.collect():
                # A stop can spoil any later test, so none of this launch counts.
                self.run.status = earlier_status
                self.discard_traces()
                is_cut_short = abort and abort.reason is not AbortReason.FAULT
                if end := abort if is_cut_short else self.exclude_stopped(stops, log):
                    return end
                continue
            if not abort and log.expected is None and status and self.exclude_broken_file():
                self.discard_traces()
                continue
            crashed = status == FATAL_STATUS and self.fail_crashed_test(log)
            self.add_results(log, status)
            if abort:
                return abort
            if not log.expected and self.found_no_tests():
                self.run.status = 0  # Newer versions fail an empty selection, which a rerun may well be.
                return None
            if log.expected is None:
                said = self.output.partition("Error in bootstrap script: ")[2].replace(":\n", ": ", 1)
                cause = self.fatal_error() or said or f"it exited with status {status}"
                return fault(f"{self.tool} stopped before any test: {cause.splitlines()[0]}")
            if log.expected and not (log.ended or crashed):
                last = self.name_of(log.unfinished) if log.unfinished else "between tests"
                return fault(f"{self.tool} exited midway with status {status} ({last})")
            failed = any(case.outcome is Outcome.FAILED for case in log.cases)
            if not (failed and to_the_end and (crashed or self.count_reached(log) < log.expected)):
                return None
            earlier, done = done, self.mark_done(log)
            if done == earlier or not if_short_enough(done) or FILTER.among(self.call.words):
                last = self.name_of(log.cases[-1])
                cause = f"{self.tool} stopped at {last}, and the later tests cannot be run by name"
                return fault(cause, "fix or skip that test")

    def launch(self, pattern: str) -> tuple[int, Abort | None, TeamcityLog]:
        """Start PHPUnit once, with `pattern` as its filter."""
        temp = self.run.temp
        self.launches += 1
        if self.tracing:
            self.tracing.keep()
        log, events, output = temp / LOG, temp / "events.log", temp / "output"
        # PHPUnit cuts `--flag=value` at a second equals sign.
        flags = quoted(["--log-teamcity", f"{self.log_prefix}{log}"])
        flags += quoted(["--filter", delimited(pattern)] if pattern else [])
        events.write_bytes(b"")
        if self.has_event_log:
            flags += quoted([f"--log-events-text={events}"])
        # One stream, since php.ini decides which of them a fatal error goes to.
        command = f"exec 2>&1; {self.call.text([*self.call.words, *flags])}"
        progress = ProgressFile(log, rb"\[testFinished ", rb"\[testFailed ")
        status, abort = self.run.launch(command, self.variables(), progress, output)
        self.output = to_text(output.read_bytes())
        self.events = to_text(events.read_bytes()) if events.exists() else ""  # PHPUnit deletes it first.
        return status, abort, parse(to_text(log.read_bytes()), event_log.failed_set_ups(self.events))

    def found_no_tests(self) -> bool:
        return "No tests executed!" in self.output

    def issues(self) -> Iterable[Issue]:
        """Return the latest process's failures, and its issues of the kinds that fail a run."""
        return issues_in(self.output, {*self.fatal_kinds, *FAILURES})

    def name_of(self, case: Case) -> str:
        """Return the name that a case has in its id."""
        return case.name

    def pattern_for(self, class_name: str, names: Iterable[str] = ()) -> str:
        """Return a filter for those of a class's tests that the log calls `names`, or else for all."""
        choices = [pattern_of(name) for name in sorted(names)]
        return f"{literal(class_name)}::" + (f"{either(choices)}$" if choices else "")

    def variables(self) -> dict[str, str]:
        """Return the variables that make PHP run our scripts ahead of PHPUnit, if any is needed."""
        scripts, env, settings = [*self.scripts], {}, {}
        if self.unloadable is not None:
            scripts.append(PROBE / "unloadable.php")
            env = {
                "TBASE_UNLOADABLE": "\n".join(self.unloadable),
                "TBASE_REPORT": str(self.run.temp / "loaded"),
            }
        if self.watching:
            scripts.append(PROBE / "observe.php")
            env |= {**self.watching.env, "TBASE_TEAMCITY_LOG": str(self.run.temp / LOG)}
            # OPcache would fold calls away, and load files without opening them.
            settings["opcache.enable_cli"] = "0"
        if self.tracing:
            env |= self.tracing.env
            settings |= self.tracing.settings
        if self.run.request.coverage:
            env["XDEBUG_MODE"], settings["pcov.enabled"] = "coverage", "1"
        if not (scripts or settings):
            return {}
        return env | prepending(self.php, scripts, settings, self.run.temp, self.run.context.env)

    def discard_traces(self) -> None:
        if self.tracing:
            self.tracing.discard()

    def stopped_patterns(self) -> list[str]:
        return [self.pattern_for(name) for name in self.stopped]

    def exclude_stopped(self, stops: list[Act], log: TeamcityLog) -> Abort | None:
        """Leave the files of these stops out from now on. Return why the others cannot run, if so."""
        classes = {name: path for name, path in log.paths.items() if any(path == act.path for act in stops)}
        loading = {act.path for act in stops if act.while_loading}
        is_new = classes.keys() - self.stopped.keys() or loading - {*self.stopped_loading}
        self.stopped |= classes
        self.stopped_loading += sorted(loading)
        if loading:
            self.unloadable = [*(self.unloadable or ()), *sorted(loading)]
        are_named = all(act.while_loading or act.path in classes.values() for act in stops)
        can_filter = not FILTER.among(self.call.words) and if_short_enough(self.stopped_patterns())
        if is_new and are_named and (can_filter or not self.stopped):
            return None
        who = self.run.relative(stops[0].path) if stops[0].path else "loading the suite"
        return Abort(AbortReason.SHARED, f"{who} {describe(stops[0].entry)}")

    def needs_stopped_file(self, path: str, message: str) -> bool:
        """Return whether `message` names a class that the guard left out. The file at `path` is then too."""
        for cause in (*self.stopped.values(), *self.stopped_loading):
            if self.watching and re.search(rf"\b{re.escape(Path(cause).stem)}\b", message):
                self.watching.stop_too(path or cause, cause)
                return True
        return False

    def count_reached(self, log: TeamcityLog) -> int:
        """Return how many tests have had their turn, with those that their class's set-up kept back."""
        sizes = event_log.suite_sizes(self.events)
        return len(log.cases) + sum(sizes.get(name, 1) - 1 for name in log.passed_over)

    def add_results(self, log: TeamcityLog, status: int) -> None:
        """Add the latest process's tests to the run, and every other cause of its exit status."""
        by_title = {f"{case.class_name}::{case.name}": case for case in log.cases}
        for issue in self.issues() if status else ():
            case = next(filter(None, map(by_title.get, without_arguments(issue.title))), None)
            if issue.label in FAILURES:
                if case:
                    case.risky = False  # The log tells a risky test from a failed one only by its words.
                    # Cases may fail in the same words, and then only their values survive a renumbering.
                    if values := NUMBERED.search(issue.title):
                        case.message += VALUES + values[1]
            elif case is None:
                self.add_issue(issue)
            elif case.outcome is not Outcome.FAILED or case.risky:
                case.outcome, case.risky, case.details = Outcome.FAILED, False, issue.text
                case.message = f"{issue.label}: {first_line(issue.text)}"
        for case in log.cases:
            if not self.has_run(case):
                self.add(case)
        for error in event_log.errors_in(self.events):
            if error not in self.unlogged:  # Data providers run again at each restart.
                self.unlogged.add(error)
                self.add_unlogged(error, log)
        if status == FATAL_STATUS and log.ended and (fatal := self.fatal_error()):
            self.run.fail_run("fatal error after the tests", self.failure(fatal, ""))

    def add_issue(self, issue: Issue) -> None:
        """Add an issue that PHPUnit puts down to no test, named by its message and its file, if any."""
        issue = issue._replace(text=OF_THE_PROBE.sub("", issue.text))
        if place := re.fullmatch(r"(/.*):\d+", issue.title):
            where, message = f" in {self.run.relative(place[1])}", first_line(issue.text)
        else:
            where, message = "", f"{issue.title} {first_line(issue.text)}".strip()
        if self.needs_stopped_file("", message):
            # PHPUnit warns of a file that it was made to pass over, and that is no failure.
            self.run.status = 0
            return
        failure = self.failure(f"{issue.label}: {message}", f"{issue.title}\n{issue.text}")
        words = normalised(self.run.failures.portable(message))
        self.run.fail_run(f"{issue.label}{where}: {words}", failure)

    def add_unlogged(self, error: event_log.UnloggedError, log: TeamcityLog) -> None:
        """Add an error from the event log. A class that has no other test is not in `log`."""
        path = log.paths.get(error.class_name)
        if path is None:
            name = error.class_name.rpartition("\\")[2]
            file = self.run.failures.by_name.get(f"{name}.php")
            path = str(self.run.context.root / file) if file else None
        if path:
            self.add(Case(path, error.class_name, error.test, Outcome.FAILED, message=error.message))
        else:
            self.run.fail_run(f"{error.class_name}::{error.test}", self.failure(error.message, ""))

    def fatal_error(self) -> str:
        """Return the last fatal error in the latest output, or nothing."""
        return next(("".join(match) for match in reversed(FATAL.findall(self.output))), "")

    def exclude_broken_file(self) -> bool:
        """Fail the test file that did not load and leave it out from now on. Return whether to try again.

        PHPUnit loads all test files first, and gives up at a broken one. The first call only switches on
        our script, which notes the files as they load.
        """
        if not (error := self.fatal_error()):
            return False
        if self.unloadable is None:
            self.unloadable = []
            return True
        loaded = self.run.temp / "loaded"
        paths = to_text(loaded.read_bytes()).split("\n") if loaded.exists() else []
        # PHPUnit has a Test.php of its own.
        own = (path for path in paths if self.run.relative(path) in self.run.context.files)
        tests = [path for path in own if path.endswith(self.suffixes)]
        if not tests or tests[-1] in self.unloadable:
            return False
        self.unloadable.append(tests[-1])
        self.add(Case(tests[-1], "", "", Outcome.FAILED, message=error))
        return True

    def fail_crashed_test(self, log: TeamcityLog) -> bool:
        """Fail the test, or else the class, in which a fatal error ended the run. Return whether one did."""
        case = log.unfinished or (log.open_class and Case(*log.open_class, ""))
        if not case or not (error := self.fatal_error()):
            return False
        case.outcome, case.message = Outcome.FAILED, f"FatalError: {error}"
        log.cases.append(case)
        return True

    def has_run(self, case: Case) -> bool:
        names = self.done.get(case.class_name, set())
        return names is None or case.name in names

    def mark_done(self, log: TeamcityLog) -> list[str]:
        """Note the tests in `log` as done, and return patterns for all that are done."""
        last = log.cases[-1]
        for case in log.cases:
            names = self.done.setdefault(case.class_name, set())
            if case.class_name != last.class_name or not last.name:
                self.done[case.class_name] = None
            elif names is not None:
                names.add(case.name)
        return [self.pattern_for(owner, names or ()) for owner, names in self.done.items()]

    def add(self, case: Case) -> None:
        """Add a case to the run. A risky test fails only if the project's settings say so."""
        if case.outcome is not Outcome.PASSED:
            self.needs_stopped_file(case.path, case.message)
        if self.run.request.guarded and "GitTbase" in case.message:
            # The watcher may be the cause, and no guarded run can show that by doing without it.
            self.run.footprints.stopped.add(self.run.relative(case.path))
        # Some versions of Pest pass over `failOnRisky`.
        is_harmless = case.risky and not (self.run.status and "risky" in self.fatal_kinds)
        outcome = Outcome.PASSED if is_harmless else case.outcome
        failure = self.failure(case.message, case.details) if outcome is Outcome.FAILED else None
        if case.name:
            self.run.add(self.run.relative(case.path), self.name_of(case), outcome, case.seconds, failure)
        elif failure:
            self.run.fail_file(self.run.relative(case.path), failure)

    def failure(self, message: str, details: str) -> Failure:
        message, details = OF_THE_PROBE.sub("", message), OF_THE_PROBE.sub("", details)
        kind = THROWN.match(message)
        return self.run.failures.describe(kind[1] if kind else "", message, details, self.root)


def without_arguments(title: str) -> list[str]:
    """Return what a listed test may be called. Its data set's values follow in brackets, as its name may."""
    return [title, *(title[: match.start()] for match in re.finditer(r" \(", title))]


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def delimited(pattern: str) -> str:
    """Return `pattern` between the slashes that PHP's regular expressions need."""
    return "/{}/".format(pattern.replace("/", r"\/"))

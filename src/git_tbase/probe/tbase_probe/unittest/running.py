"""Reporting each test's result, and the failures of set-up and teardown for classes and modules."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any
from unittest import TestSuite

from ..report.failures import SIGNATURE_LIMIT, Failure, came_from_set_up, combine, message_of
from ..report.scopes import SET_UP, TEST
from ..watching.watcher import Stopped
from ..wrapping import wrap
from .suites import Place, place_of

if TYPE_CHECKING:
    from .protocols import TestSession

# Bound now, and out of reach of freezegun, which replaces such functions among a module's variables.
_UNPATCHED = {"clock": time.perf_counter}
# Tests replace `sys.stderr`, and so does `--buffer`.
_LOG = open(2, "w", encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
_NUMBERS = count(1)
_FAILED_EXAMPLE = re.compile(r'File "(.*)", line (\d+), in .*\nFailed example:\n(.*)')


class SetUpStopped(Stopped, Exception):
    """The guard's interruption of a class's or a module's set-up, where unittest survives no other kind."""


class Outcome:
    """What unittest has said of one test, or of one set-up or teardown."""

    def __init__(self) -> None:
        self.errors: list[tuple[BaseException, str]] = []
        """Each with the description of its subtest, if it has one."""
        self.started = self.skipped = self.passed = self.passed_unexpectedly = False


class Run:
    """Follows one outermost suite.

    The runner's own result hears of no failure. So it never stops early or starts a debugger, Django's
    workers have no traceback to send, and an exit status other than 0 has some other cause.
    """

    def __init__(self, session: TestSession, result: Any) -> None:
        self.session, self.result = session, result
        self.journal, self.observer, self.describer = session.journal, session.observer, session.describer
        self.scopes = session.process.scopes
        self.set_ups: dict[object, int] = {}
        """The number of each class's and each module's latest set-up."""
        self.outcome = self.outside = Outcome()
        """That of whatever is running. `outside` takes what comes between the tests."""
        self.test: Any = None
        self.place: Place | None = None
        self.suite: object = None
        """The one that holds `test`."""
        self.last_place = Place("")
        self.module_set_up = self.class_set_up = Outcome()
        self.since = _UNPATCHED["clock"]()
        self.failed = 0
        self.hidden = {name: vars(result).get(name) for name in _HEARD if hasattr(result, name)}
        """The attributes of `result` that were replaced."""
        for name in self.hidden:
            wrap(result, name, partial(_HEARD[name], self))

    def finish(self) -> None:
        self.end_test()
        for error, _ in self.outside.errors:
            self._fail_run(f"{type(error).__name__} outside the tests", [error], "", rests_on=None)
        for name, original in self.hidden.items():
            delattr(self.result, name)
            if original is not None:
                setattr(self.result, name, original)
        if self.failed:
            print(
                f"\ntbase: {self.failed} failed, which the runner's summary leaves out", file=_LOG, flush=True
            )

    # What the suite does around each test, in its order.

    def tear_down_class(self, call: Callable[[], None], test: Any) -> None:
        self.end_test()
        previous = self._previous_class()
        if previous is None or previous is test.__class__:
            call()
        else:
            self._tear_down(call, previous, self.last_place.bound_as or previous.__qualname__)

    def tear_down_module(self, call: Callable[[], None]) -> None:
        previous = self._previous_class()
        if previous is None:
            call()
        else:
            self._tear_down(call, previous.__module__, "the module")

    def set_up_module(self, call: Callable[[], None], test: Any) -> None:
        previous, module = self._previous_class(), test.__class__.__module__
        if previous is not None and previous.__module__ == module:
            call()
            return
        with self._hearing() as self.module_set_up:
            self._set_up(call, module)

    def set_up_class(self, call: Callable[[], None], test: Any, suite: object) -> None:
        if self._previous_class() is test.__class__:
            call()
        else:
            with self._hearing() as self.class_set_up:
                self._set_up(call, test.__class__)
        self.suite = suite
        self.begin_test(test)

    def _set_up(self, call: Callable[[], None], owner: type | str) -> None:
        self.set_ups[owner] = next(_NUMBERS)
        with self._shared_by(owner), self.observer.setting_up(owner):
            call()

    @contextmanager
    def _shared_by(self, owner: type | str) -> Iterator[None]:
        """Open the scope of the set-up and the teardown of a class or a module."""
        self.scopes.watcher.interruption = SetUpStopped
        try:
            with self.scopes.inside(SET_UP, name_of(owner), self.set_ups.get(owner, 0)):
                yield
        finally:
            self.scopes.watcher.interruption = Stopped

    def _previous_class(self) -> type | None:
        return getattr(self.result, "_previousTestClass", None)

    @contextmanager
    def _hearing(self) -> Iterator[Outcome]:
        outer, self.outcome = self.outcome, Outcome()
        try:
            yield self.outcome
        finally:
            self.outcome = outer

    def _tear_down(self, call: Callable[[], None], owner: type | str, name: str) -> None:
        with self._hearing() as outcome, self._shared_by(owner), self.observer.tearing_down(owner):
            call()
        if outcome.errors:
            file = self.last_place.file
            self._fail_run(
                f"teardown of {name} in {file}", [error for error, _ in outcome.errors], file, [file]
            )

    def _fail_run(
        self, name: str, errors: list[BaseException], file: str, rests_on: list[str] | None
    ) -> None:
        failure = combine([self.describer.from_error(error, file, None) for error in errors])
        self.journal.write_run_failure(name, failure._replace(file=failure.file or None), rests_on)
        self.failed += 1
        show(name, failure)

    # A test lasts from one set-up to the next: Django does part of its work outside startTest and stopTest.

    def begin_test(self, test: Any) -> None:
        self.test, self.place, self.outcome = test, place_of(test), Outcome()
        if self.place:
            self.last_place = self.place
            self.scopes.enter(TEST, self.place.id)
            self.observer.begin(test, self.place)

    def end_test(self) -> None:
        place, outcome, kind = self.place, self.outcome, self.test.__class__
        if self.test is None:
            return
        self.test, self.place, self.outcome = None, None, self.outside
        if place is None:  # The suite made it up while it ran.
            self.outside.errors += outcome.errors
            return
        failure = self._failure(outcome, place.file)
        self.observer.end(place)
        self.scopes.leave(filter(None, map(self.set_ups.get, (kind, kind.__module__))))
        ran = outcome.passed or (outcome.started and not outcome.skipped)
        word = "failed" if failure else "passed" if ran else "skipped"
        now = _UNPATCHED["clock"]()
        self.journal.write("result", place.id, place.file, word, round(now - self.since, 6), failure)
        self.since = now
        if failure:
            self.failed += 1
            show(place.id, failure)
            # No failure counts after the guard has stopped a test.
            if not self.scopes.watcher.has_stopped and self.session.stopping.after_failure(place.id):
                self.result.stop()

    def _failure(self, outcome: Outcome, file: str) -> Failure | None:
        if not outcome.started and (errors := self.module_set_up.errors or self.class_set_up.errors):
            return combine([self._describe(*one, file) for one in errors])._replace(in_setup=True)
        if outcome.errors:
            return combine([self._describe(*one, file) for one in outcome.errors])
        if outcome.passed_unexpectedly:
            return self.describer.from_text(
                "unexpected success: it is marked as an expected failure", file, None
            )
        return None

    def _describe(self, error: BaseException, subtest: str, file: str) -> Failure:
        failure = self.describer.from_error(error, file, None)._replace(in_setup=came_from_set_up(error))
        if subtest:
            name = self.describer.clean(subtest, 200)
            failure = failure.in_subtest(name)._replace(message=f"{failure.message}\nin the subtest {name}")
        # A doctest fails with nothing but its report.
        examples = _FAILED_EXAMPLE.findall(message_of(error)) if "Failed doctest" in failure.message else []
        if examples:
            path, line, source = examples[0]
            signature = "; ".join(f"DocTestFailure: {source.strip()}" for _, _, source in examples)
            report = failure.message.partition("Failed example:\n")[2]
            failure = failure._replace(
                message=f"failed example: {report.strip() or source.strip()}",
                signature=signature[:SIGNATURE_LIMIT],
            )
            if own := self.session.project_file(path):
                failure = failure._replace(
                    file=own, line=int(line), spots=[([(own, int(at))], text, "") for _, at, text in examples]
                )
        return failure

    # What the result is told.

    def on_start(self, original: Any, test: Any) -> Any:
        # A project's own kind of suite may call its tests without any set-up.
        if (place := place_of(test)) and place != self.place:
            self.end_test()
            self.begin_test(test)
        self.outcome.started = True
        return original(test)

    def on_success(self, original: Any, test: Any) -> Any:
        self.outcome.passed = True
        return original(test)

    def on_skip(self, original: Any, test: Any, reason: Any) -> Any:
        if isinstance(reason, tuple):  # An expected failure.
            self.scopes.caught(reason[1])
        # A test with a skipped subtest has run its others.
        if not hasattr(test, "_subDescription"):
            self.outcome.skipped = True
        return original(test, reason)

    def on_error(self, original: Any, test: Any, err: Any) -> None:
        self._note_error(err, "")

    def on_subtest(self, original: Any, test: Any, subtest: Any, err: Any) -> None:
        if err is None:
            original(test, subtest, err)
        else:
            self._note_error(err, subtest._subDescription())

    def on_unexpected_success(self, original: Any, test: Any) -> None:
        self.outcome.passed_unexpectedly = True

    def _note_error(self, err: Any, subtest: str) -> None:
        error = err[1] if isinstance(err, tuple) else sys.exc_info()[1]
        self.scopes.caught(error)
        self.outcome.errors.append((error if isinstance(error, BaseException) else Exception(err), subtest))
        # With `--buffer`, this lets the test's output through to the log.
        self.result._mirrorOutput = True


_HEARD: dict[str, Callable[..., Any]] = {
    "startTest": Run.on_start,
    "addSuccess": Run.on_success,
    "addSkip": Run.on_skip,
    "addExpectedFailure": Run.on_skip,
    "addError": Run.on_error,
    "addFailure": Run.on_error,
    "addSubTest": Run.on_subtest,
    "addUnexpectedSuccess": Run.on_unexpected_success,
}


def name_of(owner: type | str) -> str:
    """Return the name of a class's or a module's set-up."""
    return owner if isinstance(owner, str) else f"{owner.__module__}:{owner.__qualname__}"


def show(name: str, failure: Failure) -> None:
    """Print a failure to the log, since the runner does not hear of it."""
    print(f"\nFAILED {name}\n{failure.traceback}", file=_LOG, flush=True)


def install(current: Callable[[], Run | None]) -> None:
    """Route the steps of `TestSuite.run` to the current run, unless a test runs a suite of its own."""

    def route(method: str, step: Callable[..., None]) -> None:
        def wrapper(original: Any, suite: Any, *args: Any) -> None:
            run = current()
            if run is None or args[-1] is not run.result:
                original(suite, *args)
            else:
                step(run, partial(original, suite, *args), suite, *args[:-1])

        wrap(TestSuite, method, wrapper)

    route("_tearDownPreviousClass", lambda run, call, _, test: run.tear_down_class(call, test))
    route("_handleModuleTearDown", lambda run, call, _: run.tear_down_module(call))
    route("_handleModuleFixture", lambda run, call, _, test: run.set_up_module(call, test))
    route("_handleClassSetUp", lambda run, call, suite, test: run.set_up_class(call, test, suite))

    def after_test(original: Any, suite: Any, index: int) -> None:
        run = current()
        if run is not None and suite is run.suite:
            run.end_test()
        original(suite, index)

    wrap(TestSuite, "_removeTestAtIndex", after_test)

"""Parsing PHPUnit's TeamCity log. It is written test by test, so unlike the XML it survives a crash."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from git_tbase.core.model import Outcome

EVENT = re.compile(r"^##teamcity\[(\w+) (.*)\]\r?$", re.MULTILINE)
ATTRIBUTE = re.compile(r"(\w+)='((?:\|.|[^'|])*+)'")
ESCAPES = {"n": "\n", "r": "\r"}
LOCATION = re.compile(r"(?s)php_qn://(.*?)::\\([^:]+)(?:::(.*))?")
HOOK_FAILED = "Test skipped because of an error in hook method"
RISKY = (
    "This test ",
    "Test code or tested code ",
    "--- Global variables before",
    "--- Static attributes before",
)


@dataclass
class Case:
    """One test's result."""

    path: str
    class_name: str
    name: str
    """Empty for a failure of the class that belongs to none of its tests."""
    outcome: Outcome = Outcome.PASSED
    seconds: float = 0.0
    message: str = ""
    details: str = ""
    risky: bool = False


@dataclass
class TeamcityLog:
    """What one PHPUnit process reported, as far as it got."""

    expected: int | None = None
    """None if PHPUnit never got as far as running tests."""
    cases: list[Case] = field(default_factory=list)
    unfinished: Case | None = None
    open_class: tuple[str, str] | None = None
    """The path and name of the class in which the log ends."""
    ended: bool = False
    paths: dict[str, str] = field(default_factory=dict)
    """Class -> its file."""
    passed_over: set[str] = field(default_factory=set)
    """The classes whose set-up failed or skipped them. Since PHPUnit 10 their tests are not in the log."""


def parse(text: str, failed_set_ups: Mapping[str, str]) -> TeamcityLog:
    """Read a log, which may end anywhere. `failed_set_ups` has messages by class, from the event log."""
    log = TeamcityLog()
    suites: list[re.Match[str] | None] = []
    names: list[str] = []
    for kind, rest in EVENT.findall(text):
        event = {key: unescaped(value) for key, value in ATTRIBUTE.findall(rest)}
        location = LOCATION.fullmatch(event.get("locationHint", ""))
        if kind == "testCount":
            log.expected = int(event["count"])
        elif kind == "testSuiteStarted":
            suites.append(location)
            names.append(event.get("name", ""))
            if location and not location[3]:
                log.open_class = location[1], location[2]
                log.paths[location[2]] = location[1]
        # A class whose set-up fails is finished twice, or in some versions never.
        elif kind == "testSuiteFinished" and event.get("name", "") in names:
            while names.pop() != event.get("name", ""):
                suites.pop()
                log.open_class = None
            if (closed := suites.pop()) and not closed[3]:
                log.open_class = None
            log.ended = not suites
        elif kind == "testStarted":
            log.unfinished = new_case(event.get("name", ""), location, suites)
        elif kind in ("testFailed", "testIgnored"):
            if log.open_class and event.get("name") == log.open_class[1]:
                log.passed_over.add(log.open_class[1])
            case = log.unfinished or unstarted_case(event.get("name", ""), log, suites)
            set_outcome(case, kind, event, log.cases)
        elif kind == "testFinished" and log.unfinished:
            log.unfinished.seconds = float(event.get("duration") or 0) / 1000
            log.cases.append(log.unfinished)
            log.unfinished = None
    for name, message in failed_set_ups.items():
        if name in log.paths and name not in log.passed_over:
            log.passed_over.add(name)
            log.cases.insert(0, Case(log.paths[name], name, "", Outcome.FAILED, message=message))
    return log


def unescaped(value: str) -> str:
    """Undo TeamCity's escapes, which start with a bar."""
    return re.sub(r"\|(.)", lambda match: ESCAPES.get(match[1], match[1]), value)


def new_case(name: str, location: re.Match[str] | None, suites: list[re.Match[str] | None]) -> Case:
    """Start a case, and work out its file and class from its location or the open `suites`."""
    suite = next(filter(None, reversed(suites)), None)
    # An inherited test is located in the parent class, which cannot be run. So is the suite of its data sets.
    of_class = next((each for each in reversed(suites) if each and not each[3]), suite)
    if location and not location[2].startswith("PHPUnit\\Framework\\"):
        return Case((of_class or location)[1], location[2], location[3] or "")
    if suite and of_class:
        # PHPUnit 9 makes up a test for each warning, bad data provider and failed class hook.
        return Case(of_class[1], suite[2], suite[3] or "", Outcome.SKIPPED)
    return Case(name, "", name.rpartition("/")[2])  # A .phpt file.


def unstarted_case(name: str, log: TeamcityLog, suites: list[re.Match[str] | None]) -> Case:
    """Return the case of an event outside any test, and add it to `log` if it is not there yet.

    PHPUnit 10 and 11 start a test only after its setUp, and report a class's own set-up under its name.
    """
    case = new_case(name, None, suites)
    if case.class_name:
        case.name = "" if name == case.class_name else name
    if not log.cases or (log.cases[-1].class_name, log.cases[-1].name) != (case.class_name, case.name):
        log.cases.append(case)
    return log.cases[-1]


def set_outcome(case: Case, kind: str, event: dict[str, str], earlier: list[Case]) -> None:
    """Apply a testFailed or testIgnored event to `case`. Its first real failure stands."""
    message, details = event.get("message", ""), event.get("details", "").strip()
    if case.outcome is Outcome.FAILED and not case.risky:
        return
    if kind == "testFailed":
        if "expected" in event:
            message += f"\nExpected: {event['expected']}\nActual: {event.get('actual', '')}"
        case.outcome, case.message, case.details = Outcome.FAILED, message, details
        if message.startswith(f"Exception in {case.class_name}::{case.name}\n"):
            case.name = ""  # A hook that ran after the class, written as a test that no filter can find.
        case.risky = not details and message.startswith(RISKY)
    elif message == HOOK_FAILED and earlier:
        case.outcome, case.message, case.details = Outcome.FAILED, earlier[-1].message, earlier[-1].details
    else:
        case.outcome, case.message = Outcome.SKIPPED, message

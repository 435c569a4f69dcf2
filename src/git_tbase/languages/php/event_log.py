"""Parsing the event log of PHPUnit 10 and later, for the errors that its TeamCity log leaves out."""

import re
from typing import NamedTuple

# An event's message follows it on lines of its own, up to the next event.
ERROR = re.compile(
    r"^(Test Triggered PHPUnit Error|(?:Before First|After Last) Test Method (?:Errored|Failed)) "
    r"\(([^:\n]+)::([^\s#)]+).*\)\n"
    r"((?:(?!(?:Test|After Last Test|Before First Test|Data Provider|Event Facade|PHPUnit) [A-Z]).*\n)*)",
    re.MULTILINE,
)
FRAMES = re.compile(r"(?:^/.*:\d+\n+)+\Z", re.MULTILINE)
SUITE = re.compile(r"^Test Suite Started \((.+), (\d+) tests?\)$", re.MULTILINE)


class UnloggedError(NamedTuple):
    """A bad data provider, or a hook that failed after a class."""

    class_name: str
    test: str
    """The method that could not be made into tests. Empty for a hook."""
    message: str


def errors_in(text: str) -> list[UnloggedError]:
    """Return the errors that belong to no test that ran."""
    errors = []
    for event, class_name, method, said in ERROR.findall(text):
        message = FRAMES.sub("", said).strip()
        if event.startswith("After"):
            errors.append(UnloggedError(class_name, "", f"{method} failed: {message}"))
        elif event.startswith("Test"):
            errors.append(UnloggedError(class_name, method, message))
    return errors


def failed_set_ups(text: str) -> dict[str, str]:
    """Return the message for each class whose set-up failed. Before 11.5 the TeamCity log may lack it."""
    errors = (error for error in ERROR.findall(text) if error[0].startswith("Before"))
    return {class_name: FRAMES.sub("", said).strip() for _, class_name, _, said in errors}


def suite_sizes(text: str) -> dict[str, int]:
    """Return how many tests each class was to run."""
    return {name: int(count) for name, count in SUITE.findall(text)}

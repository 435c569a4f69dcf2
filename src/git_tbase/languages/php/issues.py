"""The warnings, deprecations and skips for which `failOnWarning` and its kin fail a run.

They are read from the lists that PHPUnit prints at the end. Only those leave out what it does not count:
issues that are suppressed, in a baseline file, or outside the project's source.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from git_tbase.runners.common.failures import ANSI

# The kinds of issue, as in `--fail-on-KIND`, and the flag with which PHPUnit 10 and later list each.
DISPLAY_FLAGS = {
    "warning": "--display-warnings",
    "notice": "--display-notices",
    "deprecation": "--display-deprecations",
    "skipped": "--display-skipped",
    "incomplete": "--display-incomplete",
    "phpunit-deprecation": "--display-phpunit-deprecations",
    "phpunit-notice": "--display-phpunit-notices",
}
KINDS = (*DISPLAY_FLAGS, "phpunit-warning", "risky")
# PHPUnit 13.3 can fail on some deprecations only. Its list does not tell them apart, so all of them count.
PARTS = {"deprecation": ("self-deprecation", "direct-deprecation", "indirect-deprecation")}
HEADING = re.compile(r"^(?:There (?:was|were)|\d+ tests? triggered) \d+ (.+?)s?:$", re.MULTILINE)
END_OF_LIST = re.compile(r"^(?:--|[A-Z]+!|OK\b.*)$", re.MULTILINE)
ENTRY = re.compile(r"^\d+\) (.*)\n", re.MULTILINE)


class Issue(NamedTuple):
    """One entry of a printed list."""

    label: str
    """What the heading calls it, such as "PHP warning"."""
    title: str
    """A test, a class, a file and line, or the message itself."""
    text: str


def fatal_kinds(configuration: str) -> set[str]:
    """Return the kinds of issue that fail a run, given the text of the command and of the XML."""
    everything = _setting("all-issues", configuration)

    def is_fatal(kind: str) -> bool:
        setting = _setting(kind, configuration)
        by_default = kind == "phpunit-warning" and setting is None
        is_off = f"--do-not-fail-on-{kind}" in configuration.split()
        return bool(setting or everything or by_default) and not is_off

    return {
        kind
        for kind in KINDS
        if is_fatal(kind) or any(_setting(part, configuration) for part in PARTS.get(kind, ()))
    }


def _setting(kind: str, configuration: str) -> bool | None:
    """Return whether `failOnKIND` is on; None if it is not set."""
    if f"--fail-on-{kind}" in configuration.split():
        return True
    match = re.search(rf"""\bfailOn{kind.title().replace("-", "")}\s*=\s*["'](\w+)""", configuration)
    return match[1] == "true" if match else None


def display_flags(configuration: str, major: int) -> list[str]:
    """Return the flags that make this version of PHPUnit list the issues that fail a run."""
    kinds = fatal_kinds(configuration)
    if major < 10:
        return ["--verbose"] if kinds & {"skipped", "incomplete"} else []
    if _setting("all-issues", configuration):
        return ["--display-all-issues"]  # Some of the single flags are newer than this setting.
    return [flag for kind, flag in DISPLAY_FLAGS.items() if kind in kinds]


def issues_in(output: str, kinds: Collection[str]) -> Iterator[Issue]:
    """Yield the issues of these kinds that PHPUnit listed. Risky tests are in the TeamCity log instead."""
    for label, entries in _sections(HEADING, ANSI.sub("", output)):
        if kind_of(label) in kinds:
            for title, text in _sections(ENTRY, END_OF_LIST.split(entries)[0]):
                yield Issue(label, title, text.strip())


def kind_of(label: str) -> str | None:
    """Return the kind of the issues that PHPUnit lists under this label."""
    word = re.search("warning|notice|deprecation|skipped|incomplete|^(failure|error)$", label)
    return word and ("phpunit-" if label.startswith("PHPUnit") else "") + word[0]


def _sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """Pair the one group of each match of `heading` with the text up to the next."""
    _, *pieces = heading.split(text)
    return zip(pieces[::2], pieces[1::2], strict=True)

"""A streaming reader of JUnit XML, as real tools write it."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from git_tbase.core.debug import log
from git_tbase.core.failure_text import shorten
from git_tbase.core.model import Outcome

SIZE_LIMIT = 1 << 30
TAG_LIMIT = 8 << 20
DEPTH_LIMIT = 100
TEXT_LIMIT = 32_000
"""Characters that are kept of a failure's text."""
FAILURE_LIMIT = 1_000
CHUNK = 1 << 20

# XML forbids control characters, even as references, but tools copy them from the tests' output.
FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,6})|([0-9]{1,7}));")
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# The start of a colour code or of a reference, at the end of a chunk.
UNFINISHED = re.compile(r"(?:(?:\x1b|&#\w{2,6};)(?:\[[0-9;]*)?|&#?\w*)\Z")
# The declared encodings that are believed. Anything else is read as UTF-8.
DECLARED = re.compile(
    rb"""\s*<\?xml[^>]*encoding=["']((?i:iso-?8859-(?:15|[1-9])|(?:windows-|cp)125[0-8]))["']"""
)

FAILED = frozenset(("fail", "failed", "failure", "error", "errored"))
SKIPPED = frozenset(("disabled", "notrun", "skip", "skipped", "suppressed", "ignored", "pending"))
# CTest writes these as skips, though it counts them as failures.
NOT_STARTED = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")


class BadReport(Exception):
    """A report that cannot be believed. The message is a clause that follows the report's name."""


@dataclass(slots=True)
class Case:
    """One <testcase>, with the names of the suites around it."""

    suites: tuple[str, ...]
    classname: str = ""
    name: str | None = None
    """None for an error that belongs to a suite and to none of its cases."""
    seconds: float = 0.0
    outcome: Outcome = Outcome.PASSED
    kind: str = ""
    message: str = ""
    texts: list[str] = field(default_factory=list)
    """Of each of its failures."""
    output: str = ""


@dataclass
class CaseCollector:
    """Takes expat's events, and puts each complete case in `finished`."""

    finished: list[Case] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    suites: tuple[str, ...] = ()
    cases: list[Case] = field(default_factory=list)
    """The cases whose end tag has not come yet."""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2].lower()
        if not self.tags and tag not in ("testsuites", "testsuite"):
            raise BadReport(f"is not JUnit XML: it starts with <{tag[:40]}>")
        if len(self.tags) == DEPTH_LIMIT:
            raise BadReport(f"is nested deeper than the limit of {DEPTH_LIMIT} elements")
        if tag == "testcase":
            self.cases.append(open_case(self.suites, attributes))
        elif tag == "testsuite":
            self.suites += (attributes.get("name", "")[:TEXT_LIMIT],)
        elif tag in ("failure", "error"):
            if not self.cases:
                self.cases.append(Case(self.suites))
                tag = "suite error"
            fail(self.cases[-1], attributes)
        elif tag == "skipped" and self.cases:
            if attributes.get("message", "").startswith(NOT_STARTED):
                fail(self.cases[-1], attributes)
            elif self.cases[-1].outcome is Outcome.PASSED:
                self.cases[-1].outcome = Outcome.SKIPPED
        self.tags.append(tag)

    def end(self, _: str) -> None:
        tag = self.tags.pop()
        if tag in ("testcase", "suite error"):
            self.finished.append(self.cases.pop())
        elif tag == "testsuite":
            self.suites = self.suites[:-1]

    def text(self, data: str) -> None:
        if self.cases and (case := self.cases[-1]).outcome is Outcome.FAILED:
            if self.tags[-1] in ("failure", "error", "suite error"):
                case.texts[-1] = shorten(case.texts[-1] + data, TEXT_LIMIT)
            elif self.tags[-1] in ("system-out", "system-err"):
                case.output = shorten(case.output + data, TEXT_LIMIT)

    def doctype(self, name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
        if has_definitions:
            raise BadReport("has a DOCTYPE with definitions of its own, and entities are never expanded")


def open_case(suites: tuple[str, ...], attributes: dict[str, str]) -> Case:
    """Start a case from its tag. Some tools give the outcome as an attribute."""
    get = attributes.get
    case = Case(suites, get("classname", ""), get("name", ""), seconds(get("time", "0")))
    if len(suites) > 1 and get("file") == suites[0]:
        case.classname = ""  # Bun's names only the `describe` blocks, which other files may have too.
    if "status" in attributes or "result" in attributes:
        states = {get("status", "").lower(), get("result", "").lower()}
        if states & FAILED:
            case.outcome = Outcome.FAILED
        elif states & SKIPPED:
            case.outcome = Outcome.SKIPPED
    return case


def fail(case: Case, attributes: dict[str, str]) -> None:
    """Mark a case as failed. Its first message is kept, since later ones tend to follow from it."""
    case.outcome = Outcome.FAILED
    if len(case.texts) < FAILURE_LIMIT:
        case.texts.append("")
    if not (case.kind or case.message):
        case.kind, case.message = (
            attributes.get("type", ""),
            shorten(attributes.get("message", ""), TEXT_LIMIT),
        )


def seconds(text: str) -> float:
    """Parse a duration in any locale: of a comma and a point, the later one is the decimal mark.

    A duration only feeds estimates, so a bad one counts as 0.
    """
    if "," in text:
        text = text.replace(",", "") if text.rfind(".") > text.rfind(",") else text.replace(".", "")
    try:
        value = float(text.replace(",", "."))
    except ValueError as error:
        log.debug("a case's time is no number: %s", error)
        return 0.0
    return value if 0 < value < math.inf else 0.0


def read_cases(path: Path) -> Iterator[Case]:
    """Yield a report's cases as they are read. Raise `BadReport` if it is malformed or past a limit."""
    if path.stat().st_size > SIZE_LIMIT:
        raise BadReport(f"is larger than the limit of {SIZE_LIMIT >> 30} GiB")
    collector = CaseCollector()
    # ElementTree's own parser, used directly: a tree would hold each text whole, however large.
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler = collector.start
    parser.EndElementHandler = collector.end
    parser.CharacterDataHandler = collector.text
    parser.StartDoctypeDeclHandler = collector.doctype
    fed = 0
    try:
        for chunk in chunks(path):
            data = (chunk if fed else chunk.lstrip()).encode()
            parser.Parse(data)
            fed += len(data)
            if fed - parser.CurrentByteIndex > TAG_LIMIT:
                raise BadReport(f"has a tag longer than the limit of {TAG_LIMIT >> 20} MiB")
            yield from collector.finished
            collector.finished.clear()
    except expat.ExpatError as error:
        raise BadReport(f"is not well-formed XML ({error})") from error
    try:
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = "is cut short" if collector.tags else f"is not well-formed XML ({error})"
        raise BadReport(cause if fed else "is empty") from error
    yield from collector.finished


def chunks(path: Path) -> Iterator[str]:
    """Yield the file's text in pieces, without the characters that XML forbids."""
    with path.open(encoding=encoding_of(path), errors="backslashreplace") as file:
        held = ""
        while text := file.read(CHUNK):
            text = held + text
            unfinished = UNFINISHED.search(text, max(len(text) - 40, 0))
            split = unfinished.start() if unfinished else len(text)
            held = text[split:]
            yield without_forbidden(text[:split])
        yield without_forbidden(held)


def encoding_of(path: Path) -> str:
    """Return the report's encoding. The parser cannot decode for itself: it stops at the first bad byte."""
    with path.open("rb") as file:
        start = file.read(200)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = DECLARED.match(start)
    return declared[1].decode() if declared else "utf-8-sig"


def without_forbidden(text: str) -> str:
    """Drop colour codes, and replace the characters that XML forbids."""
    return FORBIDDEN.sub("\ufffd", COLOUR.sub("", REFERENCE.sub(resolved_if_forbidden, text)))


def resolved_if_forbidden(reference: re.Match[str]) -> str:
    """Turn a reference to a forbidden character into the character, so that it is filtered like one."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        return "\ufffd"
    return chr(code) if FORBIDDEN.match(chr(code)) else reference[0]

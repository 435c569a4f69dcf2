"""Turning the text of a failure into its message, its location and its signature."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from git_tbase.core.failure_text import normalised, shorten
from git_tbase.core.model import Failure, Spot, digest
from git_tbase.scratch.context import RunContext
from git_tbase.system import disk

MESSAGE_LIMIT = 2_000
TRACEBACK_LIMIT = 16_000
SIGNATURE_LIMIT = 300
TRAIL_LIMIT = 12
FAILURES_IN_FULL = 2_000
"""Later failures of a run keep only a little of their message, so that memory stays bounded."""

ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
FRAME = re.compile(
    r"""(?<![^\s"'(\[])(?:file://)?([^\s"'():]{1,500}\.\w{1,6})(?::|", line |\(| on line )(\d{1,7})\b"""
)


class Frame(NamedTuple):
    """A line of the project's source that a stack trace points at."""

    file: str
    line: int
    statement: str


def spot_of(
    trail: Iterable[Sequence[Any]], message: str = "", subtest: str = "", rounds: Iterable[Sequence[int]] = ()
) -> Spot:
    """Describe one failure within a test. `trail` has the file and line of each call, outermost first."""
    places = tuple((file, line) for file, line, *_ in trail)[:TRAIL_LIMIT]
    gist, name = (text and digest(normalised(text))[:8] for text in (message, subtest))
    return Spot(places, gist, name, tuple(map(tuple, rounds)))


class FailureReader:
    """Builds the `Failure`s of one run, and reads the failing statements from the content under test."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.sources: dict[str, list[bytes]] = {}
        self.described = 0

    def describe(
        self, kind: str, message: str, details: str, folder: str, parts: Sequence[str] = ()
    ) -> Failure:
        """Build a `Failure` whose signature is the failing statement, or else the normalised message.

        `kind` is the error's type, if known. Relative paths in `details` start from `folder`.
        `parts` has the text of each failure, if the test may have several.
        """
        details = self.portable(details)
        message = self.portable(message) or details.partition("\n")[0] or kind or "failed"
        frame = next(self.frames(details or message, folder), None)
        what = frame.statement if frame else normalised(message).removeprefix(f"{kind}: ")
        signature = f"{kind}: {what}" if kind else what
        self.described += 1
        in_full = self.described <= FAILURES_IN_FULL
        return Failure(
            shorten(message, MESSAGE_LIMIT if in_full else MESSAGE_LIMIT // 10),
            signature[:SIGNATURE_LIMIT],
            shorten(details, TRACEBACK_LIMIT) if in_full else "",
            frame.file if frame else None,
            frame.line if frame else None,
            spots=tuple(
                self._spot(text, folder) for text in map(self.portable, parts or [details or message])
            ),
        )

    def _spot(self, text: str, folder: str) -> Spot:
        return spot_of(reversed(list(self.frames(text, folder))))

    def portable(self, text: str) -> str:
        """Return `text` without colours, and with paths that are relative to the repository."""
        text = ANSI.sub("", shorten(text, 2 * TRACEBACK_LIMIT))
        for root in (self.context.root.as_uri(), f"file://{self.context.root}", str(self.context.root)):
            text = text.replace(f"{root}/", "")
        return text.replace(str(self.context.temp), "<temp>").replace(str(self.context.root), ".").strip()

    def frames(self, text: str, folder: str) -> Iterator[Frame]:
        """Yield the lines of the project's own files that `text` points at, innermost first."""
        locations = FRAME.findall(text)
        if locations and locations[0][0].endswith(".py"):
            locations.reverse()  # Python prints the innermost frame last.
        for path, number in locations:
            if file := self.find(unquote(path), folder):
                lines, line = self.source(file), int(number)
                if 0 < line <= len(lines):
                    yield Frame(file, line, " ".join(lines[line - 1].decode(errors="replace").split()))

    def find(self, path: str, folder: str) -> str | None:
        """Return the project's file that `path` in a stack trace means, if any."""
        for candidate in (posixpath.join(folder, path), path):
            if (file := posixpath.normpath(candidate)) in self.context.files:
                return file
        return self.by_name.get(path)

    @cached_property
    def by_name(self) -> dict[str, str | None]:
        """File name -> its path, or None if several have that name. A Java stack omits the folders."""
        found: dict[str, str | None] = {}
        for file in self.context.files:
            name = posixpath.basename(file)
            found[name] = None if name in found else file
        return found

    def source(self, file: str) -> list[bytes]:
        """Return the lines of a file of the project; none if it is missing."""
        if file not in self.sources:
            self.sources[file] = disk.content(self.context.root / file).splitlines()
        return self.sources[file]

"""From the text of a failure to its message, its place and its signature."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from git_tbase.core.model import Failure
from git_tbase.runners.common.names import ADDRESS
from git_tbase.scratch.context import RunContext

MESSAGE_LIMIT = 2_000
TRACEBACK_LIMIT = 16_000
SIGNATURE_LIMIT = 300
FAILURES_IN_FULL = 2_000
"""Later failures of a run keep only the start of their message, so that memory stays bounded."""

ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
FRAME = re.compile(
    r"""(?<![^\s"'(\[])(?:file://)?([^\s"'():]{1,500}\.\w{1,6})(?::|", line |\(| on line )(\d{1,7})\b"""
)
VOLATILE = re.compile(
    rf"{ADDRESS}|(?<![\w.])(?:file://)?(?:/[^\s/:'\"()]+){{2,}}"  # addresses, absolute paths
    r"|(?<=\w):\d+(?::\d+)?\b|\b(?:line|pid|goroutine|port)[ =]\d+|\(\d+\)(?= panicked)"
    r"|\b\d+(?:[.,]\d+)? ?(?:[mµn]?s|sec|seconds)\b|\b\d{4}-\d\d-\d\d[T ][\d:.]+Z?"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)
SOURCE_PATH = re.compile(r"(?<![\w.@/-])(?:[\w.@-]+/)+(?=[\w.@-]+\.\w)")


class Frame(NamedTuple):
    file: str
    line: int
    statement: str


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [cut at {limit:,} characters]"


def normalised(message: str) -> str:
    return " ".join(SOURCE_PATH.sub("", VOLATILE.sub("", message[:MESSAGE_LIMIT])).split())


class Failures:
    """Describes the failures of one run, reading the statements that they name from the site."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.sources: dict[str, list[bytes]] = {}
        self.described = 0

    def describe(self, kind: str, message: str, details: str, folder: str) -> Failure:
        """`kind` is the error's type, if known; relative paths in `details` start from `folder`."""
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
        )

    def portable(self, text: str) -> str:
        """`text` without colours, and with paths that are relative to the repository."""
        text = ANSI.sub("", text[: 2 * TRACEBACK_LIMIT])
        for root in (self.context.root.as_uri(), f"file://{self.context.root}", str(self.context.root)):
            text = text.replace(f"{root}/", "")
        return text.replace(str(self.context.temp), "<temp>").replace(str(self.context.root), ".").strip()

    def frames(self, text: str, folder: str) -> Iterator[Frame]:
        """The lines of the project's own files that `text` points at, innermost first."""
        places = FRAME.findall(text)
        if places and places[0][0].endswith(".py"):
            places.reverse()  # Python prints the innermost frame last.
        for path, number in places:
            if file := self.find(unquote(path), folder):
                lines, line = self.source(file), int(number)
                if 0 < line <= len(lines):
                    yield Frame(file, line, " ".join(lines[line - 1].decode(errors="replace").split()))

    def find(self, path: str, folder: str) -> str | None:
        for candidate in (posixpath.join(folder, path), path):
            if (file := posixpath.normpath(candidate)) in self.context.files:
                return file
        return self.by_name.get(path)

    @cached_property
    def by_name(self) -> dict[str, str | None]:
        """A Java stack names a file without its folder. None where several files have the name."""
        found: dict[str, str | None] = {}
        for file in self.context.files:
            name = posixpath.basename(file)
            found[name] = None if name in found else file
        return found

    def source(self, file: str) -> list[bytes]:
        if file not in self.sources:
            path = self.context.root / file
            self.sources[file] = path.read_bytes().splitlines() if path.is_file() else []
        return self.sources[file]

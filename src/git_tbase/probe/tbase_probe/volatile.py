"""Replacing the parts of a parameter id that differ from run to run."""

from __future__ import annotations

import linecache
import os
import re
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

DAY = 86400
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
DATE = re.compile(
    r"(?<!\d)(?:\d{4}[-/._]\d\d?[-/._]\d\d?|\d\d?[-/._]\d\d?[-/._]\d{4}|20\d{6}(?!\d))"
    rf"|{WEEKDAY}(?:\d\d?[- ]{MONTH}[- ]\d{{4}}|{MONTH} +\d\d?(?:, \d{{4}})?)"
    r"|(?<=date\()\d{4}, \d\d?, \d\d?"
)
CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?"
    r"|(?:(?<=\d{8}[T_-])|(?<=20\d{6}))(\d\d)(\d\d)(\d\d)([.,]\d+)?(?!\d)"
    r"|(?<=datetime\()\d{4}, \d\d?, \d\d?, (\d\d?), (\d\d?), (\d\d?)(, \d+)"
)
UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}|(?<= id=')\d{9,}")
NUMBER = re.compile(r"(?<![\w.])(?:0x[0-9a-f]{9,12}|\d{10,19}(?:\.\d+)?)(?![^\W_])")
# Most ids have nothing that any of the above could match.
SUSPECT = re.compile(r"\d{4}|\d:\d|0x|[0-9a-fA-F]{12}")


class Entropy:
    """Stands in for `os` inside `uuid`: a random id looks just like a constant one that was once random."""

    def __init__(self) -> None:
        self.tails: set[str] = set()

    def urandom(self, size: int) -> bytes:
        data = os.urandom(size)
        self.tails.add(data[-4:].hex())
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)


class Volatile:
    """Knows this process's paths, clock and random ids, from its creation until `close`."""

    def __init__(self, root: str, worktree: str) -> None:
        self.started = time.time()
        self.entropy = vars(uuid)["os"] = Entropy()
        places = {sys.executable: "<python>", root: "<root>", worktree: "<root>"}
        # pytest escapes what is not ASCII.
        places.update({path.encode("unicode_escape").decode(): name for path, name in places.items()})
        self.places = sorted(places.items(), key=lambda place: -len(place[0]))
        self.sources: dict[str, str] = {}

    def close(self) -> None:
        vars(uuid)["os"] = os
        self.sources.clear()

    def mask(self, text: str, file: str) -> str:
        """`text` with placeholders. Whatever is spelled out in the test's own `file` is a constant."""
        for path, name in self.places:
            text = text.replace(path, name)
        if not SUSPECT.search(text):
            return text

        def replace(pattern: re.Pattern[str], name: str, varies: Callable[[re.Match[str]], bool]) -> str:
            return pattern.sub(lambda m: name if varies(m) and m[0] not in self.source(file) else m[0], text)

        text = replace(UUID, "<uuid>", self.is_fresh)
        text = replace(ADDRESS, "<address>", lambda match: True)
        text = replace(CLOCK, "<time>", self.is_now)
        text = replace(DATE, "<date>", lambda match: "<time>" in text or self.is_today(match[0]))
        text = replace(NUMBER, "<time>", self.is_timestamp)
        return replace(NUMBER, "<address>", is_address)

    def source(self, file: str) -> str:
        if file not in self.sources:
            self.sources[file] = "".join(linecache.getlines(file))
        return self.sources[file]

    def is_fresh(self, match: re.Match[str]) -> bool:
        value = uuid.UUID(match[0])
        if value.version == 1:  # counts tenths of microseconds from the year 1582
            return abs(value.time / 1e7 - 12219292800 - self.started) < DAY
        return value.hex[-8:] in self.entropy.tails

    def is_now(self, match: re.Match[str]) -> bool:
        hour, minute, *rest = (group for group in match.groups() if group)
        clock = int(hour) * 3600 + int(minute) * 60 + (int(rest[0]) if rest else 0)
        earliest = int(self.started) - (1 if rest else 60)
        # With a fraction of a second, chance is ruled out well enough to allow any zone or offset.
        period = 60 if len(rest) == 2 and rest[1].strip("., 0") else DAY
        offsets = (0, time.localtime().tm_gmtoff)
        return any((clock - offset - earliest) % period <= time.time() - earliest for offset in offsets)

    def is_today(self, text: str) -> bool:
        """Or yesterday or tomorrow, with the fields in any order."""
        fields = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
        numbers = sorted(map(int, fields))
        for shift in (-DAY, 0, DAY):
            day = time.localtime(self.started + shift)
            if numbers == sorted(day[:3]):
                return True
            if numbers == [day.tm_mday, day.tm_year] and time.strftime("%b", day) in text:
                return True
        return False

    def is_timestamp(self, match: re.Match[str]) -> bool:
        """In seconds or any finer unit."""
        whole = match[0].partition(".")[0]
        return whole.isdigit() and len(whole) % 3 == 1 and abs(int(whole[:10]) - self.started) < 2 * DAY


def is_address(match: re.Match[str]) -> bool:
    if "." in match[0]:
        return False
    value = int(match[0], 16 if match[0].startswith("0x") else 10)
    return value % 8 == 0 and value % 512 != 0 and abs(value - id(match)) < 2**28

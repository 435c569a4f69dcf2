"""Test ids that are the same in every run and checkout, and the way back from an id to a pattern."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from git_tbase.core.model import digest
from git_tbase.runners.protocol import Request

SEPARATOR = "::"
NAME_LIMIT = 1000
ADDRESS = r"\b0x[0-9a-fA-F]{9,16}\b|(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.\w)"
# What stands in a name for text that cannot be written into a pattern.
UNKNOWN = re.compile(r"<(?:root|address|now|cut \w+)>|[\x00-\x1f\ufffd]")
NUMBER = re.compile(r" #\d+$")

NameFilter = Mapping[str, Collection[str]]
"""File -> the names to run in it; no names stand for the whole file."""


class Names:
    def __init__(self, root: Path) -> None:
        self.root = str(root)
        now = time.time()
        moments = (now, now - 3600)
        days = {
            time.strftime("%Y-%m-%d", clock(at)) for at in moments for clock in (time.gmtime, time.localtime)
        }
        self.today = re.compile(rf"(?:{'|'.join(days)})[T ]\d\d:\d\d[\d:.]*Z?")
        self.address = re.compile(ADDRESS)
        self.seen: dict[str, int] = {}

    def stable(self, name: str) -> str:
        """`name` without what differs from run to run."""
        name = name.replace(self.root, "<root>")
        if "0x" in name or "@" in name:
            name = self.address.sub("<address>", name)
        if "-" in name:
            name = self.today.sub("<now>", name)
        return name if len(name) <= NAME_LIMIT else f"{name[:NAME_LIMIT]}<cut {digest(name)[:8]}>"

    def unique(self, id: str) -> str:
        """`id` the first time, and then numbered."""
        candidate = id
        while candidate in self.seen:
            self.seen[id] += 1
            candidate = f"{id} #{self.seen[id]}"
        self.seen[candidate] = 1
        return candidate


def name_filter_of(request: Request) -> NameFilter | None:
    """None is the whole suite."""
    if request.only is None:
        return None if request.files is None else dict.fromkeys(sorted(request.files), ())
    chosen = by_file(request.only)
    return {file: names for file, names in chosen.items() if request.files is None or file in request.files}


def by_file(ids: Iterable[str]) -> NameFilter:
    names: dict[str, list[str]] = {}
    for id in sorted(ids):
        file, _, name = id.partition(SEPARATOR)
        names.setdefault(file, []).append(name)
    return {file: () if "" in wanted else wanted for file, wanted in names.items()}


def all_names(selection: NameFilter) -> list[str]:
    """The names for a tool that takes one filter for all files: none, if any file is wanted whole."""
    return sorted(set().union(*selection.values())) if all(selection.values()) else []


def literal(text: str) -> str:
    """`text` as a pattern that JavaScript, Go and PCRE all accept, unlike that of `re.escape`."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def either(patterns: Iterable[str]) -> str:
    choices = list(patterns)
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def pattern_of(name: str) -> str:
    """Matches the tests that were given `name`, and its numbered duplicates."""
    plain = NUMBER.sub("", name)
    pattern = r"[\s\S]*".join(literal(piece) for piece in UNKNOWN.split(plain))
    return pattern if plain == name else f"{pattern}(?:{name.removeprefix(plain)})?"

"""Making test ids that are the same in every run and checkout, and turning an id back into a pattern."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from git_tbase.core.model import digest
from git_tbase.runners.protocol import Request

SEPARATOR = "::"
NAME_LIMIT = 1000
ADDRESS = r"\b0x[0-9a-fA-F]{9,16}\b|(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.\w)"
# The parts of an id whose original text is not known: placeholders and replaced characters.
UNKNOWN = re.compile(r"<(?:root|address|now|cut \w+)>|[\x00-\x1f\ufffd]")
NUMBER = re.compile(r" #\d+$")

NameFilter = Mapping[str, Collection[str]]
"""File -> the names to run in it; no names stand for the whole file."""


class IdMaker:
    """Turns the names that a tool reports during one run into stable, unique ids."""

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
        """Return `name` with placeholders for what differs between runs: paths, addresses and the time."""
        name = name.replace(self.root, "<root>")
        if "0x" in name or "@" in name:
            name = self.address.sub("<address>", name)
        if "-" in name:
            name = self.today.sub("<now>", name)
        return name if len(name) <= NAME_LIMIT else f"{name[:NAME_LIMIT]}<cut {digest(name)[:8]}>"

    def unique(self, id: str) -> str:
        """Return `id` as it is the first time, and with " #2", " #3" and so on after that."""
        candidate = id
        while candidate in self.seen:
            self.seen[id] += 1
            candidate = f"{id} #{self.seen[id]}"
        self.seen[candidate] = 1
        return candidate


def name_filter_of(request: Request) -> NameFilter | None:
    """Return the files and names that `request` asks for; None for the whole suite."""
    if request.only is None:
        return None if request.files is None else dict.fromkeys(sorted(request.files), ())
    chosen = by_file(request.only)
    return {file: names for file, names in chosen.items() if request.files is None or file in request.files}


def by_file(ids: Iterable[str]) -> NameFilter:
    """Group ids by their file. An id that is only a file asks for all of that file."""
    names: dict[str, list[str]] = {}
    for id in sorted(ids):
        file, _, name = id.partition(SEPARATOR)
        names.setdefault(file, []).append(name)
    return {file: () if "" in wanted else wanted for file, wanted in names.items()}


def all_names(name_filter: NameFilter) -> list[str]:
    """Return the names for a tool that takes one filter for all files: none, if any file is wanted whole."""
    return sorted(set().union(*name_filter.values())) if all(name_filter.values()) else []


def literal(text: str) -> str:
    """Escape `text` for a pattern. JavaScript, Go and PCRE do not all accept what `re.escape` gives."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def either(patterns: Iterable[str]) -> str:
    """Return a pattern that matches any one of `patterns`."""
    choices = list(patterns)
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def pattern_of(name: str) -> str:
    """Return a pattern for the original names of the tests whose id has `name`, duplicates included."""
    plain = NUMBER.sub("", name)
    pattern = r"[\s\S]*".join(literal(piece) for piece in UNKNOWN.split(plain))
    return pattern if plain == name else f"{pattern}(?:{name.removeprefix(plain)})?"

"""Telling which functions of a source file ran, from the parts of its compiled text that V8 ran.

V8 and source maps count in UTF-16 units, so all offsets here do.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from git_tbase.languages.javascript.selection.source_maps import Mapping, inline_mappings
from git_tbase.selection.outline import Outline, Position

# What Jest before version 30, and Vitest, put before a module's first line.
_WRAPPER = re.compile(r"""\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{""")
# Compilers disagree on whether these end a line.
_ODD_LINE_END = re.compile("[\u2028\u2029]|\r(?!\n)")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_LEAST_AGREEMENT = 0.3
"""The share of its mappings at which a true map has the same character on both sides."""


class Stretch(NamedTuple):
    """Text from `start` up to `end` that belongs to the body of the function `name`."""

    start: int
    end: int
    name: str


class Script(NamedTuple):
    """Where the bodies of a file's functions lie in the text that was compiled from it."""

    stretches: Sequence[Stretch]
    unplaced: frozenset[str] = frozenset()
    """The functions that cannot be found there. They count as run."""

    def functions_in(self, bounds: Sequence[int]) -> set[str]:
        """Return the functions that have code in the parts which start and end, by turns, at `bounds`."""
        ran = set(self.unplaced)
        for start, end, name in self.stretches:
            index = bisect_right(bounds, start)
            if index % 2 or (index < len(bounds) and bounds[index] < end):
                ran.add(name)
        return ran


def script_of(path: str, source: bytes, outline: Outline, compiled: str | None) -> Script | None:
    """Place a file's functions in its `compiled` text, which is None if that is the source itself.

    Return None if there is no telling where they are.
    """
    text = units_of(source.decode(errors="replace"))
    bodies = _bodies(source, text, outline)
    if compiled is None or not bodies:
        return Script(bodies)
    output = units_of(compiled)
    start = start_of(output)
    has_lost_mark = text.startswith("\ufeff") and not output.startswith("\ufeff", start)
    if _is_in_place(text[has_lost_mark:], output[start:]):
        shift = start - has_lost_mark
        return Script([Stretch(body.start + shift, body.end + shift, body.name) for body in bodies])

    mappings = inline_mappings(compiled, path, source.decode(errors="replace"))
    return None if mappings is None else placed(source, outline, compiled, mappings)[0]


def placed(
    source: bytes, outline: Outline, compiled: str, mappings: Sequence[Mapping]
) -> tuple[Script | None, list[tuple[int, int]]]:
    """Place a file's functions in `compiled` by its `mappings`. Return those too, as offsets in each text."""
    text, output = units_of(source.decode(errors="replace")), units_of(compiled)
    if _ODD_LINE_END.search(text) or _ODD_LINE_END.search(output):
        return None, []
    pairs = list(_offsets(mappings, output, start_of(output), text))
    agreeing = sum(output[at : at + 1] == text[origin : origin + 1] for at, origin in pairs)
    if agreeing < _LEAST_AGREEMENT * len(pairs):
        return None, []  # A plugin has moved the code, and left the map as it was.
    stretches = _stretches(pairs, _bodies(source, text, outline))
    return Script(stretches, frozenset(outline.functions) - {stretch.name for stretch in stretches}), pairs


def start_of(compiled: str) -> int:
    """Return where the module's own code starts."""
    wrapper = _WRAPPER.match(compiled)
    return wrapper.end() if wrapper else 0


def units_of(text: str) -> str:
    """Return `text` with two characters for each that takes two units."""
    return text if text.isascii() else _ASTRAL.sub("\ufffd\ufffd", text)


def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]


def _bodies(source: bytes, text: str, outline: Outline) -> list[Stretch]:
    lines, starts = source.split(b"\n"), _line_starts(text)

    def offset(position: Position) -> int:
        line, column = position
        return starts[line - 1] + len(units_of(lines[line - 1][:column].decode(errors="replace")))

    return [Stretch(offset(body.start), offset(body.end), body.name) for body in outline.bodies]


def _is_in_place(text: str, output: str) -> bool:
    """Return whether `output` starts with `text`, but for the types that Node blanks out."""
    if output.startswith(text):
        return True
    return len(output) >= len(text) and all(
        new == old or new.isspace() or new in ";()\ufeff" for old, new in zip(text, output, strict=False)
    )


def _offsets(mappings: Sequence[Mapping], output: str, start: int, text: str) -> Iterator[tuple[int, int]]:
    """Yield each mapping as an offset in `output`, whose code begins at `start`, and one in `text`."""
    output_lines, source_lines = [start, *_line_starts(output)[1:]], _line_starts(text)
    for line, column, source_line, source_column in mappings:
        if line < len(output_lines) and 0 <= source_line < len(source_lines):
            yield output_lines[line] + column, source_lines[source_line] + source_column


def _stretches(pairs: Sequence[tuple[int, int]], bodies: Sequence[Stretch]) -> list[Stretch]:
    """Return a stretch for each run of mappings that lead into the same body."""
    starts = [body.start for body in bodies]
    stretches: list[Stretch] = []
    previous = None
    # Where two maps were joined, text that the first left out, such as a comment, repeats the last origin.
    firsts = (next(same) for _, same in groupby(sorted(pairs), key=lambda pair: pair[1]))
    for at, origin in firsts:
        index = bisect_right(starts, origin) - 1
        name = bodies[index].name if index >= 0 and origin < bodies[index].end else None
        if name is not None and name == previous:
            stretches[-1] = Stretch(stretches[-1].start, at + 1, name)
        elif name is not None:
            stretches.append(Stretch(at, at + 1, name))
        previous = name
    return stretches

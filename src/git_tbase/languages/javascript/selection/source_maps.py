"""Reading the source map that a compiler appends to its output."""

import base64
import json
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from posixpath import basename
from typing import NamedTuple

_INLINE = re.compile(r"//# sourceMappingURL=data:application/json[^,\n]*;base64,([A-Za-z0-9+/=]+)")
_DIGITS = {
    digit: value
    for value, digit in enumerate(f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/")
}


class Mapping(NamedTuple):
    """A place in the output, and the place in the source that it comes from. All count from 0."""

    line: int
    column: int
    source_line: int
    source_column: int


def inline_mappings(output: str, path: str, source: str) -> list[Mapping] | None:
    """Return the mappings at the end of `output`; None unless they lead to this very source."""
    found = _INLINE.match(output, max(output.rfind("//# sourceMappingURL=data:"), 0))
    if not found:
        return None
    try:
        source_map = json.loads(base64.b64decode(found[1]))
        (name,) = source_map["sources"]
        (content,) = source_map.get("sourcesContent") or [None]
        if content is None:
            is_this_source = basename(name) == basename(path)
        else:
            is_this_source = content.lstrip("\ufeff").splitlines() == source.lstrip("\ufeff").splitlines()
        return [mapping for _, mapping in decode(source_map["mappings"])] if is_this_source else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def decode(mappings: str) -> Iterator[tuple[int, Mapping]]:
    """Yield each mapping, after the index of its source."""
    source = source_line = source_column = 0
    for line, segments in enumerate(mappings.split(";")):
        column = 0
        for segment in filter(None, segments.split(",")):
            steps = _numbers(segment)
            column += steps[0]
            if len(steps) > 1:
                source += steps[1]
                source_line += steps[2]
                source_column += steps[3]
                yield source, Mapping(line, column, source_line, source_column)


@lru_cache(maxsize=1 << 14)
def _numbers(segment: str) -> tuple[int, ...]:
    """Decode a segment. A digit has five bits and a flag for more; a number's lowest bit is its sign."""
    numbers = []
    value = shift = 0
    for digit in map(_DIGITS.__getitem__, segment):
        value |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return tuple(numbers)

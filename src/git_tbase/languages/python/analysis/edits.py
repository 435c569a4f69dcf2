"""Which parts differ between two versions of a file."""

import ast
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part, Signature


class Edit(NamedTuple):
    """A part that only one of the two versions has, with that version."""

    outline: Outline
    part: Part
    line: int
    """In the new file, unless the part is gone."""
    verb: str


def edits(old: Outline, new: Outline, local_annotations: bool) -> Iterator[Edit]:
    """Yield the new parts, and then the old ones, whose side effects are now gone.

    `local_annotations` says whether those of a function's variables count. Python itself ignores them.
    """

    def key(part: Part) -> object:
        return (
            part.key
            if local_annotations or part.aspect is not Aspect.BODY
            else replace(part, detail=None).key
        )

    as_written = [{part: (part.heading, text) for part, text in side.texts.items()} for side in (old, new)]
    untouched = set(as_written[0].values()).intersection(as_written[1].values())
    old_keys, new_keys = (
        [written if written in untouched else key(part) for part, written in side.items()]
        for side in as_written
    )
    kept = _in_common(old_keys, new_keys)
    places = set(kept.values())
    before = [part for place, part in enumerate(old.parts) if place not in places]
    after = [part for place, part in enumerate(new.parts) if place not in kept]
    earlier = {(part.aspect, part.qualname): part for part in before}
    for part in after:
        counterpart = earlier.get((part.aspect, part.qualname))
        existed = counterpart or part.qualname in old.definitions
        line = _first_difference(counterpart.code, part.code) if counterpart else None
        yield Edit(new, part, line or part.line, "changed" if existed else "was added")
    for part in before:
        yield Edit(old, part, part.line, "changed" if part.qualname in new.definitions else "was removed")


def _in_common(old: Sequence[object], new: Sequence[object]) -> dict[int, int]:
    """Return the old place of each new key that has kept its order, in time that grows with their number."""
    places: dict[object, deque[int]] = {}
    for place, key in enumerate(old):
        places.setdefault(key, deque()).append(place)
    pairs = [(place, places[key].popleft()) for place, key in enumerate(new) if places.get(key)]
    # The longest run of rising old places, by patience sorting.
    tops: list[int] = []
    below: list[int | None] = []
    for index, (_, place) in enumerate(pairs):
        pile = bisect_left(tops, place, key=lambda top: pairs[top][1])
        below.append(tops[pile - 1] if pile else None)
        tops[pile : pile + 1] = [index]
    kept, last = [], tops[-1] if tops else None
    while last is not None:
        kept.append(pairs[last])
        last = below[last]
    return dict(kept)


def _first_difference(old: object, new: object) -> int | None:
    """Return the line of the innermost node of `new` that differs; 0 if it has none, None if all is alike."""
    if isinstance(old, list) and isinstance(new, list):
        lines = (_first_difference(*pair) for pair in zip(old, new, strict=False))
        line = next((line for line in lines if line is not None), None)
        if line is None and len(old) != len(new):
            return int(getattr(new[min(len(old), len(new) - 1)], "lineno", 0)) if new else 0
        return line
    if isinstance(old, ast.AST) and type(old) is type(new):
        old_fields = [getattr(old, name, None) for name in old._fields]
        new_fields = [getattr(new, name, None) for name in old._fields]
        line = _first_difference(old_fields, new_fields)
    else:
        line = None if old == new else 0
    return int(getattr(new, "lineno", 0)) if line == 0 else line


def only_parameters_differ(qualname: str, old: Outline, new: Outline) -> bool:
    """Return whether a function has the same decorators and is of the same kind in both versions."""
    keys = []
    for outline in (old, new):
        match outline.definitions.get(qualname):
            case [Part(detail=Signature(kind=kind)) as part]:
                keys.append(replace(part, detail=kind).key)
            case _:
                return False
    return keys[0] == keys[1]


def exported(outline: Outline) -> set[str]:
    """Return the names that `from module import *` binds."""
    lists = [part for part in outline.definitions.get("__all__", ()) if part.aspect is Aspect.STATEMENT]
    if lists:
        return {text for part in lists for text in part.mentions.texts}
    return {name for name in outline.definitions if not (name.startswith("_") or "." in name)}

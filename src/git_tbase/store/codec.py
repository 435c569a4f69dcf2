"""Records as JSON, for the store and for exports. Decoding checks every value.

A record is a header and some sections. A section is a list of rows, each with a key and a value.

Fields are written by name. One that has its default is left out, a missing one reads as its default, and an
unknown one is ignored. So **to add a field**, give it a default in `core/model.py` and add one line here:

    Failure   FAILURE_FIELDS   "column": INTEGER,
    Result    RESULT_FIELDS    "retried": BOOLEAN,
    Header    HEADER_FIELDS    "overhead": of_type(float),
    Record    SECTIONS         "templates": TEXTS_BY_KEY,      (its default must be empty)

Stored records then keep their ids and need no migration. A test fails if the line is forgotten. A new
field is exported only once `operations/disclosure/record.py` names it, and `shards.join` must join a new
field of Header or Record.

Anything else needs a new FORMAT: renaming a field, or changing its default or meaning. See `upgrades.py`
for that. To keep an older tbase from a field that it must not ignore, add an empty step to `schema.STEPS`
and raise `exports.FORMAT`.
"""

import dataclasses
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from itertools import compress, repeat
from operator import or_
from typing import Any, NamedTuple

from git_tbase.core.model import (
    Counts,
    Coverage,
    Failure,
    FileCoverage,
    Group,
    Header,
    Kind,
    Outcome,
    Record,
    Result,
    Shard,
    Shortfall,
    Spot,
    Trace,
)
from git_tbase.store.values import OBJECT_ID, expect, expect_list, expect_name, require

FORMAT = 2
"""The version of this encoding. Each page and each record's manifest states it."""
SLICE = 500
"""The most results in one row. A larger group takes several rows, so that no row needs much memory."""
MAX_SHARDS = 10_000

Row = tuple[str, Any]

_LETTERS = {Outcome.PASSED: "p", Outcome.FAILED: "f", Outcome.SKIPPED: "s", Outcome.STOPPED: "x"}
_OUTCOMES = {letter: outcome for outcome, letter in _LETTERS.items()}
_DIGITS_TO_BYTES = bytes.maketrans(b"01", b"\0\1")
_FILE_ENTRY = re.compile(f"[0-7]{{6}} {OBJECT_ID.pattern}")
_ITEM = re.compile(r".+:(?:plugin:[^:]+|[0-9a-f]*:(?:-?\d{1,9}(?:>-?\d{1,9})?(?:,(?!$)|$))+)", re.DOTALL)
_NO_DEFAULT = dataclasses.MISSING


class Field(NamedTuple):
    """How one field's value is written and read. Neither function sees the default, so None needs no care."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def of_type(kind: type) -> Field:
    """A field that JSON holds as it is."""
    return Field(kind, lambda data: expect(data, kind))


def _encode_fields(value: Any, fields: Mapping[str, Field], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: field.encode(getattr(value, name))
        for name, field in fields.items()
        if getattr(value, name) != defaults.get(name, _NO_DEFAULT)
    }


def _decode_fields(data: Any, fields: Mapping[str, Field]) -> dict[str, Any]:
    expect(data, dict)
    return {name: field.decode(data[name]) for name, field in fields.items() if name in data}


def of_named_tuple(kind: Any, fields: Mapping[str, Field]) -> Field:
    """A field that holds a NamedTuple, written as an object with these fields."""
    return Field(
        lambda value: _encode_fields(value, fields, kind._field_defaults),
        lambda data: kind(**_decode_fields(data, fields)),
    )


def _decode_text_by_name(data: Any) -> dict[str, str]:
    expect_list(list(expect(data, dict).values()), str)
    return dict(data)


def _decode_spot(data: Any) -> Spot:
    trail, gist, subtest, *rounds = expect(data, list)
    places = tuple((expect(file, str), expect(line, int)) for file, line in expect(trail, list))
    loops = tuple(tuple(expect_list(loop, int)) for loop in expect(rounds[0], list)) if rounds else ()
    return Spot(places, expect(gist, str), expect(subtest, str), loops)


def _decode_number(data: Any) -> float:
    require(math.isfinite(expect(data, float)), "a figure that is not a number")
    return float(data)


def _decode_shortfall(data: Any) -> Shortfall:
    name, *numbers = expect(data, list)
    return Shortfall(expect(name, str), *map(_decode_number, numbers))


TEXT = of_type(str)
INTEGER = of_type(int)
BOOLEAN = of_type(bool)
TEXTS = Field(list, lambda data: tuple(expect_list(data, str)))
TEXT_BY_NAME = Field(lambda mapping: dict(sorted(mapping.items())), _decode_text_by_name)
SPOTS = Field(list, lambda data: tuple(map(_decode_spot, expect(data, list))))

# A record's id is a digest of its JSON, so keep the order of these tables, and add at the end.
FAILURE_FIELDS = {
    "message": TEXT,
    "signature": TEXT,
    "traceback": TEXT,
    "file": TEXT,
    "line": INTEGER,
    "missing_file": TEXT,
    "in_setup": BOOLEAN,
    "seen_untraced": BOOLEAN,
    "seen_in_place": BOOLEAN,
    "fails_alone": BOOLEAN,
    "loaded_with": TEXTS,
    "sometimes": BOOLEAN,
    "gist": TEXT,
    "spots": SPOTS,
}
RESULT_FIELDS = {
    "failure": of_named_tuple(Failure, FAILURE_FIELDS),
    "kind": Field(lambda kind: kind.value, Kind),
    "footprint": TEXTS,
    "is_expected_failure": BOOLEAN,
}
"""The fields that most results leave at the default. `_encode_group` has a column for each of the others."""
COVERAGE_FIELDS = {
    "settings": TEXT,
    "percent": Field(float, _decode_number),
    "size": INTEGER,
    "shortfalls": Field(list, lambda data: tuple(map(_decode_shortfall, expect(data, list)))),
}
HEADER_FIELDS = {
    "suite": Field(str, expect_name),
    "snapshot": TEXT,
    "commit": TEXT,
    "fingerprint": TEXT_BY_NAME,
    "packages": TEXT_BY_NAME,
    "complete": BOOLEAN,
    "counts": of_named_tuple(Counts, {"passed": INTEGER, "failed": INTEGER, "skipped": INTEGER}),
    "shard": of_named_tuple(Shard, {"number": INTEGER, "total": INTEGER}),
    "build_mismatches": TEXTS,
    "reads_observed": BOOLEAN,
    "lacks_traces": BOOLEAN,
    "has_foreign_passes": BOOLEAN,
    "needs_worktree": BOOLEAN,
    "coverage": of_named_tuple(Coverage, COVERAGE_FIELDS),
}
"""All but `id` and `created`, which the store gives."""
_HEADER_DEFAULTS = {
    field.name: field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    for field in dataclasses.fields(Header)
}


def encode_header(header: Header) -> dict[str, Any]:
    return _encode_fields(header, HEADER_FIELDS, _HEADER_DEFAULTS)


def decode_header(data: Any, id: str = "", created: float = 0.0) -> Header:
    header = Header(**_decode_fields(data, HEADER_FIELDS), id=id, created=created)
    shard = header.shard
    require(shard is None or 1 <= shard.number <= shard.total <= MAX_SHARDS, "a shard that cannot exist")
    return header


def _encode_group(group: Group) -> dict[str, Any]:
    """Encode a file's results by column, which is smaller and quicker to read than an object for each."""
    results = group.results
    data: dict[str, Any] = {
        "id": [result.id for result in results],
        "outcome": "".join([_LETTERS[result.outcome] for result in results]),
        "duration": [float(result.duration) for result in results],
    }
    traces = [group.collection, *(result.trace for result in results)]
    if any(traces):
        data["trace"] = _encode_traces(traces)
    if any(result.covered for result in results):
        data["covered"] = _encode_traces([result.covered for result in results])
    for name, field in RESULT_FIELDS.items():
        default = Result._field_defaults[name]
        column = (getattr(result, name) for result in results)
        pairs = [[place, field.encode(value)] for place, value in enumerate(column) if value != default]
        if pairs:
            data[name] = pairs
    return data


def _decode_group(file: str, data: Any) -> Group:
    ids = expect_list(data["id"], str)
    durations = expect_list(data["duration"], float)
    require(math.isfinite(sum(durations)), "a duration that is not a number")
    columns: dict[str, Iterable[Any]] = {
        "id": ids,
        "file": repeat(file, len(ids)),
        "outcome": map(_OUTCOMES.__getitem__, expect(data["outcome"], str)),
        "duration": durations,
    }
    collection = None
    if "trace" in data:
        collection, *columns["trace"] = _decode_traces(data["trace"])
    if "covered" in data:
        columns["covered"] = covered = _decode_traces(data["covered"])
        _check_items(item for trace in list(filter(None, covered))[:1] for item in trace.table)
    for name, field in RESULT_FIELDS.items():
        if name in data:
            by_place = {expect(place, int): field.decode(value) for place, value in data[name]}
            columns[name] = map(by_place.get, range(len(ids)), repeat(Result._field_defaults[name]))
    in_order = [
        columns[name] if name in columns else repeat(Result._field_defaults[name], len(ids))
        for name in Result._fields
    ]
    return Group(tuple(map(Result._make, zip(*in_order, strict=True))), collection)


def _encode_traces(traces: list[Trace | None]) -> list[Any]:
    """Encode as a table of dependencies, the distinct bit masks over it, and each trace's mask by number.

    Masks count from 1; number 0 means "no trace".
    """
    table, masks = _with_one_table(traces)
    numbers = {mask: number for number, mask in enumerate(dict.fromkeys([None, *masks]))}
    return [table, [f"{mask:x}" for mask in numbers if mask is not None], [numbers[mask] for mask in masks]]


def _decode_traces(data: Any) -> list[Trace | None]:
    dependencies, hex_masks, numbers = data
    table = _decode_texts(dependencies)
    masks = [int(mask, 16) for mask in expect_list(hex_masks, str)]
    require(all(mask >> len(table) == 0 for mask in masks), "a trace beyond its table")
    by_number = dict(enumerate([None, *(Trace(table, mask) for mask in masks)]))
    return list(map(by_number.__getitem__, expect_list(numbers, int)))


def _with_one_table(traces: list[Trace | None]) -> tuple[list[str], list[int | None]]:
    """Give the traces one sorted table of the dependencies in use, so that equal traces encode alike."""
    distinct = {(id(trace.table), trace.mask): trace for trace in traces if trace}
    dependencies = {key: _dependencies_of(trace) for key, trace in distinct.items()}
    table = sorted(set().union(*dependencies.values()))
    bit = {dependency: 1 << place for place, dependency in enumerate(table)}
    masks = {key: reduce(or_, map(bit.__getitem__, used), 0) for key, used in dependencies.items()}
    return table, [masks[id(trace.table), trace.mask] if trace else None for trace in traces]


def _dependencies_of(trace: Trace) -> list[str]:
    """Like `Trace.dependencies`, but with no loop in Python, since a record has millions of bits."""
    lowest_bit_first = f"{trace.mask:b}"[::-1]
    return list(compress(trace.table, lowest_bit_first.encode().translate(_DIGITS_TO_BYTES)))


def _decode_texts(data: Any) -> tuple[str, ...]:
    # Many rows name the same dependencies. `intern` also refuses what is not text.
    return tuple(map(sys.intern, expect(data, list)))


def _check_items(items: Iterable[str]) -> tuple[()]:
    require(all(map(_ITEM.fullmatch, items)), "coverage that names no lines")
    return ()


def _decode_file_coverage(path: str, data: Any) -> FileCoverage:
    key, covered, size, missing = data
    require(0 <= expect(covered, int) <= expect(size, int), "coverage beyond a file's size")
    return FileCoverage(expect(key, str), covered, size, tuple(expect_list(missing, int)))


def _decode_file_entry(path: str, data: Any) -> str:
    require(_FILE_ENTRY.fullmatch(data), "a file without a mode and an object id")
    return str(data)


def _split_groups(groups: Mapping[str, Group]) -> Iterator[Row]:
    for file, group in groups.items():
        yield file, Group(group.results[:SLICE], group.collection)
        for start in range(SLICE, len(group.results), SLICE):
            yield file, Group(group.results[start : start + SLICE])


def _join_groups(rows: Iterable[Row]) -> dict[str, Group]:
    slices: dict[str, list[Group]] = {}
    for file, group in rows:
        slices.setdefault(file, []).append(group)
    groups = {}
    for file, parts in slices.items():
        if len(parts) == 1:
            groups[file] = parts[0]
        else:
            results = tuple(result for part in parts for result in part.results)
            groups[file] = Group(results, parts[0].collection)
    return groups


def _sorted_items(mapping: Mapping[str, Any]) -> list[Row]:
    return sorted(mapping.items())


class Section(NamedTuple):
    """How one field of Record is written as rows, and read from them."""

    encode: Callable[[Any], Any]
    """A row's value -> JSON."""
    decode: Callable[[str, Any], Any]
    """A row's key and JSON -> its value."""
    weight: Callable[[Any], int]
    """The rough size of a row's value, where one test's result is 1."""
    to_rows: Callable[[Any], Iterable[Row]] = _sorted_items
    from_rows: Callable[[Iterable[Row]], Any] = dict

    def decode_row(self, data: Any) -> Row:
        key, value = data
        return key, self.decode(expect(key, str), value)


TEXTS_BY_KEY = Section(list, lambda key, data: _decode_texts(data), lambda texts: 1 + len(texts) // 8)
SET_OF_TEXTS = TEXTS_BY_KEY._replace(
    to_rows=lambda keys: [(key, ()) for key in sorted(keys)],
    from_rows=lambda rows: frozenset(key for key, _ in rows),
)
SECTIONS = {
    "files": Section(str, _decode_file_entry, lambda entry: 1),
    "groups": Section(
        _encode_group, _decode_group, lambda group: 1 + len(group.results), _split_groups, _join_groups
    ),
    "shared": TEXTS_BY_KEY,
    "discovery": TEXTS_BY_KEY,
    "writes": SET_OF_TEXTS,
    "unread": SET_OF_TEXTS,
    "covered": SET_OF_TEXTS._replace(decode=lambda item, data: _check_items([item])),
    "reported": Section(list, _decode_file_coverage, lambda file: 1 + len(file.missing) // 16),
}


def rows_of(record: Record) -> dict[str, Iterable[Row]]:
    """Split a record into the rows of each section that is not empty. The values are not yet encoded."""
    return {
        name: section.to_rows(getattr(record, name))
        for name, section in SECTIONS.items()
        if getattr(record, name)
    }


def record_of(header: Header, rows: Mapping[str, Iterable[Row]]) -> Record:
    """Put a record together from the decoded rows of its sections."""
    return Record(
        header, **{name: section.from_rows(rows.get(name, ())) for name, section in SECTIONS.items()}
    )

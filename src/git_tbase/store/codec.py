"""Records as rows of JSON, for the store and for exports. Decoding checks every value."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from itertools import compress, repeat
from operator import or_
from typing import Any, NamedTuple, TypeVar

from git_tbase.core.model import (
    Counts,
    Failure,
    Group,
    Header,
    Outcome,
    Record,
    Result,
    Shard,
    Trace,
    to_bytes,
)

T = TypeVar("T")
Row = tuple[str, Any]

SLICE = 500
"""A larger group takes several rows, so that no row needs much memory."""
MAX_SHARDS = 10_000
_LETTERS = {outcome: outcome.value[0] for outcome in Outcome}
_OUTCOMES = {letter: outcome for outcome, letter in _LETTERS.items()}
_BITS = bytes.maketrans(b"01", b"\0\1")
_OBJECT_ID = re.compile("[0-9a-f]{40}(?:[0-9a-f]{24})?")
_FILE = re.compile(f"[0-7]{{6}} {_OBJECT_ID.pattern}")


class Malformed(Exception):
    """Data that tbase did not write."""


def dump(value: Any) -> bytes:
    """ASCII, so that surrogates survive."""
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def parse(data: bytes, decode: Callable[[Any], T]) -> T:
    try:
        return decode(json.loads(data))
    except RecursionError:
        raise Malformed("nested too deeply") from None
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise Malformed(f"unexpected data: {str(error)[:80]}") from None


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Malformed(otherwise)


def one(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise Malformed(f"a value that is not of type {kind.__name__}")
    return value


def many(values: Any, kind: type[T]) -> list[T]:
    require(set(map(type, one(values, list))) <= {kind}, f"a value that is not of type {kind.__name__}")
    return list(values)


def commit_id(value: Any) -> str:
    require(_OBJECT_ID.fullmatch(one(value, str)), "a commit that is no object id")
    return str(value)


def name(value: Any) -> str:
    """Text that git or a settings file could have given."""
    require(b"\0" not in to_bytes(one(value, str)), "a name with a null character")
    return str(value)


def encode_header(header: Header) -> dict[str, Any]:
    return {
        "suite": header.suite,
        "snapshot": header.snapshot,
        "commit": header.commit,
        "fingerprint": dict(sorted(header.fingerprint.items())),
        "packages": dict(sorted(header.packages.items())),
        "complete": header.complete,
        "counts": header.counts,
        "shard": header.shard,
        "borrowed": header.build_mismatches,
    }


def decode_header(data: Any, id: str = "", created: float = 0.0) -> Header:
    shard = None if data["shard"] is None else Shard(*many(data["shard"], int))
    require(shard is None or 1 <= shard.number <= shard.total <= MAX_SHARDS, "a shard that cannot exist")
    return Header(
        suite=name(data["suite"]),
        snapshot=one(data["snapshot"], str),
        commit=one(data["commit"], str),
        fingerprint=_text_by_name(data["fingerprint"]),
        packages=_text_by_name(data["packages"]),
        complete=one(data["complete"], bool),
        counts=Counts(*many(data["counts"], int)),
        shard=shard,
        build_mismatches=tuple(many(data["borrowed"], str)),
        id=id,
        created=created,
    )


def _text_by_name(data: Any) -> dict[str, str]:
    many(list(one(data, dict).values()), str)
    return dict(data)


def _encode_group(group: Group) -> list[Any]:
    """By column, which is smaller and quicker to read. Trace number 0 is "none"."""
    results = group.results
    table, masks = _retable([group.collection, *(result.trace for result in results)])
    numbers = {mask: number for number, mask in enumerate(dict.fromkeys([None, *masks]))}
    return [
        [result.id for result in results],
        "".join([_LETTERS[result.outcome] for result in results]),
        [float(result.duration) for result in results],
        [[place, *result.failure] for place, result in enumerate(results) if result.failure],
        table,
        [f"{mask:x}" for mask in numbers if mask is not None],
        [numbers[mask] for mask in masks],
    ]


def _retable(traces: list[Trace | None]) -> tuple[list[str], list[int | None]]:
    """One sorted table of the needs in use, so that equal traces are equal bytes."""
    distinct = {(id(trace.table), trace.mask): trace for trace in traces if trace}
    dependencies = {
        key: list(compress(trace.table, bin(trace.mask)[:1:-1].encode().translate(_BITS)))
        for key, trace in distinct.items()
    }
    table = sorted(set().union(*dependencies.values()))
    bit = {dependency: 1 << place for place, dependency in enumerate(table)}
    masks = {key: reduce(or_, map(bit.__getitem__, used), 0) for key, used in dependencies.items()}
    return table, [masks[id(trace.table), trace.mask] if trace else None for trace in traces]


def _decode_group(file: str, data: Any) -> Group:
    ids, letters, durations, failed, dependencies, masks, numbers = data
    table = _decode_texts(file, dependencies)
    bits = [int(mask, 16) for mask in many(masks, str)]
    require(all(mask >> len(table) == 0 for mask in bits), "a trace beyond its table")
    distinct = dict(enumerate([None, *(Trace(table, mask) for mask in bits)]))
    collection, *traces = map(distinct.__getitem__, many(numbers, int))
    require(math.isfinite(sum(many(durations, float))), "a duration that is not a number")
    failures = {one(place, int): _decode_failure(*failure) for place, *failure in failed}
    columns = zip(
        many(ids, str),
        repeat(file, len(ids)),
        map(_OUTCOMES.__getitem__, one(letters, str)),
        durations,
        map(failures.get, range(len(ids))),
        traces,
        strict=True,
    )
    return Group(tuple(map(Result._make, columns)), collection)


def _decode_failure(
    message: Any, signature: Any, traceback: Any, file: Any, line: Any, missing_file: Any
) -> Failure:
    return Failure(
        one(message, str),
        one(signature, str),
        one(traceback, str),
        None if file is None else one(file, str),
        None if line is None else one(line, int),
        None if missing_file is None else one(missing_file, str),
    )


def _decode_texts(key: str, data: Any) -> tuple[str, ...]:
    return tuple(map(sys.intern, one(data, list)))


def _decode_file(path: str, data: Any) -> str:
    require(_FILE.fullmatch(data), "a file without a mode and an object id")
    return str(data)


class Section(NamedTuple):
    """One kind of row."""

    encode: Callable[[Any], Any]
    decode: Callable[[str, Any], Any]
    weight: Callable[[Any], int]
    """Roughly its size, in tests."""

    def decode_row(self, data: Any) -> Row:
        key, value = data
        return key, self.decode(one(key, str), value)


_TEXTS = Section(list, _decode_texts, lambda texts: 1 + len(texts) // 8)
SECTIONS = {
    "files": Section(str, _decode_file, lambda _: 1),
    "groups": Section(_encode_group, _decode_group, lambda group: 1 + len(group.results)),
    "shared": _TEXTS,
    "discovery": _TEXTS,
    "writes": _TEXTS,
}


def rows_of(record: Record) -> dict[str, Iterable[Row]]:
    return {
        "files": sorted(record.files.items()),
        "groups": _slices(record.groups),
        "shared": sorted(record.shared.items()),
        "discovery": sorted(record.discovery.items()),
        "writes": [(path, ()) for path in sorted(record.writes)],
    }


def record_of(header: Header, rows: Mapping[str, Iterable[Row]]) -> Record:
    return Record(
        header,
        files=dict(rows["files"]),
        groups=_joined(rows["groups"]),
        shared=dict(rows["shared"]),
        discovery=dict(rows["discovery"]),
        writes=frozenset(path for path, _ in rows["writes"]),
    )


def _slices(groups: Mapping[str, Group]) -> Iterator[Row]:
    for file, group in groups.items():
        yield file, Group(group.results[:SLICE], group.collection)
        for start in range(SLICE, len(group.results), SLICE):
            yield file, Group(group.results[start : start + SLICE])


def _joined(rows: Iterable[Row]) -> dict[str, Group]:
    slices: dict[str, list[Group]] = {}
    for file, group in rows:
        slices.setdefault(file, []).append(group)
    return {
        file: Group(tuple(result for part in parts for result in part.results), parts[0].collection)
        if len(parts) > 1
        else parts[0]
        for file, parts in slices.items()
    }

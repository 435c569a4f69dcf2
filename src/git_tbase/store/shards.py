"""Joining the records of shards into the record that one run of the whole suite would have made."""

import heapq
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from git_tbase.core.model import Counts, Group, Header, Record, Result, Shard, Trace


def set_key(header: Header) -> Hashable:
    """A key that is equal for the shards that can be joined with each other."""
    total = header.shard and header.shard.total
    return header.suite, header.snapshot, frozenset(header.fingerprint.items()), total


def missing(headers: Sequence[Header]) -> list[Shard]:
    """List the shards that are absent from the set of the first shard among `headers`."""
    first = next((header for header in headers if header.shard), None)
    if first is None or first.shard is None:
        return []
    there = {header.shard for header in headers if set_key(header) == set_key(first)}
    every = (Shard(number, first.shard.total) for number in range(1, first.shard.total + 1))
    return [shard for shard in every if shard not in there]


def disagreement(headers: Iterable[Header]) -> str | None:
    """Name a package that the shards did not all have in the same version, if there is one."""
    seen: dict[str, str] = {}
    for header in headers:
        for module, version in header.packages.items():
            if seen.setdefault(module, version) != version:
                return module
    return None


def join(shards: Sequence[Record]) -> Record:
    """Join a full set of shards into one complete record."""
    # Each shard keeps the suite's order; between shards it is not known, and runners sort by path.
    files = heapq.merge(*(shard.groups for shard in shards), key=lambda file: file.split("/"))
    groups = {
        file: _join_groups([shard.groups[file] for shard in shards if file in shard.groups])
        for file in dict.fromkeys(files)
    }
    headers = [shard.header for shard in shards]
    keys = dict.fromkeys(key for shard in shards for key in shard.discovery)
    return Record(
        replace(
            headers[0],
            packages={module: version for header in headers for module, version in header.packages.items()},
            build_mismatches=_union(header.build_mismatches for header in headers),
            reads_observed=all(header.reads_observed for header in headers),
            lacks_traces=any(header.lacks_traces for header in headers),
            has_foreign_passes=any(header.has_foreign_passes for header in headers),
            needs_worktree=any(header.needs_worktree for header in headers),
            coverage=headers[0].coverage if len({header.coverage for header in headers}) == 1 else None,
            complete=True,
            counts=Counts.of(result for group in groups.values() for result in group.results),
            shard=None,
        ),
        files=shards[0].files,
        groups=groups,
        shared={name: dependencies for shard in shards for name, dependencies in shard.shared.items()},
        discovery={key: _union(shard.discovery.get(key, ()) for shard in shards) for key in keys},
        unread=frozenset.intersection(*(shard.unread for shard in shards)),
        covered=frozenset().union(*(shard.covered for shard in shards)),
        writes=frozenset().union(*(shard.writes for shard in shards)),
    )


def _join_groups(parts: Sequence[Group]) -> Group:
    """Join the results that several shards have for one file."""
    if len(parts) == 1:
        return parts[0]
    results: dict[str, Result] = {}
    for part in parts:
        for result in part.results:
            # A pass can be replayed, so one shard's pass must not hide another's failure.
            if result.failure or result.id not in results:
                results[result.id] = result
    traces = [part.collection for part in parts if part.collection]
    dependencies = _union(trace.dependencies() for trace in traces)
    collection = None
    if len(traces) == len(parts):
        every_bit = 2 ** len(dependencies) - 1
        collection = Trace(dependencies, every_bit)
    return Group(tuple(results.values()), collection)


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """The items of all lists, each once, in the order of first appearance."""
    return tuple(dict.fromkeys(item for items in lists for item in items))

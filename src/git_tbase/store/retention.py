"""Deciding which records gc keeps."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence

from git_tbase.core.model import Header

DAY = 86_400
RECENT_COMPLETE, COMPLETE_DAYS = 20, 30
RECENT_PARTIAL, PARTIAL_DAYS = 10, 7
PER_SNAPSHOT = 4
"""A pinned snapshot keeps a record for each of the last few environments that it was run in."""


def kept(
    headers: Sequence[Header],
    *,
    entries: Collection[str],
    pinned: Collection[str],
    abandoned: Collection[str],
    now: float,
) -> set[str]:
    """Choose the ids of the records to keep. `headers` are newest first.

    `entries` are the records of live branches, `pinned` the snapshots that will be compared against
    again, and `abandoned` the records of work that was thrown away.
    """
    keep = set(entries)
    taken: Counter[Hashable] = Counter()

    def take_place(kind: Hashable, limit: int) -> bool:
        """Count one more record of this kind, and say whether it is within the limit."""
        taken[kind] += 1
        return taken[kind] <= limit

    for header in _not_superseded(headers):
        days = (now - header.created) / DAY
        if header.complete and header.snapshot in pinned:
            wanted = take_place((header.suite, header.snapshot), PER_SNAPSHOT)
        elif header.id in abandoned and header.snapshot not in pinned:
            wanted = False
        elif header.complete:
            wanted = days < COMPLETE_DAYS and take_place((header.suite, "complete"), RECENT_COMPLETE)
        elif header.shard:
            # Shards have no limit in number, since all of them are needed to join them.
            wanted = days < PARTIAL_DAYS
        else:
            wanted = days < PARTIAL_DAYS and take_place((header.suite, "partial"), RECENT_PARTIAL)
        if wanted:
            keep.add(header.id)
    return keep


def _not_superseded(headers: Iterable[Header]) -> Iterable[Header]:
    """Leave out each record that a newer one of the same suite, snapshot and fingerprint replaces."""
    newer: dict[Hashable, list[Header]] = {}
    for header in headers:
        alike = newer.setdefault((header.suite, header.snapshot, frozenset(header.fingerprint.items())), [])
        if not any(_supersedes(other, header) for other in alike):
            alike.append(header)
            yield header


def _supersedes(new: Header, old: Header) -> bool:
    """Whether `new` has all the tests of `old`, run with the same packages and builds."""
    covers = new.complete or (new.shard is not None and new.shard == old.shard)
    same_packages = all(
        new.packages.get(module, version) == version for module, version in old.packages.items()
    )
    as_traced = old.lacks_traces or not new.lacks_traces
    return covers and as_traced and same_packages and new.build_mismatches == old.build_mismatches

"""Which records are worth keeping."""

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
    """The ids to keep, of `headers`, which are newest first.

    `entries` are the records of live branches, `pinned` the snapshots that will be compared against
    again, and `abandoned` the records of work that was thrown away.
    """
    keep = set(entries)
    taken: Counter[Hashable] = Counter()

    def room(kind: Hashable, limit: int) -> bool:
        taken[kind] += 1
        return taken[kind] <= limit

    for header in _not_superseded(headers):
        days = (now - header.created) / DAY
        if header.complete and header.snapshot in pinned:
            wanted = room((header.suite, header.snapshot), PER_SNAPSHOT)
        elif header.id in abandoned and header.snapshot not in pinned:
            wanted = False
        elif header.complete:
            wanted = days < COMPLETE_DAYS and room((header.suite, True), RECENT_COMPLETE)
        else:
            # However many shards there are, each waits for the others.
            wanted = days < PARTIAL_DAYS and (
                bool(header.shard) or room((header.suite, False), RECENT_PARTIAL)
            )
        if wanted:
            keep.add(header.id)
    return keep


def _not_superseded(headers: Iterable[Header]) -> Iterable[Header]:
    """Those with no newer complete record, or newer record of that shard, from the same conditions."""
    newer: dict[Hashable, list[Header]] = {}
    for header in headers:
        alike = newer.setdefault((header.suite, header.snapshot, frozenset(header.fingerprint.items())), [])
        if not any(_supersedes(other, header) for other in alike):
            alike.append(header)
            yield header


def _supersedes(new: Header, old: Header) -> bool:
    covers = new.complete or (new.shard is not None and new.shard == old.shard)
    same_packages = all(
        new.packages.get(module, version) == version for module, version in old.packages.items()
    )
    return covers and same_packages and new.build_mismatches == old.build_mismatches

"""`RecordIndex`: finding the stored records of one suite that this machine can use."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from git_tbase.core.model import Files, Header, Record
from git_tbase.core.packages import difference, is_same, lacks_content, release_of
from git_tbase.core.settings import Suite
from git_tbase.engine.fingerprint import (
    Fingerprint,
    before_ignoring_more,
    differences,
    foreign_parts,
    portable_part,
)
from git_tbase.engine.session import Session
from git_tbase.runners.installed import InstalledPackages
from git_tbase.runners.protocol import Runner
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.external_state import differs_only_in_git

NEAREST = 3
"""How many complete records, and how many partial ones, a plan draws on."""
PORTABLE_CURE = "to replay its passes all the same: git config tbase.portable true"


class RecordIndex:
    """One suite's records as they were when this run first looked. Each is loaded at most once."""

    def __init__(
        self,
        session: Session,
        suite: Suite,
        runner: Runner,
        fingerprint: Fingerprint,
        packages: InstalledPackages,
    ) -> None:
        self.fingerprint = fingerprint
        self.packages = packages
        self._session = session
        self._store = session.store
        self._suite = suite
        self._runner = runner
        self._loaded: dict[str, Record | None] = {}
        self._stale: dict[str, frozenset[str]] = {}

    @cached_property
    def headers(self) -> list[Header]:
        """All the suite's records, newest first."""
        return self._store.headers(self._suite.name)

    @cached_property
    def matching(self) -> list[Header]:
        """The records that were made with today's fingerprint and packages, newest first."""
        return [header for header in self.usable if not self.foreign_parts(header)]

    @cached_property
    def usable(self) -> list[Header]:
        """The matching records, and then those whose passes `portable` allows."""
        found = (header for header in self.headers if not self.differences(header))
        return sorted(found, key=lambda header: bool(self.foreign_parts(header)))

    def look_again(self) -> None:
        """Take in the records that were added since this run first looked."""
        for name in ("headers", "matching", "usable", "_first_contents"):
            vars(self).pop(name, None)

    def foreign_parts(self, header: Header) -> list[str]:
        """Name the platform and the patch release that a record was made on, if they are not this one's."""
        if header.fingerprint == self.fingerprint:
            return []
        return foreign_parts(header.fingerprint, self.fingerprint)

    def has_foreign_passes(self, header: Header) -> bool:
        """Return whether a record's passes may come from another platform or patch release."""
        return header.has_foreign_passes or bool(self.foreign_parts(header))

    def lacks_only_portable(self, header: Header) -> bool:
        """Return whether a record that is not used would be, if `portable` were set."""
        return bool(self.differences(header)) and not self._differences(header, portable=True)

    def differences(self, header: Header) -> list[str]:
        """Describe the parts of the fingerprint, or else the packages, that keep a record from being used."""
        return self._differences(header, self.has_foreign_passes(header) and self._session.trust.portable)

    def _differences(self, header: Header, portable: bool) -> list[str]:
        compared = portable_part if portable else dict
        then, today = compared(header.fingerprint), compared(self.fingerprint)
        if then != today and then not in map(compared, self._earlier_fingerprints):
            return differences(then, today)
        if header.has_foreign_passes and not portable:
            return ["the platform or patch release of some of its passes"]
        keys = self.other_packages(header, portable)
        return [difference(key, header.packages[key], now) for key, now in self.installed(keys).items()]

    def other_packages(self, header: Header, portable: bool = False) -> list[str]:
        """Return the keys of the packages that are no longer those which a record was made with."""
        return [
            key
            for key, now in self.installed(header.packages).items()
            if (then := header.packages[key]) != now
            and not is_same(self._first_contents.get((key, then), then), now, portable)
        ]

    def nearest(self, files: Files, *, foreign_too: bool = False) -> Iterator[Record]:
        """Yield a few matching records, those that differ from `files` in the fewest paths first.

        With `foreign_too` they are taken from `usable`, whose failures and skips may not hold here.
        """
        # Counted by kind, so that records without traces do not crowd out those that can select.
        taken: Counter[tuple[bool, ...]] = Counter()
        for header in self._store.nearest(self.usable if foreign_too else self.matching, files):
            kind = (header.complete, header.lacks_traces, header.needs_worktree, header.coverage is None)
            record = self.load(header) if taken[kind] < NEAREST else None
            if record:
                taken[kind] += 1
                yield record

    def load(self, header: Header) -> Record | None:
        """Return the whole record, or None if it has been collected meanwhile."""
        if header.id not in self._loaded:
            self._loaded[header.id] = self._store.load(header)
        return self._loaded[header.id]

    def stale(self, record: Record) -> frozenset[str]:
        """Return the record's dependencies outside the snapshot that have changed."""
        if record.header.id not in self._stale:
            stale, session = self._runner.selector.stale(record), self._session
            self._stale[record.header.id] = stale.difference(
                one
                for one in stale
                if one.startswith(DependencyKind.LISTING.of(""))
                and differs_only_in_git(one, session.repo.root, record.files, session.worktree.files)
            )
        return self._stale[record.header.id]

    def installed(self, keys: Collection[str]) -> Mapping[str, str]:
        """Return what `Header.packages` would hold for these keys now."""
        return self.packages.describe(keys)

    @cached_property
    def _earlier_fingerprints(self) -> list[Fingerprint]:
        return list(before_ignoring_more(self._suite, self.fingerprint))

    @cached_property
    def _first_contents(self) -> dict[tuple[str, str], str]:
        """A key and a version alone, as older records have them -> the first full description of that.

        Otherwise such a record would go on serving after a patch had voided the one that renewed it.
        """
        old = {item for header in self.headers for item in header.packages.items() if lacks_content(item[1])}
        own = (header for header in self.headers if old and not self.foreign_parts(header))
        items = (item for header in own for item in header.packages.items() if item not in old)
        return {(key, release_of(full)): full for key, full in items if (key, release_of(full)) in old}

"""`RecordIndex`: finding the stored records of one suite that this machine can use."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from git_tbase.core.model import Files, Header, Record
from git_tbase.core.settings import Suite
from git_tbase.engine.fingerprint import Fingerprint, before_ignoring_more, differences
from git_tbase.runners.protocol import Runner
from git_tbase.store.store import Store

NEAREST = 3
"""How many complete records, and how many partial ones, a plan draws on."""


class RecordIndex:
    """One suite's records as they were when this run first looked. Each is loaded at most once."""

    def __init__(self, store: Store, suite: Suite, runner: Runner, fingerprint: Fingerprint) -> None:
        self.fingerprint = fingerprint
        self._store = store
        self._suite = suite
        self._runner = runner
        self._loaded: dict[str, Record | None] = {}
        self._stale: dict[str, frozenset[str]] = {}
        self._versions: dict[frozenset[str], Mapping[str, str]] = {}

    @cached_property
    def headers(self) -> list[Header]:
        """All the suite's records, newest first."""
        return self._store.headers(self._suite.name)

    @cached_property
    def matching(self) -> list[Header]:
        """The records that were made with today's fingerprint and packages, newest first."""
        return [header for header in self.headers if not self.differences(header)]

    def differences(self, header: Header) -> list[str]:
        """Describe the parts of the fingerprint, or else the packages, that keep a record from being used."""
        if header.fingerprint != self.fingerprint and header.fingerprint not in self._earlier_fingerprints:
            return differences(header.fingerprint, self.fingerprint)
        now = self._installed_now
        return [
            f"package {module} ({then or 'not installed'}, now {now.get(module) or 'not installed'})"
            for module, then in header.packages.items()
            if then != now.get(module, "")
        ]

    def nearest(self, files: Files) -> Iterator[Record]:
        """Yield a few matching records, those that differ from `files` in the fewest paths first."""
        # Counted by kind, so that records without traces do not crowd out those that can select.
        taken: Counter[tuple[bool, bool]] = Counter()
        for header in self._store.nearest(self.matching, files):
            kind = (header.complete, header.lacks_traces)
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
            self._stale[record.header.id] = self._runner.selector.stale(record)
        return self._stale[record.header.id]

    def installed(self, modules: frozenset[str]) -> Mapping[str, str]:
        """Return what `Header.packages` would hold for these modules now."""
        if modules not in self._versions:
            self._versions[modules] = self._runner.installed(modules)
        return self._versions[modules]

    @cached_property
    def _earlier_fingerprints(self) -> list[Fingerprint]:
        return list(before_ignoring_more(self._suite, self.fingerprint))

    @cached_property
    def _installed_now(self) -> Mapping[str, str]:
        return self.installed(frozenset(module for header in self.headers for module in header.packages))

"""`BaseResults`: what the store knows of the base before anything runs there."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from git_tbase.core import renames
from git_tbase.core.model import Failure, Header, Outcome, Record, Result, Tier, Verdict, reachable
from git_tbase.core.old_failures import can_compare
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, same_failure, same_signature
from git_tbase.engine.confirm.changed_dependencies import ChangedDependencies
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.record_index import NEAREST
from git_tbase.engine.target import Target

MOST_PARTIAL = 8
"""How many partial records of the base are looked at."""


class BaseResults:
    """The base's recorded results, under the names that the tests have at the head."""

    def __init__(self, suite: OpenSuite, head: Target, base: Target) -> None:
        self.base = base
        self.changed_dependencies = ChangedDependencies(suite, head, base)
        self.to_base: Mapping[str, str] = {}
        """A moved test file's path at the head -> its path at the base. `follow_renames` fills it."""
        self._suite = suite
        self._head = head
        self._session = head.session
        self._note_key = suite.note_key("old", head.snapshot, base.snapshot)
        self._by_id: dict[tuple[str, str], dict[str, Result]] = {}

    @cached_property
    def same_content(self) -> bool:
        """Whether the base is the head, as far as this suite can tell."""
        if self._suite.changes(self.base.snapshot.files, self._head.snapshot.files):
            return False
        # What decides its packages may lie outside its inputs.
        return not self.changed_dependencies.reach_the_suite

    @cached_property
    def records(self) -> list[Record]:
        """The usable records of the base's content, newest first."""
        suite, snapshot = self._suite, self.base.snapshot
        if suite.args_tier is Tier.READ_ONLY:
            return []  # They were made under other conditions than this run's.
        own = self._load(header for header in suite.records.matching if header.snapshot == snapshot.id)
        has_complete = any(record.header.complete for record in own)
        if not has_complete and (suite.settings.inputs or self.same_content):
            # Another snapshot serves as well if it differs only in paths that are nothing to this suite.
            for record in suite.records.nearest(snapshot.files):
                if record.header.snapshot != snapshot.id and not suite.changes(record.files, snapshot.files):
                    own.append(record)
        return own

    @property
    def complete(self) -> Record | None:
        """The newest complete record of the base."""
        return next((record for record in self.records if record.header.complete), None)

    @property
    def shows_every_test(self) -> bool:
        """Whether a record tells how each of the base's tests ends on this machine."""
        record = self.complete
        if record is None or record.header.has_foreign_passes:
            return False
        return all(old.outcome is not Outcome.STOPPED for old in record.results())

    @property
    def to_head(self) -> dict[str, str]:
        return {old: new for new, old in self.to_base.items()}

    def follow_renames(self, test_files: Iterable[str]) -> None:
        """Find out which of the head's test files had another path at the base."""
        base, head = self.base, self._head
        self.to_base = renames.find(
            base.snapshot.files, head.snapshot.files, list(test_files), base.read, head.read
        )

    def results(self) -> Iterable[Result]:
        """Return the complete record's results, or else all that the partial ones hold."""
        found: Iterable[Result]
        if self.complete:
            found = self.complete.results()
        else:
            own = (old for record in reversed(self.records) for old in record.results())
            found = {old.id: old for old in (*self._foreign_passes(), *own)}.values()
        to_head = self.to_head
        found = (result for result in found if result.outcome is not Outcome.STOPPED)
        return (renames.moved(result, to_head) for result in found) if to_head else found

    def recorded(self, result: Result) -> Outcome | None:
        """Return the test's outcome at the base: a pass if any record saw one, else a failure if one did."""
        seen = filter(None, (self._lookup(record, result) for record in self.records))
        outcomes = {old.outcome for old in seen if not failure_of(old).missing_file}
        if not outcomes and result.id == result.file and self._loaded(result):
            return Outcome.PASSED
        return next((outcome for outcome in (Outcome.PASSED, Outcome.FAILED) if outcome in outcomes), None)

    def flake_retries(self, result: Result) -> int:
        """Return the retries that a known flake needs on each side; 0 if it is known to be broken here."""
        history = self._suite.flakes.get(result.id)
        return history.retries if history and self.base.snapshot.id not in history.broken_on else 0

    def fails_at_base(self, result: Result) -> bool:
        return self.recorded(result) is Outcome.FAILED

    def known_verdict(self, result: Result) -> Finding | None:
        """Return the verdict on a failure that is known to be old, and so needs no confirmation."""
        if failure_of(result).missing_file:
            return None
        return self._in_a_record(result) or self._confirmed_before(result)

    def is_old_failure(self, result: Result) -> bool:
        """Return whether a recorded failure of the head's own content is known not to block."""
        if self.complete and not self.complete.header.counts.passed:
            return False  # Nothing passed, so nothing was measured.
        known = self.known_verdict(result)
        return known is not None and known.verdict not in self._session.settings.fail_on

    def failed_before_change(self, result: Result) -> bool:
        """Return whether a record made with the base's own packages and builds holds this failure."""
        return any(
            old and failed(old) and not failure_of(old).missing_file and same_signature(old, result)
            for old in (self._lookup(record, result) for record in self._from_before_change)
        )

    def remember(self, findings: Iterable[Finding], header: Header) -> None:
        """Store the failures that were confirmed as old, so that the same push again runs nothing."""
        confirmed = {
            found.result.id: {
                "verdict": found.verdict.value,
                "signature": failure_of(found.result).signature,
                "outside": found.outside,
                "base": failure_of(found.base)._replace(traceback="", spots=())._asdict(),
                "base_id": found.base.id,
            }
            for found in findings
            if found.fresh and found.verdict in OLD and found.base
        }
        if confirmed:
            self._session.store.set_note(self._note_key, self._confirmed | confirmed, header.id)

    @cached_property
    def _from_before_change(self) -> list[Record]:
        own = (header for header in self._suite.records.headers if header.snapshot == self.base.snapshot.id)
        native = (header for header in own if not self._suite.records.foreign_parts(header))
        return self._load(filter(self.changed_dependencies.predates_change, native))

    def _foreign_passes(self) -> list[Result]:
        """Return the base's passes on another platform or patch release. They show which tests it has."""
        records = self._suite.records
        if self._suite.args_tier is Tier.READ_ONLY:
            return []
        of_base = (header for header in records.usable if header.snapshot == self.base.snapshot.id)
        foreign = self._load(filter(records.foreign_parts, of_base))
        return [old for record in foreign for old in record.results() if old.outcome is Outcome.PASSED]

    def _load(self, headers: Iterable[Header]) -> list[Record]:
        """Load the first few complete records and the first few partial ones, in the order given."""
        newest = list(headers)
        complete = [header for header in newest if header.complete][:NEAREST]
        partial = [header for header in newest if not header.complete][:MOST_PARTIAL]
        chosen = (header for header in newest if header in complete or header in partial)
        return [record for record in map(self._suite.records.load, chosen) if record]

    def _lookup(self, record: Record, result: Result) -> Result | None:
        """Return what `record` holds for the same test as the head's `result`."""
        old = renames.moved(result, self.to_base)
        key = (record.header.id, old.file)
        if key not in self._by_id:
            group = record.groups.get(old.file)
            self._by_id[key] = {one.id: one for one in group.results} if group else {}
        return self._by_id[key].get(old.id)

    def _loaded(self, file: Result) -> bool:
        """Return whether a record has tests of this file. One that loads has no result of its own."""
        groups = (record.groups.get(renames.moved(file, self.to_base).file) for record in self.records)
        return any(old.is_test for group in groups if group for old in group.results)

    def _in_a_record(self, result: Result) -> Finding | None:
        """Return `unchanged` if a trusted record holds the very same failure, and none holds a pass."""
        if self.recorded(result) is not Outcome.FAILED or self.flake_retries(result):
            return None
        for record in self.records:
            old = self._lookup(record, result)
            if not old or not failed(old) or failure_of(old).missing_file or not same_failure(old, result):
                continue
            if not can_compare(result, old):
                continue
            if not (failure_of(old).seen_untraced or failure_of(result).seen_untraced):
                continue  # The tracer may have caused both.
            if not self._is_stale(old, record) and self._has_the_bases_dependencies(record):
                return Finding(Verdict.UNCHANGED, result, old)
        return None

    def _is_stale(self, old: Result, record: Record) -> bool:
        """Return whether the test ran with another variable or ignored file than there is now."""
        stale = self._suite.stale(record, self._head.in_place)
        return bool(old.trace and stale and stale & reachable(old.trace.dependencies(), record.shared))

    def _has_the_bases_dependencies(self, record: Record) -> bool:
        changed = self.changed_dependencies
        return changed.predates_change(record.header) or not changed.culprit(record.header.packages)

    @cached_property
    def _confirmed(self) -> dict[str, Any]:
        """What `remember` stored for this head and this base."""
        if self._suite.replays_nothing:
            return {}
        return self._session.store.note(self._note_key) or {}

    def _confirmed_before(self, result: Result) -> Finding | None:
        known = self._confirmed.get(result.id)
        if known is None or known["signature"] != failure_of(result).signature:
            return None
        at_base = result._replace(id=known.get("base_id", result.id), failure=Failure(**known["base"]))
        return Finding(Verdict(known["verdict"]), result, at_base, outside=known["outside"])

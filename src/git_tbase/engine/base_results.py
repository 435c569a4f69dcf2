"""What is known about the base before anything runs there."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from git_tbase.core import renames
from git_tbase.core.model import Failure, Header, Outcome, Record, Result, Tier, Verdict, digest, reachable
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, same_failure, same_signature
from git_tbase.engine import planning
from git_tbase.engine.confirm.changed_dependencies import ChangedDependencies
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target

MOST_PARTIAL = 8


class BaseResults:
    """Takes and gives results under the names that they have at the head."""

    def __init__(self, suite_runner: SuiteRunner, head: Target, base: Target) -> None:
        self.suite_runner, self.head, self.base = suite_runner, head, base
        self.changed_dependencies = ChangedDependencies(suite_runner, head, base)
        self.to_base: Mapping[str, str] = {}
        self._by_id: dict[tuple[str, str], dict[str, Result]] = {}

    @cached_property
    def same_content(self) -> bool:
        """Whether the base is the head, as far as this suite can tell."""
        return not planning.relevant_changes(
            self.suite_runner, self.base.snapshot.files, self.head.snapshot.files
        )

    @cached_property
    def records(self) -> list[Record]:
        """The base's own, newest first."""
        suite_runner, snapshot = self.suite_runner, self.base.snapshot
        if suite_runner.args_tier is Tier.READ_ONLY:
            return []  # made under other conditions than this run's
        own = self._loaded(header for header in suite_runner.matching if header.snapshot == snapshot.id)
        if not any(record.header.complete for record in own) and (
            suite_runner.suite.inputs or self.same_content
        ):
            near = (
                record
                for record in planning.nearest(suite_runner, snapshot.files)
                if record.header.snapshot != snapshot.id
            )
            own += (r for r in near if not planning.relevant_changes(suite_runner, r.files, snapshot.files))
        return own

    @property
    def complete(self) -> Record | None:
        return next((record for record in self.records if record.header.complete), None)

    def follow_moves(self, test_files: Iterable[str]) -> None:
        base, head = self.base, self.head
        self.to_base = renames.find(
            base.snapshot.files, head.snapshot.files, list(test_files), base.read, head.read
        )

    @property
    def to_head(self) -> dict[str, str]:
        return {old: new for new, old in self.to_base.items()}

    def results(self) -> Iterable[Result]:
        """The complete record's results, or else all that partial ones hold."""
        found = self.complete.results() if self.complete else None
        found = found or iter(
            {r.id: r for record in reversed(self.records) for r in record.results()}.values()
        )
        to_head = self.to_head
        return (renames.moved(result, to_head) for result in found) if to_head else found

    def recorded(self, result: Result) -> Outcome | None:
        """A pass if any record saw one: a test that has passed there is not known to be broken."""
        seen = [old for record in self.records if (old := self._lookup(record, result))]
        outcomes = {old.outcome for old in seen if not failure_of(old).missing_file}
        return next((outcome for outcome in (Outcome.PASSED, Outcome.FAILED) if outcome in outcomes), None)

    def excuse(self, result: Result) -> Finding | None:
        """The verdict on a failure that needs no confirmation."""
        if failure_of(result).missing_file:
            return None
        return self._held(result) or self._confirmed_before(result)

    def settled(self, result: Result) -> bool:
        if self.complete and not self.complete.header.counts.passed:
            return False  # nothing passed, so nothing was measured
        excuse = self.excuse(result)
        return excuse is not None and excuse.verdict not in self.suite_runner.session.settings.fail_on

    def failed_before_change(self, result: Result) -> bool:
        """Whether a record made with the base's own packages and builds holds this failure."""
        return any(
            old and failed(old) and not failure_of(old).missing_file and same_signature(old, result)
            for old in (self._lookup(record, result) for record in self._from_before_change)
        )

    def remember(self, findings: Iterable[Finding], header: Header) -> None:
        """Keeps confirmed excuses, so that the same push again runs nothing."""
        kept = {
            found.result.id: [
                found.verdict.value,
                failure_of(found.result).signature,
                failure_of(found.base).message,
                found.outside,
            ]
            for found in findings
            if found.verdict in OLD and found.base
        }
        if kept:
            self.suite_runner.session.store.set_note(self._note_key, self._confirmed | kept, header.id)

    @cached_property
    def _from_before_change(self) -> list[Record]:
        own = (header for header in self.suite_runner.headers if header.snapshot == self.base.snapshot.id)
        return self._loaded(filter(self.changed_dependencies.predates_change, own))

    def _loaded(self, headers: Iterable[Header]) -> list[Record]:
        newest = list(headers)
        complete = [header for header in newest if header.complete][: planning.NEAREST]
        partial = [header for header in newest if not header.complete][:MOST_PARTIAL]
        chosen = (header for header in newest if header in complete or header in partial)
        return [record for record in map(self.suite_runner.load, chosen) if record]

    def _lookup(self, record: Record, result: Result) -> Result | None:
        old = renames.moved(result, self.to_base)
        if (record.header.id, old.file) not in self._by_id:
            group = record.groups.get(old.file)
            self._by_id[record.header.id, old.file] = {one.id: one for one in group.results} if group else {}
        return self._by_id[record.header.id, old.file].get(old.id)

    def _held(self, result: Result) -> Finding | None:
        if self.recorded(result) is not Outcome.FAILED:
            return None
        for record in self.records:
            old = self._lookup(record, result)
            if not old or not failed(old) or failure_of(old).missing_file or not same_failure(old, result):
                continue
            stale = self.suite_runner.stale(record) if old.trace else None
            if old.trace and stale and stale & reachable(old.trace.dependencies(), record.shared):
                continue  # it failed with another variable or ignored file than there is now
            if self._trusted(record):
                return Finding(Verdict.UNCHANGED, result, old)
        return None

    def _trusted(self, record: Record) -> bool:
        return self.changed_dependencies.predates_change(
            record.header
        ) or not self.changed_dependencies.culprit(record.header.packages)

    @cached_property
    def _note_key(self) -> str:
        parts = (
            self.suite_runner.suite.name,
            self.head.snapshot.id,
            self.base.snapshot.id,
            dict(self.suite_runner.fingerprint),
        )
        return f"confirmed:{digest(repr(parts))}"

    @cached_property
    def _confirmed(self) -> dict[str, Any]:
        return (
            {}
            if self.suite_runner.replays_nothing
            else self.suite_runner.session.store.note(self._note_key) or {}
        )

    def _confirmed_before(self, result: Result) -> Finding | None:
        verdict, signature, message, outside = self._confirmed.get(result.id, (None,) * 4)
        if verdict is None or signature != failure_of(result).signature:
            return None
        return Finding(
            Verdict(verdict), result, result._replace(failure=Failure(message, "")), outside=outside
        )

"""The setting `portable`: replaying the passes of another platform or patch release, and nothing else."""

from dataclasses import replace

from git_tbase.core.model import Files, Impact, Outcome, Reason, Record
from git_tbase.core.plan import Plan
from git_tbase.engine.record_index import RecordIndex

NO_PASS = Reason("another platform's record", "runs because it has failed or been skipped, here or elsewhere")


class ForeignRecords:
    """Keeps one plan from taking anything but passes from another platform's records."""

    def __init__(self, records: RecordIndex, files: Files) -> None:
        self._records = records
        self._files = files
        self._not_passing: dict[str, Reason] | None = None

    def limit(self, record: Record, impact: Impact) -> Impact:
        """Return `impact`, with the tests added that `record` cannot speak for. Give the nearest first."""
        if not self._records.foreign_parts(record.header):
            return impact
        if self._not_passing is None:
            # What is known to go otherwise here is not covered up by a pass from there.
            own = next(self._records.nearest(self._files), None)
            self._not_passing = _not_passing(own) if own else {}
        self._not_passing |= _not_passing(record)
        return replace(impact, tests={**self._not_passing, **impact.tests})


def warning(records: RecordIndex, plan: Plan) -> str | None:
    """Return the line that says that `plan` believes another platform, if it does."""
    headers = [record.header for record in plan.usable_records()]
    if not plan.replayed or not any(map(records.has_foreign_passes, headers)):
        return None
    parts = next(filter(None, map(records.foreign_parts, headers)), ["another platform or patch release"])
    return f"passes on {', '.join(parts)} are replayed, since portable is set; to run them here, use --all"


def _not_passing(record: Record) -> dict[str, Reason]:
    return {old.id: NO_PASS for old in record.results() if old.outcome is not Outcome.PASSED}

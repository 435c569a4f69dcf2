"""Remembering the failures that were confirmed as new, so that the same content is not confirmed twice.

Such a test still runs once, since something that no trace sees may have mended it.
"""

from collections.abc import Iterable
from typing import Any

from git_tbase.core.model import Header, Outcome, Result, Verdict
from git_tbase.core.verdict import Finding, failed, failure_of
from git_tbase.engine.measure import Measurement
from git_tbase.engine.target import Target


def remember(head: Measurement, base: Target, findings: Iterable[Finding], record: Header) -> None:
    """Store the plain new failures and new flakes among `findings`, while the head's `record` is kept."""
    confirmed = {
        found.result.id: {
            "signature": failure_of(found.result).signature,
            "base": found.base and found.base.outcome.value,
            "sampled": found.sampled,
            "sometimes": found.note,
            "passes_alone": found.passes_alone,
            "fails_alone": failure_of(head.results[found.result.id]).fails_alone,
            "loaded_with": failure_of(head.results[found.result.id]).loaded_with,
        }
        for found in findings
        if found.verdict is Verdict.NEW and not failed(found.base)
        if not found.note or failure_of(found.result).sometimes
        if _can_be_remembered(head, found.result)
    }
    if confirmed:
        head.target.session.store.set_note(_key(head, base), confirmed, record.id)


def recall(head: Measurement, base: Target, failures: Iterable[Result]) -> dict[str, Finding]:
    """Return, by id, the verdicts on those `failures` that were confirmed before in the same conditions."""
    if not any(source.identical for source in head.plan.sources):
        return {}
    confirmed: dict[str, Any] = head.target.session.store.note(_key(head, base)) or {}
    findings = {}
    for result in failures:
        known, failure = confirmed.get(result.id), failure_of(result)
        if known and known["signature"] == failure.signature and _can_be_remembered(head, result):
            loaded_with, note = tuple(known.get("loaded_with", ())), known.get("sometimes", "")
            failure = failure._replace(fails_alone=known["fails_alone"], loaded_with=loaded_with)
            findings[result.id] = Finding(
                Verdict.NEW,
                result._replace(failure=failure._replace(sometimes=bool(note))),
                known["base"] and Result(result.id, result.file, Outcome(known["base"]), kind=result.kind),
                note,
                sampled=known["sampled"],
                passes_alone=known["passes_alone"],
            )
    return findings


def _can_be_remembered(head: Measurement, result: Result) -> bool:
    """Return whether the test is known to keep to itself, and failed for nothing that a checkout lacks."""
    is_own = result.id in head.ran and failed(head.results.get(result.id))
    return (
        is_own and head.suite.runner.can_guard and not (result.footprint or failure_of(result).missing_file)
    )


def _key(head: Measurement, base: Target) -> str:
    return head.suite.note_key("new", head.target.snapshot, base.snapshot)

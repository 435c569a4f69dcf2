"""The rules that turn a confirmed failure's verdict round, or add a note to it. See `docs/internals.md`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from git_tbase.core.footprints import Footprint, Use, joined, uses_a_service
from git_tbase.core.model import Result, Verdict
from git_tbase.core.old_failures import Read, earlier_round, how_worse, is_another_row
from git_tbase.core.verdict import OLD, Finding, failure_of, same_failure

_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED|is the server running|can't connect to")


@dataclass(frozen=True)
class Evidence:
    """What the runs and the records have shown, beyond a finding's own two results."""

    base: Callable[[], Sequence[Result]]
    """Gives all that is known of the base's tests, under the names that they have at the head."""
    read_head: Read
    read_base: Read
    borrowed: Mapping[str, str] = field(default_factory=dict)
    """Test -> a changed package or build that its run at the base had too, if no earlier record fails so."""
    sees_footprints: bool = True
    """The runner would have seen a test use a service."""
    is_busy: Callable[[str], bool] = lambda port: False
    """Says whether another process holds this port now."""
    is_steady: Callable[[str], bool] = lambda id: True
    """Says whether this test has failed with one message in all the runs of each content."""
    was_recorded: Callable[[Result], bool] = lambda result: False
    """Says whether a record of the base holds this test as failed."""

    def footprint_of(self, found: Finding) -> Footprint:
        """Return what the test has shared in any run. One that fails early shares less."""
        recorded = (old for old in self.base() if old.id == found.result.id)
        return joined(*(result.footprint for result in (found.result, *recorded)))


Rule = Callable[[Finding, Evidence], Finding | None]
"""Is given a failure that is still taken for old. Returns the finding to go on with, or None to keep it."""


def base_had_the_change(found: Finding, evidence: Evidence) -> Finding | None:
    """The base runs with today's packages and builds, so a change to those fails on both sides."""
    if culprit := evidence.borrowed.get(found.result.id):
        cause = "the base can only run with that change, so its failure there excuses nothing"
        return found.as_new(f"you changed {culprit}; {cause}")
    return None


def failure_is_worse(found: Finding, evidence: Evidence) -> Finding | None:
    """An old failure does not excuse an earlier one in the same test, or one more."""
    how = found.base and how_worse(found.result, found.base, evidence.read_head, evidence.read_base)
    return found.as_new(how) if how else None


def another_row_fails(found: Finding, evidence: Evidence) -> Finding | None:
    """One row of a loop or of a table does not excuse another."""
    if found.base is None:
        return None
    reads = evidence.read_head, evidence.read_base
    how = earlier_round(found.result, found.base, *reads, evidence.is_steady(found.result.id))
    if not how and is_another_row(found.result, found.base, evidence.base, *reads):
        how = "the rows of its table have moved, and no case of it failed like this at the base"
    return found.as_new(how) if how else None


def service_failed_both_sides(found: Finding, evidence: Evidence) -> Finding | None:
    """A busy port or a service that is down fails the test whatever the change does to it."""
    if found.outside and (not evidence.sees_footprints or uses_a_service(evidence.footprint_of(found))):
        return found._replace(unmeasured=True)
    return None


def port_is_busy(found: Finding, evidence: Evidence) -> Finding | None:
    """The same where no baseline tells, since a background recording leaves such a test out."""
    if found.fresh and any(map(evidence.is_busy, Use.PORT.among(found.result.footprint))):
        return found._replace(unmeasured=True)
    return None


def service_is_down(found: Finding, evidence: Evidence) -> Finding | None:
    """The same for a service that refuses the test, unless a baseline has recorded that it fails for good."""
    failure = failure_of(found.result)
    if not (found.fresh and _REFUSED.search(f"{failure.message}\n{failure.traceback}")):
        return None
    may_connect = not evidence.sees_footprints or Use.SERVICE.among(evidence.footprint_of(found))
    return (
        found._replace(unmeasured=True) if may_connect and not evidence.was_recorded(found.result) else None
    )


def message_has_changed(found: Finding, evidence: Evidence) -> Finding | None:
    if found.verdict is not Verdict.UNCHANGED or not found.base or same_failure(found.result, found.base):
        return None
    now, before = (failure_of(one).message.partition("\n")[0] for one in (found.result, found.base))
    change = f" to: {now}" if now != before else ", below the first line"
    return found._replace(note=f"its message has changed{change}")


RULES: tuple[Rule, ...] = (
    base_had_the_change,
    failure_is_worse,
    another_row_fails,
    service_failed_both_sides,
    port_is_busy,
    service_is_down,
    message_has_changed,
)


def judged(findings: Iterable[Finding], evidence: Evidence) -> list[Finding]:
    """Put each old failure through the rules in their order, until one makes it new."""

    def through_rules(found: Finding) -> Finding:
        for rule in RULES:
            if found.verdict in OLD:
                found = rule(found, evidence) or found
        return found

    return list(map(through_rules, findings))

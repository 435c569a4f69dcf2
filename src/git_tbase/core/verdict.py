"""Comparing a result at the head with the same test's result at the base."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from git_tbase.core.failure_text import normalised
from git_tbase.core.model import WITHHELD, Failure, Kind, Outcome, Result, Verdict, digest

OLD = (Verdict.UNCHANGED, Verdict.CHANGED)
"""The verdicts on a test that fails on both sides."""

_SEALED = "sha256:"


class Finding(NamedTuple):
    """The verdict on one test, with the results that it rests on."""

    verdict: Verdict
    result: Result
    """At the head; for a removed test, at the base."""
    base: Result | None = None
    note: str = ""
    """What the verdict rests on, where that is not the usual."""
    outside: bool = False
    """A record of the base holds a pass, yet it now fails there too: the cause is outside the repository."""
    sampled: bool = False
    """Not confirmed itself: others with the same cause were."""
    passes_alone: bool = False
    """It fails only among other tests."""
    fresh: bool = False
    """It took runs to decide."""
    unmeasured: bool = False
    """It fails on both sides for a cause that would hide any break."""

    def as_new(self, note: str) -> "Finding":
        """Return this failure as a new one, for the reason in `note`."""
        return self._replace(verdict=Verdict.NEW, note=note, outside=False)


def failed(result: Result | None) -> bool:
    """Return whether there is a result, and it is a failure."""
    return result is not None and result.outcome is Outcome.FAILED


def failure_of(result: Result) -> Failure:
    """Return the result's failure, or an empty one."""
    return result.failure or Failure("", "")


def same_signature(one: Result, other: Result) -> bool:
    """Return whether the same statement raised the same kind of error in both."""
    return one.failure is other.failure or _agree(failure_of(one).signature, failure_of(other).signature)


def same_message(one: Result, other: Result) -> bool:
    """Return whether both failed with the same words, apart from what differs from run to run."""
    return _agree(gist(one), gist(other))


def same_failure(one: Result, other: Result) -> bool:
    """Return whether the messages agree as well: one statement can fail for two reasons."""
    return one.failure is other.failure or (same_signature(one, other) and same_message(one, other))


def gist(result: Result) -> str:
    """Return a failure's message without what differs from run to run."""
    return failure_of(result).gist or normalised(failure_of(result).message)


def sealed(text: str) -> str:
    """Return the digest that stands for a signature or a gist in an exported record."""
    return text if text == WITHHELD or text.startswith(_SEALED) else _SEALED + digest(text)


def _agree(one: str, other: str) -> bool:
    return WITHHELD not in (one, other) and sealed(one) == sealed(other)


def result_for(test: Result, results: Mapping[str, Result]) -> Result | None:
    """Return the result that `results` has for `test`, or for a file or folder that hides it."""
    folders = (result for result in results.values() if result.kind is Kind.FOLDER)
    return results.get(test.id) or _stand_in(test, results, folders)


def judge_failure(head: Result, base: Result | None) -> Verdict:
    """Return the verdict on a confirmed failure, given what the same conditions gave at the base."""
    if base is None or not failed(base):
        return Verdict.NEW
    return Verdict.UNCHANGED if same_signature(head, base) else Verdict.CHANGED


def judge_rest(base: Iterable[Result], head: Mapping[str, Result], complete: bool) -> Iterator[Finding]:
    """Yield the verdicts that need no confirmation: resolved, silenced and removed.

    `complete` says that `head` has a result for every test, so that one which it lacks is gone.
    """
    folders = [result for result in head.values() if result.kind is Kind.FOLDER]
    loaded = {result.file for result in head.values() if result.is_test}
    for old in base:
        now = head.get(old.id) or _stand_in(old, head, folders)
        if now is None:
            if (old.kind is Kind.RUN and complete) or (not old.is_test and _loads(old, loaded)):
                if failed(old):
                    passed = Result(old.id, old.file, Outcome.PASSED, kind=old.kind)
                    yield Finding(Verdict.RESOLVED, passed, old)
            elif complete:
                yield Finding(Verdict.REMOVED, old, old)
        elif now.outcome is Outcome.SKIPPED and old.outcome is not Outcome.SKIPPED:
            yield Finding(Verdict.SILENCED, now._replace(id=old.id, file=old.file, kind=old.kind), old)
        elif now.outcome is Outcome.PASSED and failed(old):
            yield Finding(Verdict.RESOLVED, now, old)


def gone_as_resolved(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield `findings`, with each failure that was removed as one that is resolved."""
    for found in findings:
        if found.verdict is Verdict.REMOVED and failed(found.result):
            yield Finding(
                Verdict.RESOLVED, found.result._replace(outcome=Outcome.PASSED, failure=None), found.base
            )
        else:
            yield found


def _stand_in(old: Result, head: Mapping[str, Result], folders: Iterable[Result]) -> Result | None:
    """Return the result of the file or folder whose failure to load, or whose skip, hides `old`."""
    found = head.get(old.file) or next((folder for folder in folders if folder.stands_in_for(old.file)), None)
    return None if found is None or found.outcome is Outcome.PASSED else found


def _loads(old: Result, loaded: set[str]) -> bool:
    """Return whether a file that had a result of its own at the base now gives tests."""
    return old.file in loaded or (old.kind is Kind.FOLDER and any(map(old.stands_in_for, loaded)))

"""Pure: results at the base and at the head become verdicts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.model import Failure, Outcome, Result, Verdict
from git_tbase.core.plan import hides_other_files

OLD = (Verdict.UNCHANGED, Verdict.CHANGED)


class Finding(NamedTuple):
    verdict: Verdict
    result: Result
    """At the head; for a removed test, at the base."""
    base: Result | None = None
    note: str = ""
    """What the verdict rests on, where that is not the usual."""
    outside: bool = False
    """A record of the base holds a pass, yet it now fails there too."""
    sampled: bool = False
    """Not confirmed itself: others with the same cause were."""


def failed(result: Result | None) -> bool:
    return result is not None and result.outcome is Outcome.FAILED


def failure_of(result: Result) -> Failure:
    return result.failure or Failure("", "")


def same_signature(one: Result, other: Result) -> bool:
    return failure_of(one).signature == failure_of(other).signature


def same_failure(one: Result, other: Result) -> bool:
    """Stricter than the signature: one statement can fail for two reasons, and only its message tells."""
    return same_signature(one, other) and gist(one) == gist(other)


def gist(result: Result) -> str:
    """A failure's message without what differs from run to run."""
    return re.sub(
        r"0x[0-9a-fA-F]+|(?:/[^/\s'\"]+){2,}|\d{4}-\d\d-\d\d[T ][\d:.]+", "", failure_of(result).message
    )


def judge_failure(head: Result, base: Result | None) -> Verdict:
    """The verdict on a failure that stands, given what the same conditions gave at the base."""
    if base is None or not failed(base):
        return Verdict.NEW
    return Verdict.UNCHANGED if same_signature(head, base) else Verdict.CHANGED


def judge_rest(base: Iterable[Result], head: Mapping[str, Result], complete: bool) -> Iterator[Finding]:
    """The verdicts that need no confirmation: resolved, silenced and removed."""
    unloaded = [result for result in head.values() if result.id == result.file]
    folders = [(_folder(result), result) for result in unloaded if hides_other_files(result)]
    loaded = {result.file for result in head.values() if result.id != result.file}
    for old in base:
        now = head.get(old.id)
        if now is None:
            now = head.get(old.file) or next(
                (r for folder, r in folders if old.file.startswith(folder)), None
            )
            if now is not None and now.outcome is Outcome.PASSED:
                now = None
        if now is None:
            if old.id == old.file and _loads(old, loaded):
                if failed(old):
                    yield Finding(Verdict.RESOLVED, Result(old.id, old.file, Outcome.PASSED), old)
            elif complete:
                yield Finding(Verdict.REMOVED, old, old)
        elif now.outcome is Outcome.SKIPPED and old.outcome is not Outcome.SKIPPED:
            yield Finding(Verdict.SILENCED, now._replace(id=old.id, file=old.file), old)
        elif now.outcome is Outcome.PASSED and failed(old):
            yield Finding(Verdict.RESOLVED, now, old)


def _folder(result: Result) -> str:
    folder = dirname(result.file) if "." in basename(result.file)[1:] else result.file
    return "" if folder in ("", ".") else f"{folder}/"


def _loads(old: Result, loaded: set[str]) -> bool:
    return old.file in loaded or (hides_other_files(old) and any(f.startswith(_folder(old)) for f in loaded))

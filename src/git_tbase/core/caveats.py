"""Notes on the verdicts that let a push through, but may hide a new failure."""

import re
from collections.abc import Callable, Collection, Sequence

from git_tbase.core.model import Result, Verdict
from git_tbase.core.verdict import OLD, Finding, failure_of, gist, table_of


def noted(
    findings: Sequence[Finding], written: Collection[str], paths_used: Callable[[Result], Collection[str]]
) -> list[Finding]:
    """Return `findings`, with a note on each that is in doubt.

    `written` is what the suite wrote in the worktree. `paths_used` gives the files that a test asked for.
    """
    shrunk = {table_of(found.result.id) for found in findings if found.verdict is Verdict.REMOVED}

    def caveat(found: Finding) -> str:
        if found.verdict is Verdict.FLAKY:
            return _of_flake(found.result, written, paths_used(found.result))
        if found.verdict not in OLD or found.base is None:
            return ""
        if table_of(found.result.id) in shrunk:
            return "may be new: a case of its table was removed, so this id may now be another case's"
        if found.verdict is Verdict.UNCHANGED and gist(found.result) != gist(found.base):
            now, before = (failure_of(one).message.partition("\n")[0] for one in (found.result, found.base))
            return "its message has changed" + (f" to: {now}" if now != before else ", below the first line")
        return ""

    return [found._replace(note=found.note or caveat(found)) for found in findings]


def _of_flake(failure: Result, written: Collection[str], used: Collection[str]) -> str:
    """Say if a failure names, or asked for, something that the suite wrote before the retry."""
    words = set(re.findall(r"[\w.-]+", failure_of(failure).message))
    for path in sorted(written):
        if path in used or not words.isdisjoint(path.split("/")):
            return f"may not be flaky: it failed before the suite had written {path}, as in a fresh clone"
    return ""

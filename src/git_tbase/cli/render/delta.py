"""The report of `delta` and of a push, as text and as JSON."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from git_tbase.cli.render import coverage, results, untested
from git_tbase.cli.render.console import Console, error_lines
from git_tbase.cli.render.text import Line, clip, count, duration, first_few
from git_tbase.core.coverage import THRESHOLD
from git_tbase.core.model import Kind, Result, Verdict
from git_tbase.core.verdict import OLD, Finding, failed, failure_of, gist
from git_tbase.core.wording import some
from git_tbase.engine.judge import SuiteDelta
from git_tbase.operations.delta import Delta

KEYS = {
    Verdict.NEW: "new_failures",
    Verdict.UNCHANGED: "unchanged_failures",
    Verdict.CHANGED: "changed_failures",
    Verdict.RESOLVED: "resolved_failures",
    Verdict.FLAKY: "flaky",
    Verdict.SILENCED: "silenced",
    Verdict.REMOVED: "removed",
}
JSON_ON_ERROR: dict[str, Any] = {
    **results.run_json([]),
    "regressed": False,
    "stopped_early": False,
    **dict.fromkeys(("log", "branch", "default_branch", "base", "coverage")),
    **dict.fromkeys((*KEYS.values(), "missed", "unmeasured", "worktree_writes"), ()),
    **untested.as_json([]),
}

_TITLES = {
    Verdict.NEW: ("new failure", ""),
    Verdict.CHANGED: ("old failure", " now failing in another way"),
    Verdict.FLAKY: ("flaky test", ""),
    Verdict.SILENCED: ("test", " silenced"),
    Verdict.REMOVED: ("test", " removed"),
    Verdict.RESOLVED: ("failure", " resolved"),
    Verdict.UNCHANGED: ("old failure", ""),
}
_SHOWN_IN_FULL = 5
"""Failures of one verdict that get their own message; past that, those with one cause share it."""
_MOST_NAMES = 12

_Found = tuple[SuiteDelta, Finding]


def show(console: Console, delta: Delta, gate: str = "") -> None:
    """Print the verdict. `gate` is "push" or "commit" in a hook, which also says how to go on anyway."""
    if os.environ.get("GITHUB_ACTIONS"):
        from git_tbase.cli.render.github import publish

        publish(console, delta)
    if console.json and _unmeasured_files(delta):
        console.warn(f"not measured: tests in {', '.join(_unmeasured_files(delta))} ran on neither side")
    console.report(as_json(delta) if console.json else {}, _lines(delta, gate))
    for suite in delta.suites:
        if suite.error:
            console.say(
                *error_lines(results.suite_error(suite, suite.error, len(delta.suites) > 1), delta.log)
            )
    if gate and delta.status and not delta.blocking:
        console.say(
            "", (f"{gate.title()} blocked: the change could not be judged.", "bold red"), _anyway(gate)
        )


def as_json(delta: Delta) -> dict[str, Any]:
    return {
        **results.run_json(delta.suites),
        "regressed": bool(delta.blocking),
        "stopped_early": delta.stopped_early,
        "log": str(delta.log),
        "branch": delta.branch,
        "default_branch": delta.default_branch,
        "base": delta.base,
        **{
            key: [_finding_json(delta, found) for found in delta.findings(verdict)]
            for verdict, key in KEYS.items()
        },
        "missed": [_finding_json(delta, found) for found in delta.missed],
        "unmeasured": _unmeasured_files(delta),
        **untested.as_json(delta.untested),
        "coverage": coverage.as_json(delta.coverage),
        "worktree_writes": delta.writes,
    }


def _finding_json(delta: Delta, entry: _Found) -> dict[str, Any]:
    suite, found = entry
    base_message = failure_of(found.base).message if found.base and failed(found.base) else None
    extra: dict[str, Any] = {"base_message": base_message, "sampled": found.sampled}
    extra["note"] = explanation(delta, suite, found)
    history = suite.flakes.get(found.result.id)
    extra["blame"] = _blame(delta, entry) if _can_blame(found) and delta.base else None
    extra["history"] = history and results.history_json(history)
    return results.result_json(suite, found.result, found.base) | extra


def explanation(delta: Delta, suite: SuiteDelta, found: Finding) -> str:
    """The note under a finding. For a new failure: how it does at the base, and why it ran."""
    history = suite.flakes.get(found.result.id)
    if found.verdict is Verdict.FLAKY and history and not found.note:
        return f"has {results.history_text(history)} on content where it also passes"
    if found.verdict is not Verdict.NEW or found.note:
        return found.note
    if delta.base is None:
        at_base = "there is no base to compare with"
    elif found.sampled:
        at_base = "fails like others that were confirmed"
    elif found.base is None:
        at_base = f"not on {delta.base_label}"
    elif found.result.kind in (Kind.FILE, Kind.FOLDER):
        at_base = (
            f"{'loads' if found.result.id == found.result.file else 'does not happen'} on {delta.base_label}"
        )
    else:
        at_base = f"{'is skipped' if found.base.outcome == 'skipped' else 'passes'} on {delta.base_label}"
    missing_file = failure_of(found.result).missing_file
    parts = [at_base, suite.reasons.get(found.result.id)]
    if found.passes_alone:
        parts.append("fails only among other tests")
    if history:
        parts.append(f"is flaky ({results.history_text(history)}), but here it failed every retry")
    if missing_file:
        parts.append(
            f"looks for the ignored {missing_file}: git add -f it if it is source;"
            " if it is built, check that the build still makes it, or see the settings setup and copy"
        )
    return "; ".join(filter(None, parts))


def headline(delta: Delta) -> str:
    against = f"against {delta.base_label} ({delta.base[:7]})" if delta.base else "with no base"
    line = f"{delta.head_label} {against}: {results.work_done(delta.suites, delta.seconds)}"
    saved = sum(suite.seconds_saved for suite in delta.suites)
    if saved >= 1:
        line += f" (saved {duration(saved)})"
    return f"{line}; {OUTSIDE}" if any(found.outside for _, found in delta.findings(*Verdict)) else line


OUTSIDE = "something outside the repository changed"


def _anyway(gate: str) -> str:
    return f"To {gate} anyway: git {gate} --no-verify"


def _lines(delta: Delta, gate: str) -> Iterator[Line]:
    yield f"tbase: {headline(delta)}", "bold"
    detailed = delta.fail_on | {Verdict.NEW, Verdict.CHANGED, Verdict.FLAKY}
    for verdict, (noun, state) in _TITLES.items():
        found = delta.findings(verdict)
        if found and verdict in detailed:
            yield ""
            yield f"  {count(len(found), noun)}{state}", "bold red" if verdict in delta.fail_on else "yellow"
            yield from _section(delta, found)
    if delta.stopped_early:
        yield ""
        yield "  stopped at the first new failure; for the other tests: git tbase delta", "dim"
    if delta.missed:
        yield ""
        yield f"  selection would have missed {count(len(delta.missed), 'new failure')}", "bold red"
        yield from (f"    {_name(delta, entry)}" for entry in delta.missed[:_MOST_NAMES])
        yield "    list such tests under `always` or `watch`, and please report them", "dim"
    if tally := _tally(delta, detailed):
        yield ""
        yield f"  {tally}"
    yield from _old_failure_lines(delta, detailed)
    yield from _no_longer_run_lines(delta, detailed)
    yield from _unmeasured_lines(delta)
    yield from untested.lines(delta.untested)
    yield from coverage.lines(delta.coverage)
    yield from results.writes_lines(delta.writes)
    if blocking := delta.blocking:
        suite, first = blocking[0]
        reproduce = ""
        if first.passes_alone:
            reproduce = "Reproduce: git tbase delta"
        elif suite.reproduce and first.verdict is not Verdict.REMOVED:
            reproduce = f"Reproduce: {suite.reproduce(first.result)}"
        if delta.uncommitted:
            yield ""
            yield (
                f"  not in the commit: {some(list(delta.uncommitted))}; git add what the tests need",
                "yellow",
            )
        yield ""
        if gate:
            yield f"{gate.title()} blocked. {reproduce}".strip(), "bold"
            yield _anyway(gate)
        else:
            yield reproduce or "Blocked by fail-on.", "bold"
    elif not delta.error and not delta.findings(Verdict.NEW):
        yield ""
        yield "No new failures.", "green"


def _tally(delta: Delta, detailed: frozenset[Verdict]) -> str:
    """One line that counts the verdicts that are not listed in detail."""
    old = [found for _, found in delta.findings(Verdict.UNCHANGED) if Verdict.UNCHANGED not in detailed]
    outside = sum(found.outside for found in old)
    counts = {
        verdict.value: len(delta.findings(verdict))
        for verdict in (Verdict.RESOLVED, Verdict.SILENCED, Verdict.REMOVED)
        if verdict not in detailed
    }
    counts[f"already failing on {delta.base_label}"] = len(old) - outside
    counts[f"passed in the baseline, now failing on {delta.base_label} too"] = outside
    return " · ".join(f"{number:,} {words}" for words, number in counts.items() if number)


def _old_failure_lines(delta: Delta, detailed: frozenset[Verdict]) -> Iterator[Line]:
    """Name the first few old failures, under the line that counts them."""
    old = [] if Verdict.UNCHANGED in detailed else delta.findings(Verdict.UNCHANGED)
    # One with a note may hide a new failure, so it comes first.
    for entry in sorted(old, key=lambda entry: (not entry[1].note, _name(delta, entry)))[:_SHOWN_IN_FULL]:
        yield f"    {_name(delta, entry)}", "dim"
        yield from ((f"      {line}", "yellow") for line in clip(entry[1].note, 1))
    if len(old) > _SHOWN_IN_FULL:
        yield f"    and {len(old) - _SHOWN_IN_FULL:,} more", "dim"
    if old := [entry for entry in old if _can_blame(entry[1])]:
        first = min(old, key=lambda entry: _name(delta, entry))
        yield (
            f"    to find the commit that broke {'it' if len(old) == 1 else 'one'}: {_blame(delta, first)}",
            "dim",
        )


def _no_longer_run_lines(delta: Delta, detailed: frozenset[Verdict]) -> Iterator[Line]:
    """Name the first few silenced and removed tests, since the change may have broken those too."""
    for verdict in (Verdict.SILENCED, Verdict.REMOVED):
        names = [] if verdict in detailed else sorted(_name(delta, one) for one in delta.findings(verdict))
        yield from first_few(
            [(f"    {verdict}: {name}", "dim") for name in names], _SHOWN_IN_FULL, f" {verdict}"
        )


def _can_blame(found: Finding) -> bool:
    return found.verdict in OLD and found.result.id != THRESHOLD


def _blame(delta: Delta, entry: _Found) -> str:
    """The command that finds where an old failure began."""
    suite, found = entry
    words = ["--suite", suite.name] if len(delta.suites) > 1 else []
    if found.result.id.startswith("-"):
        words.append("--")
    return shlex.join(["git", "tbase", "blame", *words, found.result.id])


def _unmeasured_files(delta: Delta) -> list[str]:
    return sorted({result.file for suite in delta.suites for result in suite.unmeasured})


def _unmeasured_lines(delta: Delta) -> Iterator[Line]:
    """Name every file with tests that ran on neither side, and say what stopped them."""
    causes = {result.file: _why_not_run(result) for suite in delta.suites for result in suite.unmeasured}
    if causes:
        yield ""
        yield f"  not measured: tests in {count(len(causes), 'file')} ran on neither side", "yellow"
        yield from (f"    {file} {cause}" for file, cause in sorted(causes.items()))


def _why_not_run(result: Result) -> str:
    if not failed(result):
        only_there = "has tests that only your worktree can run (see the copy and setup settings)"
        return only_there if result.is_test else "is skipped as a whole"
    what = "fails in set-up" if result.is_test else "does not load"
    return ": ".join([what, *clip(failure_of(result).message, 1, width=100)])


def _section(delta: Delta, entries: list[_Found]) -> Iterator[Line]:
    """List the findings of one verdict. When there are many, those with one cause share a message."""
    groups = [[entry] for entry in entries] if len(entries) <= _SHOWN_IN_FULL else _by_cause(entries)
    shown = groups[:_SHOWN_IN_FULL]
    names_per_group = max(1, _MOST_NAMES // len(shown))
    for group in shown:
        suite, found = group[0]
        names = [f"    {_name(delta, entry)}" for entry in group]
        yield from first_few(names, names_per_group, " that fail alike")
        if failed(found.result):
            yield from (
                f"      {line}"
                for line in clip(failure_of(found.result).message, 3 if len(entries) < 3 else 1)
            )
        if found.verdict is Verdict.CHANGED and found.base:
            yield from (
                f"      on {delta.base_label}: {line}" for line in clip(failure_of(found.base).message, 1)
            )
        if _can_blame(found):
            yield f"      to find the commit that broke it: {_blame(delta, group[0])}", "dim"
        if note := explanation(delta, suite, found):
            yield f"      {note}", "dim"
    others = [entry for group in groups[_SHOWN_IN_FULL:] for entry in group]
    yield from (f"    {_name(delta, entry)}" for entry in others[:_MOST_NAMES])
    if len(others) > _MOST_NAMES or any(len(group) > names_per_group for group in shown):
        more = f"and {len(others) - _MOST_NAMES:,} more; " if len(others) > _MOST_NAMES else ""
        yield f"    {more}git tbase delta --json lists each one", "dim"


def _by_cause(entries: list[_Found]) -> list[list[_Found]]:
    """Group failures by signature or by message, whichever makes fewer groups."""
    groupings = []
    for cause in (lambda result: failure_of(result).signature, gist):
        groups: dict[tuple[str, str], list[_Found]] = {}
        for suite, found in entries:
            groups.setdefault((suite.name, cause(found.result)), []).append((suite, found))
        groupings.append(list(groups.values()))
    return min(groupings, key=len)


def _name(delta: Delta, entry: _Found) -> str:
    suite, found = entry
    return f"[{suite.name}] {found.result.id}" if len(delta.suites) > 1 else found.result.id

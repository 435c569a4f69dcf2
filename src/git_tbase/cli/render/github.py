"""The verdict in GitHub Actions: a step summary, and an annotation on each new failure."""

import os
import re
import sys
from collections.abc import Iterator

from git_tbase.cli.render import coverage, results, untested
from git_tbase.cli.render.console import Console
from git_tbase.cli.render.text import clip, count, safe
from git_tbase.core.model import WHOLE_RUN, Verdict
from git_tbase.core.verdict import Finding, failed, failure_of
from git_tbase.engine.judge import SuiteDelta
from git_tbase.operations.delta import Delta

# GitHub drops a whole summary that is over 1 MiB.
MOST_IN_SUMMARY = 25
# It shows only this many annotations of one kind for a step, and drops the rest in silence.
MOST_ANNOTATIONS = 10
WIDTH = 500


def publish(console: Console, delta: Delta) -> None:
    """Print the annotations, and append to the step summary."""
    # The runner reads commands from both streams, so stdout is left to the report.
    new = delta.findings(Verdict.NEW)
    for suite, found in new[:MOST_ANNOTATIONS]:
        print(annotation(suite, found), file=sys.stderr, flush=True)
    if rest := new[MOST_ANNOTATIONS:]:
        print(f"::warning::{count(len(rest), 'more new failure')} in this step's log", file=sys.stderr)
    uncovered = coverage.ranges(delta.coverage.uncovered_changes if delta.coverage else ())
    for name, first, last in uncovered[: MOST_ANNOTATIONS - bool(rest)]:
        place = f"file={_escaped(safe(name), ':,')},line={first},endLine={last}"
        print(f"::warning {place},title=Not covered::No test runs this changed code.", file=sys.stderr)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.writelines(f"{block}\n\n" for block in summary(delta))
        except OSError as error:
            console.warn(f"the step summary was not written ({error}); check GITHUB_STEP_SUMMARY")


def annotation(suite: SuiteDelta, found: Finding) -> str:
    """The `::error` workflow command that marks a failure at its line."""
    failure = failure_of(found.result)
    file = failure.file or (None if found.result.file == WHOLE_RUN else found.result.file)
    location = {"file": file, "line": failure.line, "title": found.result.id}
    properties = ",".join(
        f"{key}={_escaped(safe(str(value)), ':,')}" for key, value in location.items() if value
    )
    message = "\n".join(map(safe, _details(suite, found)))
    return f"::error {properties}::{_escaped(message)}"


def summary(delta: Delta) -> Iterator[str]:
    """Yield blocks of Markdown. Text from the project or its tests is always quoted as code."""
    new = len(delta.findings(Verdict.NEW))
    if new or delta.blocking:
        yield f"## tbase: {count(new, 'new failure') if new else 'blocked by fail-on'}"
    else:
        yield f"## tbase: {'could not measure' if delta.error else 'no new failures'}"
    against = f"against {_code(delta.base_label)} ({delta.base[:7]})" if delta.base else "with no base"
    yield f"{_code(delta.head_label)} {against}: {results.work_done(delta.suites, delta.seconds)}"
    for suite in delta.suites:
        if suite.error:
            yield _block([*clip(suite.error.message, width=WIDTH), *clip(suite.error.cure, width=WIDTH)])
    for verdict in Verdict:
        if entries := delta.findings(verdict):
            yield f"### {len(entries):,} {verdict.value}{' (blocks)' if verdict in delta.fail_on else ''}"
            yield from _section(delta, entries, detailed=verdict in {Verdict.NEW, *delta.fail_on})
    if functions := [function for function in delta.untested if function.is_certain]:
        yield f"### {untested.title(len(functions), is_certain=True)}"
        yield from (f"- {_code(f'{one.file}:{one.line} {one.name}')}" for one in functions[:MOST_IN_SUMMARY])
    if total := delta.coverage:
        yield f"### {coverage.figure(total)}"
        if uncovered := coverage.ranges(total.uncovered_changes):
            yield f"{coverage.title(total)}:"
            yield from (f"- {_code(str(lines))}" for lines in uncovered[:MOST_IN_SUMMARY])
        if len(uncovered) > MOST_IN_SUMMARY:
            yield f"and {len(uncovered) - MOST_IN_SUMMARY:,} more: `git tbase delta --json` lists each line"


def _section(delta: Delta, entries: list[tuple[SuiteDelta, Finding]], detailed: bool) -> Iterator[str]:
    for suite, found in entries[:MOST_IN_SUMMARY]:
        yield f"- {_code(suite.name) + ' ' if len(delta.suites) > 1 else ''}{_code(found.result.id)}"
        if detailed and failed(found.result):
            yield _block(_details(suite, found))
    if len(entries) > MOST_IN_SUMMARY:
        yield f"and {len(entries) - MOST_IN_SUMMARY:,} more: `git tbase delta --json` lists each one"


def _details(suite: SuiteDelta, found: Finding) -> list[str]:
    lines = [*clip(failure_of(found.result).message, 8, WIDTH), *clip(found.note, width=WIDTH)]
    return [*lines, f"Reproduce: {suite.reproduce(found.result)}"] if suite.reproduce else lines


def _escaped(text: str, also: str = "") -> str:
    """Escape `text` for a workflow command. A property's value must escape the characters in `also` too."""
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text)


def _fence(text: str, least: int) -> str:
    """A run of at least `least` backticks that is longer than any in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = safe(text[:WIDTH])
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}"


def _block(lines: list[str]) -> str:
    text = "\n".join(safe(line)[: 2 * WIDTH] for line in lines)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"

"""Adding traces to the report of a runner that traces each test file as a whole."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from git_tbase.core.model import SHARED, WHOLE_RUN, Trace, digest
from git_tbase.runners.protocol import Report
from git_tbase.scratch.context import RunContext
from git_tbase.selection.dependencies import UNSEEN
from git_tbase.selection.function_selector import PROBLEMS
from git_tbase.selection.translator import Translator


@dataclass
class Observed:
    """What a tracer saw, as dependencies without digests: `fn:PATH:NAME`, `file:PATH`, `env:NAME`."""

    by_file: dict[str, set[str]] = field(default_factory=dict)
    """By `Result.file`. A file that is left out runs after every change."""
    whole_run: set[str] = field(default_factory=set)
    """What was used outside the test files, such as settings. A change to it runs everything."""
    may_be_empty: set[str] = field(default_factory=set)
    """Files of `by_file` that the record keeps even if they give no result."""
    problem: str | None = None
    """One line on why files are left out, with the cure."""


def with_traces(report: Report, observed: Observed, context: RunContext, started: int) -> Report:
    """Give each result the trace of its file. `started` is when the run began, as a file's time in ns."""
    translator = Translator(context, started, report.writes)
    translated: dict[str, tuple[str, ...]] = {}

    def table_of(words: Iterable[str]) -> tuple[str, ...]:
        found: set[str] = set()
        for word in words:
            if word not in translated:
                translated[word] = tuple(map(sys.intern, translator.translate(word)))
            found.update(translated[word])
        return tuple(sorted(found))

    whole_run = table_of([*observed.whole_run, *translator.inputs_of(context.products.unseen)])
    name = SHARED + digest("\0".join(whole_run))
    traces = {}
    empty = [] if report.abort else sorted(observed.may_be_empty)
    for file in {*(result.file for result in report.results), *empty} - {WHOLE_RUN}:
        table = (*table_of(observed.by_file.get(file, [UNSEEN])), name)
        traces[file] = Trace(table, (1 << len(table)) - 1)
    unseen = min(traces.keys() - observed.by_file.keys(), default=None)
    problem = observed.problem or (unseen and f"{unseen} left no trace, so it runs after every change")
    return replace(
        report,
        results=[result._replace(trace=traces.get(result.file)) for result in report.results],
        listed=dict.fromkeys(empty, ()),
        collection=traces,
        shared={name: whole_run},
        discovery={PROBLEMS: (problem,) if problem else ()},
    )

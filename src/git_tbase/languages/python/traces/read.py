"""Switching the probe's tracing on, and turning what it wrote into traces."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.model import Shared, Trace
from git_tbase.languages.python.traces import TRACER
from git_tbase.languages.python.traces.faults import log_faults
from git_tbase.scratch.context import RunContext
from git_tbase.selection.dependencies import OF_LOADING
from git_tbase.selection.translator import Translator, changed_since

if TYPE_CHECKING:
    from git_tbase.languages.python.traces.migrations import Migrations

_DISCOVERY = (
    *("python", "python_files", "python_functions", "targets", "doctests"),
    *("paths", "modules", "attributes", "loaded", "started", "renamed", "rewritten", *OF_LOADING),
)
"""The probe's facts that go into `Record.discovery`."""


@dataclass(frozen=True)
class Traces:
    """All that the tracer found in one run."""

    tests: Mapping[str, Trace] = field(default_factory=dict)
    """By id. Each test also depends on the collection of its file."""
    collection: Mapping[str, Trace] = field(default_factory=dict)
    shared: Shared = field(default_factory=dict)
    discovery: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    packages: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    migrations: Mapping[str, "Migrations"] = field(default_factory=dict)
    """By the id of the copy that was made after them."""
    problem: str | None = None
    """Why this project cannot be traced."""


def prepare_tracing(context: RunContext, folder: Path, load: Iterable[str]) -> dict[str, str]:
    """Return the variables that make the probe trace into `folder`, and import the modules in `load`."""
    cache = context.cache / "instrumented"
    cache.mkdir(exist_ok=True)
    (folder / "started").touch()
    settings = {"folder": str(folder), "root": os.path.realpath(context.root), "cache": str(cache)}
    return {"TBASE_TRACE": json.dumps({**settings, "load": list(load)})}


def read_traces(context: RunContext, folder: Path) -> Traces:
    """Read what the probe wrote into `folder`."""
    from git_tbase.languages.python.traces.migrations import migrations_in
    from git_tbase.languages.python.traces.stream import Streams, TraceBuilder

    if (problem := folder / "problem").exists():
        cure = "use CPython, with no other tracer than coverage and a debugger"
        return Traces(
            problem=f"every change runs all tests, which cannot be traced: {problem.read_text()}; {cure}"
        )
    streams = Streams(folder)
    facts = streams.facts
    log_faults(facts["faults"], folder, context.log)
    started = (folder / "started").stat().st_ctime_ns
    translator = Translator(context, started, _writes(context, started, facts))
    builder = TraceBuilder(streams.scopes, translator.translate)
    tests: dict[str, Trace] = {}
    collection = {}
    for file, table in streams.tables.items():
        traces, collected = builder.traces(table)
        if collected is not None:
            tests |= traces
            collection[file] = collected
    return Traces(
        tests,
        collection,
        builder.shared,
        {name: tuple(sorted(facts[name])) for name in _DISCOVERY} | TRACER,
        frozenset(facts["packages"] - sys.stdlib_module_names - {"tbase_probe", "__main__"}),
        translator.writes,
        migrations=dict(migrations_in(builder)),
    )


def _writes(context: RunContext, started: int, facts: Mapping[str, set[str]]) -> frozenset[str]:
    """Return the paths that the tests wrote, also through a database or by removing a folder."""
    removed = tuple(f"{folder}/" for folder in facts["removed"])
    return frozenset(
        facts["writes"]
        | {path for path in facts["databases"] if changed_since(context.root / path, started)}
        | {path for path in (context.files if removed else ()) if path.startswith(removed)}
    )

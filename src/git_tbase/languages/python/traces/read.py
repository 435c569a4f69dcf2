"""Switching the probe's tracing on, and turning what it wrote into traces."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import dirname

from git_tbase.core.model import Shared, Trace
from git_tbase.core.paths import folders_of
from git_tbase.languages.python.traces import external_state
from git_tbase.languages.python.traces.faults import log_faults
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection.dependencies import DependencyKind, split

_DISCOVERY = ("python", "python_files", "python_functions", "targets", "doctests", "paths", "modules")
"""The probe's facts that go into `Record.discovery`."""
_LIBRARY_VARIABLE = "library-env"
"""The probe's word for a variable that a library read, and not the project's own code."""
_PATH_KINDS = (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.FOLDER)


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
    problem: str | None = None
    """Why this project cannot be traced."""


def prepare_tracing(context: RunContext, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return the pytest arguments and the variables that make the probe trace into `folder`."""
    cache = context.cache / "instrumented"
    cache.mkdir(exist_ok=True)
    (folder / "started").touch()
    settings = {"folder": str(folder), "root": os.path.realpath(context.root), "cache": str(cache)}
    return ["-p", "tbase_probe.pytest.tracing"], {"TBASE_TRACE": json.dumps(settings)}


def read_traces(context: RunContext, folder: Path) -> Traces:
    """Read what the probe wrote into `folder`."""
    from git_tbase.languages.python.traces.stream import Streams, TraceBuilder

    if (problem := folder / "problem").exists():
        cure = "use CPython, with no other tracer than coverage and a debugger"
        return Traces(
            problem=f"every change runs all tests, which cannot be traced: {problem.read_text()}; {cure}"
        )
    streams = Streams(folder)
    facts = streams.facts
    log_faults(facts["faults"], folder, context.log)
    translator = _Translator(context, (folder / "started").stat().st_ctime_ns, facts)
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
        {name: tuple(sorted(facts[name])) for name in _DISCOVERY},
        frozenset(facts["packages"] - sys.stdlib_module_names - {"tbase_probe", "__main__"}),
        translator.writes,
    )


class _Translator:
    """Adds what the probe does not know: which paths the snapshot holds, and the digests of the others."""

    def __init__(self, context: RunContext, started: int, facts: Mapping[str, set[str]]) -> None:
        self.context, self.started = context, started
        # As `stale` will be given it, without what differs from one checkout to the next.
        self.env = environment(os.environ)
        self.folders = folders_of(context.files)
        removed = tuple(f"{folder}/" for folder in facts["removed"])
        self.writes = frozenset(
            facts["writes"]
            | {path for path in facts["databases"] if self._touched(path)}
            | {path for path in (context.files if removed else ()) if path.startswith(removed)}
        )
        self.written_in = {dirname(path) for path in self.writes}

    def _touched(self, path: str) -> bool:
        try:
            return (self.context.root / path).stat().st_mtime_ns > self.started
        except OSError:
            return False

    def translate(self, word: str) -> Iterator[str]:
        """Yield the dependencies that one of the probe's words stands for."""
        kind, what = split(word)
        if kind == _LIBRARY_VARIABLE and external_state.is_ambient(what):
            return
        if kind in (DependencyKind.VARIABLE, _LIBRARY_VARIABLE):
            yield DependencyKind.VARIABLE.of(external_state.of_variable(what, self.env), what)
        elif kind == DependencyKind.ENVIRONMENT:
            yield self._whole_environment()
        elif kind == DependencyKind.OPAQUE:
            yield word
            yield self._whole_environment()
        elif kind in (*_PATH_KINDS, DependencyKind.MODULE):
            yield from self._translate_path(word)
        else:
            yield word

    def _whole_environment(self) -> str:
        return DependencyKind.ENVIRONMENT.of(external_state.of_environment(self.env), "")

    def _translate_path(self, word: str) -> Iterator[str]:
        """Yield the use of a path and, if the snapshot does not hold it, a digest of what was there."""
        kind, path = split(word)
        template = self._named_by_variable(path) if kind in _PATH_KINDS else None
        if template:
            yield DependencyKind.IGNORED.of(external_state.ABSENT, template)
            return
        if path.partition("/")[0] == ".git":
            if kind not in (DependencyKind.FILE, DependencyKind.FOLDER):
                yield word
            elif path != ".git":  # Most that touch `.git` itself only look for the top of the repository.
                yield DependencyKind.OPAQUE.of("git")
            return
        yield word
        if kind == DependencyKind.FOLDER:
            # The top folder holds environments and caches, which differ in every checkout.
            if path and path not in self.written_in:
                yield DependencyKind.LISTING.of(external_state.of_listing(self.context.root / path), path)
        elif self._is_outside(path):
            # If it changed as the tests ran, there is no telling which content they saw.
            found = "changing" if self._touched(path) else external_state.of_file(self.context.root / path)
            yield DependencyKind.IGNORED.of(found, path)

    def _named_by_variable(self, path: str) -> str | None:
        """Return a path that exists nowhere with a variable's name in place of its value, if it has one."""
        if not self._is_outside(path) or os.path.lexists(self.context.worktree / path):
            return None
        template = external_state.masked(path, self.env)
        return template if template != path and not os.path.lexists(self.context.root / path) else None

    def _is_outside(self, path: str) -> bool:
        known = (self.context.files, self.folders, self.writes, self.written_in)
        return not any(path in paths for paths in known)

"""Switching the probe's tracing on, and turning what it wrote into traces."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import dirname

from git_tbase.core.model import Shared, Trace
from git_tbase.languages.python.traces import external_state
from git_tbase.languages.python.traces.faults import log_faults
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection.dependencies import DependencyKind, split

_DISCOVERY = (
    *("python", "python_files", "python_functions"),
    *("targets", "doctests", "paths", "modules"),
)
_OUTSIDE = tuple(
    kind.of("")
    for kind in (
        DependencyKind.VARIABLE,
        DependencyKind.ENVIRONMENT,
        DependencyKind.IGNORED,
        DependencyKind.LISTING,
    )
)


@dataclass(frozen=True)
class Traces:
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
    """The pytest arguments and the variables that switch tracing on. The probe writes into `folder`."""
    cache = context.cache / "instrumented"
    cache.mkdir(exist_ok=True)
    (folder / "started").touch()
    settings = {"folder": str(folder), "root": os.path.realpath(context.root), "cache": str(cache)}
    return ["-p", "tbase_probe.pytest.tracing"], {"TBASE_TRACE": json.dumps(settings)}


def read_traces(context: RunContext, folder: Path) -> Traces:
    from git_tbase.languages.python.traces.stream import Naming, Streams

    if (problem := folder / "problem").exists():
        cure = "use CPython, with no other tracer than coverage and a debugger"
        return Traces(
            problem=f"every change runs all tests, which cannot be traced: {problem.read_text()}; {cure}"
        )
    streams = Streams(folder)
    facts = streams.facts
    log_faults(facts["faults"], folder, context.log)
    run = _Run(context, (folder / "started").stat().st_ctime_ns, facts)
    naming = Naming(streams.scopes, run.translate)
    tests: dict[str, Trace] = {}
    collection = {}
    for file, table in streams.tables.items():
        traces, collected = naming.traces(table)
        if collected is not None:
            tests |= traces
            collection[file] = collected
    return Traces(
        tests,
        collection,
        naming.shared,
        {name: tuple(sorted(facts[name])) for name in _DISCOVERY},
        frozenset(facts["packages"] - sys.stdlib_module_names - {"tbase_probe", "__main__"}),
        run.writes,
    )


class _Run:
    """Adds what the probe does not know: which paths the snapshot holds, and the digests of the others."""

    def __init__(self, context: RunContext, started: int, facts: Mapping[str, set[str]]) -> None:
        self.context, self.started = context, started
        # As `stale` will be given it, without what differs from one site to the next.
        self.env = environment(os.environ)
        self.folders = {""}
        for path in context.files:
            while (path := dirname(path)) not in self.folders:
                self.folders.add(path)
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
        kind, what = split(word)
        if kind == "library-env":
            kind = "" if external_state.is_ambient(what) else DependencyKind.VARIABLE
        if kind in (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.FOLDER) and (
            template := self._named_by_variable(what)
        ):
            yield DependencyKind.IGNORED.of(external_state.ABSENT, template)
            return
        if kind == DependencyKind.VARIABLE:
            yield DependencyKind.VARIABLE.of(external_state.of_variable(what, self.env), what)
        elif kind == DependencyKind.ENVIRONMENT:
            yield DependencyKind.ENVIRONMENT.of(external_state.of_environment(self.env), "")
        elif what.partition("/")[0] == ".git" and kind in (DependencyKind.FILE, DependencyKind.FOLDER):
            # Most only look for the top of the repository.
            yield from [DependencyKind.OPAQUE.of("git")] * (what != ".git")
        elif kind:
            yield word
        if kind == DependencyKind.OPAQUE:
            yield from self.translate(DependencyKind.ENVIRONMENT.of(""))
        if what.partition("/")[0] == ".git":
            return
        if kind in (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.MODULE) and self._is_outside(
            what
        ):
            # If it changed as the tests ran, there is no telling which content they saw.
            found = "changing" if self._touched(what) else external_state.of_file(self.context.root / what)
            yield DependencyKind.IGNORED.of(found, what)
        # The top folder holds environments and caches, which differ in every checkout.
        elif kind == DependencyKind.FOLDER and what and what not in self.written_in:
            yield DependencyKind.LISTING.of(external_state.of_listing(self.context.root / what), what)

    def _named_by_variable(self, path: str) -> str | None:
        """How to spell a path that exists nowhere, if a variable's value is part of it."""
        if not self._is_outside(path) or os.path.lexists(self.context.worktree / path):
            return None
        template = external_state.masked(path, self.env)
        return template if template != path and not os.path.lexists(self.context.root / path) else None

    def _is_outside(self, path: str) -> bool:
        known = (self.context.files, self.folders, self.writes, self.written_in)
        return not any(path in paths for paths in known)


def stale(dependencies: Iterable[str], worktree: Path, env: Mapping[str, str]) -> frozenset[str]:
    """The needs outside the snapshot whose digest is no longer true."""

    def holds(dependency: str) -> bool:
        kind, recorded, what = dependency.split(":", 2)
        if kind == DependencyKind.VARIABLE:
            return recorded == external_state.of_variable(what, env)
        if kind == DependencyKind.ENVIRONMENT:
            return recorded == external_state.of_environment(env)
        path = worktree / external_state.unmasked(what, env)
        return recorded == (
            external_state.of_file if kind == DependencyKind.IGNORED else external_state.of_listing
        )(path)

    return frozenset(
        dependency for dependency in dependencies if dependency.startswith(_OUTSIDE) and not holds(dependency)
    )


def sought(dependencies: Iterable[str], context: RunContext) -> list[str]:
    """What tests looked for in vain at this scratch site, though the worktree has it as an ignored file."""
    left = context.left_behind
    folders = tuple(path for path in left if path.endswith("/"))
    found = set()
    for kind, what in map(split, dependencies):
        if kind in (DependencyKind.FILE, DependencyKind.EXISTS) and (
            what in left or f"{what}/".startswith(folders)
        ):
            found.add(what)
        elif kind == DependencyKind.FOLDER and what:
            found.update(
                path for path in left if dirname(path.rstrip("/")) == what and "__pycache__" not in path
            )
            found.update([what] * f"{what}/".startswith(folders))
        elif kind == DependencyKind.IMPORT:
            module = "/" + what.replace(".", "/")
            found.update(path for path in left if f"/{_without_suffix(path)}".endswith(module))
    return sorted(
        path
        for path in found
        if os.path.exists(context.worktree / path) and not os.path.exists(context.root / path)
    )


def _without_suffix(path: str) -> str:
    folder, slash, name = path.rstrip("/").rpartition("/")
    is_module = path.endswith(("/", ".py", ".so"))
    return folder + slash + (name.partition(".")[0] if is_module else name + ".")

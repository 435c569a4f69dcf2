"""What a record knows of its suite, arranged for looking things up."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename
from typing import NamedTuple

from git_tbase.core.model import Record, Shared, reachable
from git_tbase.selection.dependencies import IMPORT_ORIGIN, DependencyKind

Function = tuple[str, str]
"""A file and a qualified name."""


class RecordedImport(NamedTuple):
    """What ran while one module was imported, or a cycle of them."""

    name: str
    """The shared dependency that stands for it."""
    modules: frozenset[str]
    functions: frozenset[Function]


class RecordView:
    """Answers the analyser's questions about a record."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._loaded: dict[str, set[str]] = {}

    @cached_property
    def dependencies(self) -> set[str]:
        return self.record.dependencies()

    @cached_property
    def size(self) -> int:
        """How many results it has."""
        return sum(len(group.results) for group in self.record.groups.values())

    def all(self, kind: DependencyKind) -> Iterator[str]:
        """Yield what follows the kind, in each dependency of that kind."""
        return kind.among(self.dependencies)

    def fact(self, name: str) -> tuple[str, ...]:
        return self.record.discovery.get(name, ())

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The dotted names that the project imported from libraries, and that are no modules."""
        return frozenset(self.fact("attributes"))

    @cached_property
    def modules(self) -> set[str]:
        """The source files that were loaded."""
        return set(self.all(DependencyKind.MODULE))

    @cached_property
    def shared(self) -> Shared:
        """The shared work, in which each trace of one module's import leads to the others.

        After a change to a module only some of its importers run, so only they have its new trace.
        """
        shared, versions = dict(self.record.shared), defaultdict(list)
        for name, members in shared.items():
            for origin in DependencyKind.ORIGIN.among(members):
                if origin.startswith(IMPORT_ORIGIN):
                    versions[origin].append(name)
        for names in versions.values():
            for name, other in zip(names, [*names[1:], names[0]], strict=True) if len(names) > 1 else ():
                shared[name] += (other,)
        return shared

    def is_collected(self, path: str) -> bool:
        """Return whether collection imports `path`. In a full run, every test then comes after it."""
        return DependencyKind.MODULE.of(path) in self._collection

    @cached_property
    def _collection(self) -> set[str]:
        traces = filter(None, (group.collection for group in self.record.groups.values()))
        return reachable((entry for trace in traces for entry in trace.dependencies()), self.record.shared)

    def is_loaded_before(self, path: str, importer: str) -> bool:
        """Return whether start-up or collection imports `path`, and `importer` only comes after that."""
        stages = (self._start_up, self._collection)
        module, importing = DependencyKind.MODULE.of(path), DependencyKind.MODULE.of(importer)
        return any(module in stage and importing not in stage for stage in stages)

    @cached_property
    def _start_up(self) -> set[str]:
        traces = (group.collection for group in self.record.groups.values())
        entries = [set(trace.dependencies()) for trace in traces if trace]
        return reachable(set.intersection(*entries), self.record.shared) if len(entries) > 1 else set()

    @cached_property
    def methods(self) -> dict[str, list[Function]]:
        """The functions that ran and lie inside a class or function, by their own name."""
        found: dict[str, list[Function]] = {}
        for path, qualname in sorted(_functions(self.dependencies)):
            owner, _, name = qualname.rpartition(".")
            if owner:
                found.setdefault(name, []).append((path, qualname))
        return found

    @cached_property
    def loading(self) -> Shared:
        """The shared work that is no cache and no fixture: imports, collection and start-up."""
        return {
            name: members
            for name, members in self.record.shared.items()
            if all(origin.startswith(IMPORT_ORIGIN) for origin in DependencyKind.ORIGIN.among(members))
        }

    @cached_property
    def imports_that_ran(self) -> dict[Function, list[RecordedImport]]:
        """For each function that ran on import, those imports."""
        found: dict[Function, list[RecordedImport]] = {}
        for name, members in self.loading.items():
            origins = DependencyKind.ORIGIN.among(members)
            modules = frozenset(origin.removeprefix(IMPORT_ORIGIN) for origin in origins)
            recorded = RecordedImport(name, modules, frozenset(_functions(members)))
            for function in recorded.functions if modules else ():
                found.setdefault(function, []).append(recorded)
        return found

    @cached_property
    def version(self) -> tuple[int, int] | None:
        """The version of Python that ran the tests."""
        versions = (version.partition(".") for version in self.fact("python"))
        return min(((int(major), int(minor)) for major, _, minor in versions), default=None)

    def already_loads(self, importer: str, path: str) -> bool:
        """Return whether `path` was imported wherever `importer` was."""
        if importer not in self._loaded:
            group, own = self.record.groups.get(importer), DependencyKind.MODULE.of(importer)
            if group and group.collection:
                starts = [set(group.collection.dependencies())]
            else:
                starts = [{name} for name, dependencies in self.record.shared.items() if own in dependencies]
            closures = [reachable(start, self.record.shared) for start in starts]
            self._loaded[importer] = set.intersection(*closures) if closures else set()
        return DependencyKind.MODULE.of(path) in self._loaded[importer]

    def loaded_only_by(self, test_file: str, remaining: Container[str]) -> set[str]:
        """Return the `remaining` modules that collecting `test_file` imported, and no remaining test file."""

        def imported_by(files: Iterable[str]) -> set[str]:
            traces = filter(None, (self.record.groups[file].collection for file in files))
            starts = (entry for trace in traces for entry in trace.dependencies())
            return set(DependencyKind.MODULE.among(reachable(starts, self.loading)))

        others = (file for file in self.record.groups if file in remaining and self.is_test_file(file))
        return {path for path in imported_by([test_file]) - imported_by(others) if path in remaining}

    def is_test_file(self, path: str) -> bool:
        return path.endswith(".py") and self._matches(path, "python_files")

    def is_read_by_pytest(self, path: str) -> bool:
        """Return whether pytest searches this file for fixtures and marks."""
        return basename(path) == "conftest.py" or self.is_test_file(path)

    def may_hold_tests(self, path: str) -> bool:
        named = path in self.record.groups or path in self.fact("targets")
        return named or self.is_test_file(path) or self._matches(path, "doctests")

    def is_test(self, path: str, name: str) -> bool:
        """Return whether a function called `name` in this file is a test."""
        patterns = ("test", *self.fact("python_functions"))
        is_named = any(name.startswith(pattern) or fnmatchcase(name, pattern) for pattern in patterns)
        return is_named and self.is_test_file(path)

    def _matches(self, path: str, fact: str) -> bool:
        return any(
            fnmatchcase(f"/{path}", f"*/{pattern}")
            if "/" in pattern
            else fnmatchcase(basename(path), pattern)
            for pattern in self.fact(fact)
        )


def _functions(dependencies: Iterable[str]) -> Iterator[Function]:
    for what in DependencyKind.FUNCTION.among(dependencies):
        path, _, qualname = what.rpartition(":")
        yield path, qualname

"""What a record knows of its suite, arranged for looking things up."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename

from git_tbase.core.model import Record, reachable
from git_tbase.selection.dependencies import DependencyKind


class RecordView:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._loaded: dict[str, set[str]] = {}

    @cached_property
    def dependencies(self) -> set[str]:
        return self.record.dependencies()

    def all(self, kind: DependencyKind) -> Iterator[str]:
        """What follows the kind, in each need of that kind."""
        prefix = kind.of("")
        return (
            dependency[len(prefix) :] for dependency in self.dependencies if dependency.startswith(prefix)
        )

    def fact(self, name: str) -> tuple[str, ...]:
        return self.record.discovery.get(name, ())

    @cached_property
    def modules(self) -> set[str]:
        return set(self.all(DependencyKind.MODULE))

    @cached_property
    def collected(self) -> set[str]:
        """The needs of collection, which every test comes after in a full run."""
        traces = filter(None, (group.collection for group in self.record.groups.values()))
        return reachable(
            (dependency for trace in traces for dependency in trace.dependencies()), self.record.shared
        )

    @cached_property
    def methods(self) -> dict[str, list[str]]:
        """The needs for functions inside a class or function, by their own name."""
        found: dict[str, list[str]] = {}
        for what in self.all(DependencyKind.FUNCTION):
            owner, _, name = what.rpartition(":")[2].rpartition(".")
            if owner:
                found.setdefault(name, []).append(DependencyKind.FUNCTION.of(what))
        return found

    @cached_property
    def version(self) -> tuple[int, int] | None:
        versions = (version.partition(".") for version in self.fact("python"))
        return min(((int(major), int(minor)) for major, _, minor in versions), default=None)

    def already_loads(self, importer: str, path: str) -> bool:
        """Whether `path` was imported wherever `importer` was."""
        if importer not in self._loaded:
            group, own = self.record.groups.get(importer), DependencyKind.MODULE.of(importer)
            if group and group.collection:
                starts = [set(group.collection.dependencies())]
            else:
                starts = [{name} for name, dependencies in self.record.shared.items() if own in dependencies]
            closures = [reachable(start, self.record.shared) for start in starts]
            self._loaded[importer] = set.intersection(*closures) if closures else set()
        return DependencyKind.MODULE.of(path) in self._loaded[importer]

    def is_test_file(self, path: str) -> bool:
        return path.endswith(".py") and self._matches(path, "python_files")

    def may_hold_tests(self, path: str) -> bool:
        named = path in self.record.groups or path in self.fact("targets")
        return named or self.is_test_file(path) or self._matches(path, "doctests")

    def is_test_name(self, name: str) -> bool:
        patterns = ("test", *self.fact("python_functions"))
        return any(name.startswith(pattern) or fnmatchcase(name, pattern) for pattern in patterns)

    def _matches(self, path: str, fact: str) -> bool:
        return any(
            fnmatchcase(f"/{path}", f"*/{pattern}")
            if "/" in pattern
            else fnmatchcase(basename(path), pattern)
            for pattern in self.fact(fact)
        )

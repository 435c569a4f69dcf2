"""Assigning each dependency to a test, or to work that is done once for many tests."""

from __future__ import annotations

from _thread import RLock
from collections.abc import Iterable
from operator import attrgetter

from .faults import describe_fault
from .functions import Function, Functions
from .memory import VARIABLES, Memory
from .project_paths import ProjectPaths
from .stream import Stream
from .threads import Threads

_need_of, _file_of = attrgetter("need"), attrgetter("file")
MOST_FAULTS = 20


def module_label(file: str) -> str:
    """The label of the scope in which `file` was imported.

    A label starts with @. As a dependency, it stands for all the dependencies of that scope.
    """
    return f"@module:{file}"


class Scope:
    """A stretch of the run: a test, an import, the set-up of a shared fixture, a file's collection."""

    def __init__(self, label: str = "", own: Iterable[str] = ()) -> None:
        self.label = label
        self.needs: set[str] = set()
        self.own = set(own)
        """Dependencies of this scope alone: the readers of a cache that it fills do not inherit them."""
        self.functions: set[Function] = set()
        self.watches: set[str] = set()
        """Files and fixtures whose long-lived objects were within reach."""
        self.written: set[str] = set()
        self.made: set[str] = set()
        """Files that it wrote outside the project."""
        self.variables = VARIABLES.copy()
        """The environment variables when it began."""


class Recorder:
    """Keeps the stack of open scopes. In a test's child process it is `flat`: one scope takes everything."""

    def __init__(self, project_paths: ProjectPaths, functions: Functions, stream: Stream) -> None:
        self.project_paths, self.functions, self.stream = project_paths, functions, stream
        self.memory = Memory(project_paths, functions, self.store, self.note_fault)
        self.threads = Threads(functions, self.store)
        self.scopes = [Scope(f"@session:{stream.pid}")]
        self.flat = False
        self.facts: set[tuple[str, str]] = set()
        self.lock = RLock()
        self.count = 0
        self.faults = 0

    def need(self, need: str) -> None:
        """Add a dependency to the innermost open scope."""
        scope = self.scopes[-1]
        if self.flat and need not in scope.needs:
            self.stream.write("scope", scope.label, [need])
        scope.needs.add(need)

    def fact(self, name: str, value: str) -> None:
        """Record something that is true of the whole run, such as a package that it imported."""
        if (name, value) not in self.facts:
            self.facts.add((name, value))
            self.stream.write("fact", name, [value])

    def note_fault(self, error: Exception) -> None:
        """Send a fault in the tracer to tbase's log. The first few of a process are enough."""
        if self.faults >= MOST_FAULTS:
            return
        self.faults += 1
        try:
            text = describe_fault(error)
        except Exception:  # Its `__str__` failed, or the stack is still full.
            text = type(error).__name__
        self.fact("faults", text)

    def label(self) -> str:
        self.count += 1
        return f"@{self.stream.pid}.{self.count}"

    def store(self, needs: Iterable[str]) -> str:
        """Write a set of dependencies under a new label, and return the label."""
        label = self.label()
        self.stream.write("scope", label, needs)
        return label

    def open(self, scope: Scope) -> Scope:
        if not self.flat:
            with self.lock:
                self.settle(self.scopes[-1])
                self.scopes.append(scope)
        return scope

    def close(self, scope: Scope) -> None:
        """End `scope`, note what it leaves for later tests, and write it out if it has a label."""
        if self.flat:
            return
        with self.lock:
            self.settle(scope)
            self.memory.keep_leavings(scope)
            self.threads.adopt(scope.needs)
            # Imports in other threads need not end in the order in which they began.
            self.scopes.remove(scope)
            if scope.label:
                self.publish(scope)

    def publish(self, scope: Scope) -> None:
        self.stream.write("scope", scope.label, self.needs_of(scope))

    def needs_of(self, scope: Scope) -> set[str]:
        return {*scope.needs, *scope.own, *map(module_label, set(map(_file_of, scope.functions)))}

    def settle(self, scope: Scope) -> None:
        """Add the functions called since the last checkpoint to `scope`, and the caches that it used."""
        ran = self.functions.take()
        scope.functions |= ran
        scope.needs.update(map(_need_of, ran))
        scope.watches.update(map(_file_of, ran))
        self.memory.exchange(scope)

    def flatten(self, label: str) -> None:
        """Write each dependency at once from now on, since a child process can end without warning."""
        self.lock = RLock()
        self.scopes = [Scope(label)]
        self.flat = True
        self.stream.write("scope", label, ())
        self.functions.report_to(self._ran)
        self.functions.rearm()

    def _ran(self, function: Function) -> None:
        if function.need not in self.scopes[0].needs:
            self.need(function.need)
            self.need(module_label(function.file))

    def unflatten(self) -> None:
        """Undo `flatten` in a child that turns out to run tests itself: a worker of pytest-xdist."""
        self.flat = False
        self.scopes[0].label = f"@session:{self.stream.pid}"
        self.functions.report_to(self.functions.hits.add)

"""Assigning each dependency to a test, or to work that is done once for many tests."""

from __future__ import annotations

from _thread import RLock, get_ident
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple, Protocol

from ..unpatched_os import os
from .faults import describe_fault
from .functions import Function, Functions, identity
from .project_paths import ProjectPaths
from .stream import Stream

VARIABLES: dict[bytes, bytes] = vars(os.environ)["_data"]
_dependency_of, _file_of = attrgetter("dependency"), attrgetter("file")
MOST_FAULTS = 20
FAULT = "opaque:"
"""The dependency of a scope in which the tracer failed."""


def module_label(file: str) -> str:
    """The label of the scope in which `file` was imported.

    A label starts with @. As a dependency, it stands for all the dependencies of that scope.
    """
    return f"@module:{file}"


class Work:
    """What was used during some stretch of the run."""

    def __init__(self) -> None:
        self.dependencies: set[str] = set()
        self.functions: set[Function] = set()
        self.files: set[str] = set()
        """The project's modules that it imported."""
        self.roots: dict[int, tuple[str, Callable[[], object]]] = {}
        """Long-lived objects that it got without naming them: each with a name, and a way to get it again."""

    def all_dependencies(self) -> set[str]:
        functions = self.functions.copy()
        modules = map(module_label, set(map(_file_of, functions)))
        return {*self.dependencies, *modules, *filter(None, map(_dependency_of, functions))}


class Scope(Work):
    """A test, an import, the set-up of a shared fixture, or a file's collection."""

    def __init__(self, name: str, label: str = "", dependencies: Iterable[str] = ()) -> None:
        super().__init__()
        self.name, self.label = name, label
        self.is_test = not label
        self.dependencies.update(dependencies)
        self.own = [one for one in self.dependencies if one.startswith("fn:")]
        """A test's own function, which counts for it whether or not it runs."""
        self.calls: list[Call] = []
        """The calls that are being followed."""
        self.counts: dict[object, int] = {}
        self.written: set[str] = set()
        self.made: set[str] = set()
        """Files that it wrote outside the project."""
        self.so_far: Provenance | None = None
        self.variables = VARIABLES.copy()
        """The environment variables when it began."""
        self.is_faulty = self.is_closed = False
        self.is_settled = False
        """Whether none of the project's code has run in it since its caches were last looked at."""

    def count(self, key: object) -> int:
        """Count one more call of `key`, and return how many that makes."""
        count = self.counts[key] = self.counts.get(key, 0) + 1
        return count


class Call(Work):
    """A call that may fill a cache. What it uses counts for its scope as well."""

    def __init__(self, key: object, scope: Scope, shows_users: bool) -> None:
        super().__init__()
        self.key, self.scope, self.thread = key, scope, get_ident()
        self.shows_users = shows_users
        """Whether an adapter will show which tests use the files that a library reads in it."""
        self.on_end: list[Callable[[Call, object], None]] = []
        """Each is called with this call and its result."""
        self.objects: list[int] = []
        """The addresses of the project's objects that were made or changed in it."""
        self.helpers: Callable[[], Iterable[str]] = tuple
        """Gives the dependencies on other threads that have run since it began."""
        self.address = 0
        """That of its frame."""
        self.frame: FrameType | None = None
        """Only while it returns. A call that outlasts its scope ends without one."""


class Provenance(NamedTuple):
    """All the work that went into one lasting value."""

    label: str
    dependencies: set[str]
    """What the label holds. The next store to the same place goes on with the same set."""
    size: int


class StateWatcher(Protocol):
    """What the recorder and the other observers ask of `caches/watcher.py`, which describes each method."""

    def start_module(self, file: str, module: ModuleType) -> None: ...
    def end_module(self, file: str, module: ModuleType, code: CodeType | None) -> None: ...
    def remember(self, value: object, name: str) -> None: ...
    def reach(self, value: object, name: str) -> None: ...
    def on_call(self, function: Function, frame: FrameType) -> bool: ...
    def poll(self) -> None: ...
    def settle(self, scope: Scope, is_over: bool) -> None: ...
    def work_of(self, call: Call, stored_by: str = "") -> set[str]: ...
    def close(self, scope: Scope) -> set[str]: ...
    def finish(self) -> None: ...


class Recorder:
    """Keeps the stack of open scopes. In a test's child process it is `flat`: one scope takes everything."""

    watcher: StateWatcher

    def __init__(self, project_paths: ProjectPaths, functions: Functions, stream: Stream) -> None:
        self.project_paths, self.functions, self.stream = project_paths, functions, stream
        self.on_open: list[Callable[[Scope], None]] = []
        self.on_begin: list[Callable[[Call], None]] = []
        self.on_close: list[Callable[[Scope], None]] = []
        self.on_other_thread: Callable[[int], None] = lambda thread: None
        """Is called in a thread other than the first, with its id, when it runs the project's code."""
        self.thread = get_ident()
        self.scopes = [Scope("the runner's start-up", f"@session:{stream.pid}")]
        self.kept: Provenance | None = None
        """What libraries took from the project and may still hold. It counts for all later tests."""
        self.filled: set[str] = set()
        """The labels of all that is in any cache."""
        self.fetched: set[str] = set()
        """The attributes that `getattr` has been asked for since the outermost open scope began."""
        self.flat = self.is_busy = False
        self.facts: set[tuple[str, str]] = set()
        self.lock = RLock()
        self.count = 0
        self.faults = 0
        functions.report = self._on_call

    def depend(self, dependency: str) -> None:
        """Add a dependency to the innermost open scope."""
        scope = self.scopes[-1]
        if self.flat and dependency not in scope.dependencies:
            self.stream.write("scope", scope.label, [dependency])
        scope.dependencies.add(dependency)
        for call in scope.calls:
            call.dependencies.add(dependency)

    def current(self) -> list[Work]:
        """The innermost open scope, and the calls in it that are being followed."""
        scope = self.scopes[-1]
        return [scope, *scope.calls]

    def fact(self, name: str, value: str) -> None:
        """Record something that is true of the whole run, such as a package that it imported."""
        if (name, value) not in self.facts:
            self.facts.add((name, value))
            self.stream.write("fact", name, [value])

    def guard(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a part of the cache watcher. A fault in it must not reach the test."""
        if self.flat:
            return None
        with self.lock:
            # The garbage collector can run the project's finalizers in the middle of the watcher.
            if self.is_busy:
                return None
            self.is_busy = True
            try:
                return function(*args)
            except Exception as error:
                self.note_fault(error)
                return None
            finally:
                self.is_busy = False

    def note_fault(self, error: Exception) -> None:
        """Give up on the current scope, and log why. The first few faults of a process are enough."""
        self.scopes[-1].is_faulty = True
        if self.flat:
            self.depend(FAULT)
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

    def store(self, dependencies: Iterable[str]) -> str:
        """Write a set of dependencies under a new label, and return the label."""
        label = self.label()
        self.stream.write("scope", label, dependencies)
        return label

    def whole(self, scope: Scope) -> str:
        """A label for all that `scope` uses, from its start to its end."""
        if not scope.label:
            scope.label = self.label()
            if scope.is_closed:
                self.publish(scope)
        return scope.label

    def so_far(self, scope: Scope) -> str:
        """A label for what `scope` has used until now. Only for a test that is under way is that not all."""
        if scope.is_closed or not scope.is_test:
            return self.whole(scope)
        # While its fixtures are set up, only the head of the test's function can have had an effect.
        waiting = set(scope.own).difference(map(_dependency_of, scope.functions.copy()))
        heads = {"head:" + one.removeprefix("fn:") for one in waiting}
        scope.so_far = self.extend(scope.so_far, scope.all_dependencies() - waiting | heads, "")
        return scope.so_far.label if scope.so_far else self.whole(scope)

    def extend(self, earlier: Provenance | None, dependencies: set[str], origin: str) -> Provenance | None:
        """Add work to the `earlier` work behind a value. `origin` says what it was, if that needs saying."""
        known = earlier.dependencies if earlier and earlier.size == len(earlier.dependencies) else set()
        new = dependencies - known
        if not new:
            return earlier
        label = self.store([*new, f"origin:{origin}"] if origin else new)
        self.filled.add(label)
        if earlier:
            label = self.store([earlier.label, label])
        known.update(new, [label])
        return Provenance(label, known, len(known))

    def keep(self, dependencies: set[str], origin: str) -> None:
        """Count `dependencies` for all later tests."""
        if not self.flat:
            with self.lock:
                self.kept = self.extend(self.kept, dependencies, origin)

    def open(self, scope: Scope, is_between: bool = False) -> Scope:
        """Begin `scope`. `is_between` says that none of the project's functions is under way."""
        if not self.flat:
            with self.lock:
                self._compare(self.scopes[-1], is_between, is_over=False)
                if len(self.scopes) == 1:
                    self.fetched.clear()
                self.scopes.append(scope)
                for observer in self.on_open:
                    observer(scope)
                self.functions.rearm()
        return scope

    def close(self, scope: Scope) -> None:
        """End `scope`, note what it leaves for later tests, and write it out if it has a label."""
        if self.flat:
            return
        with self.lock:
            self.settle(scope)
            scope.dependencies.update(self.guard(self.watcher.close, scope) or ())
            for observer in self.on_close:
                observer(scope)
            if scope.is_faulty:
                self.keep({self.whole(scope)}, f"what the tracer failed to see, left by {scope.name}")
            # Imports in other threads need not end in the order in which they began.
            self.scopes.remove(scope)
            self.functions.rearm()
            scope.is_closed = True
            if scope.label:
                self.publish(scope)

    def settle(self, scope: Scope) -> None:
        """Bring `scope` up to date with the functions that ran, and the caches that they read or filled."""
        for call in scope.calls[::-1]:
            self.guard(self.end, call, None)
        self._compare(scope, is_between=scope.is_test, is_over=True)

    def _compare(self, scope: Scope, is_between: bool, is_over: bool) -> None:
        self.checkpoint(scope)
        if not scope.is_settled:
            self.guard(self.watcher.settle, scope, is_over)
            scope.is_settled = is_between

    def publish(self, scope: Scope) -> None:
        # The tests after a faulty one need only what it did. Those that rely on other work cannot tell.
        faults = [FAULT] if scope.is_faulty and not scope.is_test else []
        self.stream.write("scope", scope.label, [*scope.all_dependencies(), *faults])

    def publish_afterwards(self, scope: Scope, label: str) -> None:
        """Add work that comes after the tests, such as a teardown, to a label that those tests have.

        The caches that it read are left out. Tests filled them, and would all come to depend on each other.
        """
        dependencies = [
            dependency
            for dependency in scope.all_dependencies()
            if not dependency.startswith(f"@{self.stream.pid}.")
        ]
        self.stream.write("scope", label, [*dependencies, FAULT] if scope.is_faulty else dependencies)

    def publish_test(self, key: object, scope: Scope) -> None:
        faults = [FAULT] if scope.is_faulty else []
        kept = [self.kept.label] if self.kept else []
        self.stream.write("test", key, [*scope.all_dependencies(), *faults, *kept])

    def checkpoint(self, scope: Scope) -> None:
        """Add the functions called and the caches hit since the last checkpoint."""
        if ran := self.functions.take():
            scope.is_settled = False
            for work in (scope, *scope.calls):
                work.functions |= ran
        self.watcher.poll()

    def begin(self, key: object, rearm: bool = True, shows_users: bool = False) -> Call:
        """Start to follow a call. Without `rearm`, it misses the functions that its scope has run before."""
        scope = self.scopes[-1]
        self.checkpoint(scope)
        if rearm:
            self.functions.rearm()
        scope.calls.append(call := Call(key, scope, shows_users))
        for observer in self.on_begin:
            observer(call)
        return call

    def follow(self, function: Function, frame: FrameType) -> Call | None:
        """Follow the call of `function` that is starting in `frame`, if its return can be seen."""
        calls = self.scopes[-1].calls
        if calls and calls[-1].address == identity(frame):
            return calls[-1]
        call = self.begin(function)
        call.address = identity(frame)
        if self.functions.await_return(frame, lambda at, result: self.guard(self.end, call, result, at)):
            return call
        calls.remove(call)
        return None

    def end(self, call: Call, result: object, frame: FrameType | None = None) -> None:
        if call not in call.scope.calls:
            return
        self.checkpoint(self.scopes[-1])
        if call.scope is not self.scopes[-1]:  # Another thread is importing, and got some of its calls.
            call.dependencies.add(self.whole(self.scopes[-1]))
        self.functions.returns.pop(call.address, None)
        call.frame = frame
        try:
            for then in call.on_end:
                then(call, result)
        finally:
            call.frame = None
            call.scope.calls.remove(call)

    def _on_call(self, function: Function, frame: FrameType) -> bool:
        """Note that a function starts. Returns whether to be told of its next call too."""
        if self.flat:
            if function.dependency not in self.scopes[0].dependencies:
                self.depend(function.dependency)
                self.depend(module_label(function.file))
            return False
        if (thread := get_ident()) != self.thread:
            self.on_other_thread(thread)
        return bool(self.guard(self.watcher.on_call, function, frame))

    def flatten(self, label: str) -> None:
        """Write each dependency at once from now on, since a child process can end without warning."""
        self.lock = RLock()
        self.scopes = [Scope("a child process", label)]
        self.flat = True
        # A forked child has its parent's caches, and no way to tell which of them it reads.
        self.stream.write("scope", label, self.filled)
        self.functions.rearm()

    def unflatten(self) -> None:
        """Undo `flatten` in a child that turns out to run tests itself: a worker of pytest-xdist."""
        self.flat = False
        self.scopes[0].name, self.scopes[0].label = "the runner's start-up", f"@session:{self.stream.pid}"

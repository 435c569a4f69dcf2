"""Opening a scope for each test, each loaded file, and the set-up of each class and module."""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..tracing.children import child_label
from ..tracing.project_paths import variables_of
from ..tracing.recorder import Scope, module_label
from ..tracing.session import TracedSession, start_tracer, trace_children
from ..tracing.tracer import Tracer
from .observer import Observer

if TYPE_CHECKING:
    from .suites import Place

STEPS = "@steps"
"""The label of the project's code that ran in the command's other steps, such as a wrapper script."""
_CODE = ("fn:", "code:", "mod:", "@module:")
_ATTRIBUTE = re.compile(r"\.\s*[^\W\d]|getattr|attrgetter|methodcaller|\bvars\b|\bdir\b")


def start(main: int) -> Observer:
    """Start tracing. `main` is the id of the process that loads the tests."""
    tracer = start_tracer()
    return Tracing(tracer, main) if tracer else Observer()


class Tracing(TracedSession, Observer):
    """Tells the recorder what unittest is working on."""

    def __init__(self, tracer: Tracer, main: int) -> None:
        super().__init__(tracer)
        self.start_up = f"@session:{main}"
        self.is_worker = False
        self.files: dict[str, set[str]] = {}
        """The labels of each file's loading."""
        self.set_ups: dict[object, str] = {}
        self.for_first_test: list[str] = []

    def start(self) -> None:
        trace_children()
        self.note_python()
        self.recorder.fact("python_files", "test*.py")
        self.recorder.stream.write("scope", STEPS, ())
        self.session.dependencies.add(STEPS)

    def become_worker(self) -> None:
        self.is_worker = True
        self.recorder.unflatten()
        # The process that started this one depends on the label. The tests here have traces of their own.
        self.recorder.stream.write("scope", child_label(os.getpid()), ())

    def discovering(self, pattern: str) -> None:
        # Discovery loads every package, and takes tests from it as from any module.
        for name in (pattern, "__init__.py"):
            self.recorder.fact("python_files", name)

    def searching(self, path: str) -> None:
        for name in self.recorder.project_paths.inside(os.path.dirname(path)):
            self.recorder.depend(f"dir:{name}")
        if os.path.isdir(path):
            for name in self.recorder.project_paths.inside(os.path.join(path, "__init__.py")):
                self.recorder.depend(f"exists:{name}")

    @contextmanager
    def loading(self, file: str) -> Iterator[None]:
        dependencies = [module_label(file), f"name:{file}:load_tests"]
        scope = self.recorder.open(Scope(f"the loading of {file}", self.recorder.label(), dependencies))
        self.files.setdefault(file, set()).add(scope.label)
        try:
            yield
        finally:
            self.recorder.close(scope)

    def collected(self, files: Iterable[str]) -> None:
        self.publish_collection({file: set(self._loadings_for(file)) for file in files})

    def _loadings_for(self, file: str) -> Iterator[str]:
        """The labels of loading `file` and its packages, whose `load_tests` decides what is found there."""
        yield from self.files.get(file, ())
        folder = file
        while folder:
            folder = posixpath.dirname(folder)
            yield from self.files.get(posixpath.join(folder, "__init__.py"), ())

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Django's checks import every view, but only pass or fail. Any test's run shows which."""
        scope = self.recorder.open(Scope("the checks", self.recorder.label(), ["origin:Django's checks"]))
        try:
            yield
        finally:
            self.recorder.close(scope)
            self.for_first_test.append(scope.label)

    @contextmanager
    def setting_up(self, owner: type | str) -> Iterator[None]:
        name = f"set-up of {owner if isinstance(owner, str) else owner.__qualname__}"
        scope = self.recorder.open(Scope(f"the {name}", self.recorder.label(), [f"origin:{name}"]), True)
        self._reach(owner)
        try:
            yield
        finally:
            self.recorder.close(scope)
            self.set_ups[owner] = scope.label

    @contextmanager
    def tearing_down(self, owner: type | str) -> Iterator[None]:
        scope = self.recorder.open(Scope("a teardown", self.recorder.label()), is_between=True)
        self._reach(owner)
        try:
            yield
        finally:
            self.recorder.close(scope)
            self.recorder.publish_afterwards(scope, self.set_ups.get(owner, self.start_up))

    def _reach(self, owner: object) -> None:
        """Watch a test's class, which its code reaches through `self` or `cls` and never by name."""
        if isinstance(owner, type):
            self.recorder.guard(self.recorder.watcher.reach, owner, f"in the class {owner.__qualname__}")

    def begin(self, test: Any, place: Place) -> None:
        kind = test.__class__
        self.test = self.open_test(place.id, self._definition(test, place))
        self.test.dependencies.update(filter(None, map(self.set_ups.get, (kind, kind.__module__))))
        self.test.dependencies.update(self.for_first_test)
        self.for_first_test.clear()
        self._reach(kind)
        if doctest := getattr(test, "_dt_test", None):
            self.test.dependencies.update(self._text_of(doctest))
            self.use_modules(doctest)

    def end(self, place: Place) -> None:
        self.close_test(place.file, place.id, self.test)

    def _definition(self, test: Any, place: Place) -> Iterator[str]:
        """The dependencies that define a test. They count even if it is skipped."""
        kind, method = test.__class__, getattr(test, "_testMethodName", "")
        if place.bound_as:
            yield f"name:{place.file}:{place.bound_as}"
        if home := self._source_of(sys.modules.get(kind.__module__)):
            yield module_label(home)
            for name in (kind.__qualname__.partition(".")[0], "setUpModule", "tearDownModule"):
                yield f"name:{home}:{name}"
            # The class may gain a method that it has only inherited so far.
            yield f"fn:{home}:{kind.__qualname__}.{method}"
        yield from self.dependencies_of_function(getattr(kind, method, None))

    def _source_of(self, module: object) -> str | None:
        return self.recorder.project_paths.source(variables_of(module).get("__file__"))

    def _text_of(self, doctest: Any) -> Iterator[str]:
        """The dependencies of a doctest's examples, which the analyser does not read."""
        file = self.recorder.project_paths.source(doctest.filename)
        if file is None:
            yield from (f"file:{name}" for name in self.recorder.project_paths.inside(doctest.filename))
            return
        # They can use any name of their module. For the attributes of classes, all of the file must count.
        yield from (module_label(file), f"names:{file}")
        owner = doctest.name.removeprefix(f"{doctest.globs.get('__name__')}.")
        if not owner.isidentifier() or any(_ATTRIBUTE.search(one.source) for one in doctest.examples):
            yield f"code:{file}"
        else:
            yield f"head:{file}:{owner}"

    def finish(self) -> None:
        self.session.dependencies.update(self.for_first_test)  # No test has run in this process.
        if self.is_worker:
            # A worker imports the modules of the tests that it is sent. Those count for their own tests.
            self.session.dependencies -= {
                dependency for dependency in self.session.dependencies if dependency.startswith("@module:")
            }
        self.publish_ending(self.start_up)

    def finish_step(self) -> None:
        self.recorder.settle(self.session)
        code = (dependency for dependency in self.session.all_dependencies() if dependency.startswith(_CODE))
        self.recorder.stream.write("scope", STEPS, code)

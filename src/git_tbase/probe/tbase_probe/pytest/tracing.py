"""The tracing plugin, named with `-p`. It opens a scope for each test, shared fixture and collected file."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import pytest
from _pytest.assertion import rewrite

from ..tracing.databases import EARLIER
from ..tracing.functions import identity
from ..tracing.recorder import Scope
from ..tracing.session import TracedSession, start_tracer, trace_children
from ..tracing.tracer import Tracer
from .ids import file_of, id_of


def _start() -> Tracer | None:
    """Start the tracer. This runs on import, to be ahead of the plugins that import the project."""
    started = start_tracer()
    if started is None:
        return None
    started.imports.wrap_loader(rewrite.AssertionRewritingHook)
    if join_pytest := getattr(started.functions, "join_pytest", None):
        join_pytest(rewrite)
    trace_children()
    return started


STARTED = _start()


def _is_in_file(collector: pytest.Collector) -> bool:
    return any(isinstance(node, pytest.File) for node in collector.listchain())


def pytest_configure(config: pytest.Config) -> None:
    if STARTED:
        config.pluginmanager.register(Tracing(STARTED, config), "tbase-tracing")


class Tracing(TracedSession):
    """Tells the recorder which test, fixture or collection pytest is working on."""

    def __init__(self, tracer: Tracer, config: pytest.Config) -> None:
        super().__init__(tracer)
        self.config = config
        self.folders: dict[object, str] = {}
        self.files: dict[str, set[str]] = {}
        self.fixtures: dict[object, str] = {}
        self.ending: dict[object, Scope] = {}
        EARLIER.extend((self.folders.values, self.fixtures.values))

    def pytest_sessionstart(self) -> None:
        config, fact, inside = self.config, self.recorder.fact, self.recorder.project_paths.inside
        self.note_python()
        for option in ("python_files", "python_functions"):
            for pattern in config.getini(option):
                fact(option, pattern)
        for argument in config.args:
            for path in inside(config.invocation_params.dir / argument.partition("::")[0]):
                fact("targets", path)
        if config.pluginmanager.has_plugin("doctest"):
            for pattern in config.getoption("doctestglob") or ["test*.txt"]:
                fact("doctests", pattern)
            if config.getoption("doctestmodules"):
                fact("doctests", "*.py")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if isinstance(collector, pytest.Session):
            yield
            return
        scope = Scope(f"the collection of {collector.name}", self.recorder.label())
        self.recorder.open(scope, is_between=True)
        yield
        if isinstance(collector, pytest.Package) or not _is_in_file(collector):
            self.folders[collector] = scope.label
        else:
            file = file_of(collector)
            self.files.setdefault(file, set()).update([scope.label, *self._folders_above(collector)])
            scope.dependencies.add(f"mod:{file}" if file.endswith(".py") else f"file:{file}")
        self.recorder.close(scope)

    def _folders_above(self, collector: pytest.Collector) -> Iterator[str]:
        return (self.folders[node] for node in collector.listchain() if node in self.folders)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        self.publish_collection(self.files)

    def pytest_unconfigure(self) -> None:
        self.publish_ending(self.session.label)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.test = scope = self.open_test(id_of(item), self._definition(item))
        self.recorder.guard(self._reach_parameters, item)
        if doctest := getattr(item, "dtest", None):
            self.use_modules(doctest)
        yield
        self.close_test(file_of(item), id_of(item), scope)

    def _reach_parameters(self, item: Any) -> None:
        """Watch the test's class and its parameters, if they are long-lived. Its code does not name them."""
        values = getattr(getattr(item, "callspec", None), "params", {}).values()
        for value in (getattr(item, "cls", None), *values):
            self.recorder.watcher.reach(value, "a parameter of the test")

    def _definition(self, item: Any) -> Iterator[str]:
        """The dependencies that define `item` as a test. They count even if it is skipped."""
        file = file_of(item)
        yield from (f"fixture:{name}" for name in getattr(item, "fixturenames", ()))
        if not isinstance(item, pytest.Function):
            yield f"code:{file}" if file.endswith(".py") else f"file:{file}"
            return
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        yield f"name:{file}:{classes[0] if classes else item.originalname}"
        yield f"fn:{file}:{'.'.join([*classes, item.originalname])}"
        yield from self.dependencies_of_function(item.function)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self._use_fixtures(self.test, getattr(item, "_request", None))
        if own_folder := (getattr(item, "funcargs", None) or {}).get("tmp_path"):
            self.test.made = {path for path in self.test.made.copy() if not path.startswith(f"{own_folder}/")}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        recorder = self.recorder
        if fixturedef.scope == "function":
            recorder.depend(f"fixture:{fixturedef.argname}")
            yield
            return
        name = fixturedef.argname
        dependencies = [f"fixture:{name}", f"origin:fixture {name}"]
        scope = recorder.open(Scope(f"the fixture {name}", recorder.label(), dependencies))
        self.fixtures[fixturedef] = scope.label
        outcome = yield
        self._use_fixtures(scope, request)
        recorder.close(scope)
        if outcome.excinfo is None:
            recorder.guard(recorder.watcher.remember, outcome.get_result(), f"in the fixture {name}")
        # Finalizers run in reverse, so this one runs before the fixture's own teardown.
        request.addfinalizer(partial(self._begin_teardown, fixturedef, scope.label))

    def _begin_teardown(self, fixturedef: Any, label: str) -> None:
        """Count a shared fixture's teardown for the current test too, which pytest blames if it fails."""
        scope = Scope(f"the fixture {fixturedef.argname}", self.recorder.label())
        self.recorder.scopes[-1].dependencies.update([label, scope.label])
        self.ending[fixturedef] = self.recorder.open(scope, is_between=True)

    def pytest_fixture_post_finalizer(self, fixturedef: object) -> None:
        if scope := self.ending.pop(fixturedef, None):
            self.recorder.close(scope)
            self.recorder.publish_afterwards(scope, self.fixtures[fixturedef])

    def _use_fixtures(self, scope: Scope, request: Any) -> None:
        """Add the shared fixtures that `request` used. Only it knows those from `getfixturevalue`."""
        for definition in getattr(request, "_fixture_defs", {}).values():
            if label := self.fixtures.get(definition):
                scope.dependencies.add(label)
                scope.roots[identity(definition)] = (
                    f"in the fixture {definition.argname}",
                    partial(_value, definition),
                )


def _value(fixturedef: Any) -> object:
    """A shared fixture's value, for as long as pytest holds it."""
    return fixturedef.cached_result and fixturedef.cached_result[0]

"""The steps of a traced test session that are the same for every framework."""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from .project_paths import Caller, variables_of
from .recorder import Scope
from .tracer import VARIABLE, Tracer, tracer

BOOT = os.path.join(os.path.dirname(__file__), "boot")


def start_tracer() -> Tracer | None:
    """Start the tracer, or leave a file that tells tbase why it cannot start."""
    try:
        started = tracer()
    except RuntimeError as error:
        with open(os.path.join(json.loads(os.environ[VARIABLE])["folder"], "problem"), "w") as file:
            file.write(str(error))
        return None
    started.recorder.unflatten()
    return started


def trace_children() -> None:
    """Have each Python that is started from now on write a trace of its own."""
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [BOOT, *paths])))


def stop_tracing() -> None:
    """Do as little as possible from now on, in a fork whose stream leads nowhere and in its children."""
    if tracer.cache_info().currsize:
        tracer().recorder.flatten("@retry")
    paths = [path for path in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if path and path != BOOT]
    if paths:
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)


class TracedSession:
    """The base of each framework's tracing. What no test or shared work takes counts for every test."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.recorder = tracer, tracer.recorder

    @property
    def session(self) -> Scope:
        return self.recorder.scopes[0]

    def note_python(self) -> None:
        self.recorder.fact("python", "{}.{}".format(*sys.version_info))

    def publish_collection(self, labels: dict[str, set[str]]) -> None:
        """Write what loading each file depended on: the start-up, and the scopes with these labels."""
        for name in self.tracer.load:
            with suppress(Exception, SystemExit):  # Nothing is then known of it, and its tests run.
                import_module(name)
        self.recorder.settle(self.session)
        self.recorder.publish(self.session)
        for file, own in labels.items():
            self.recorder.stream.write("collection", file, [self.session.label, *own])

    def publish_ending(self, label: str) -> None:
        """Add what was done between and after the tests to the start-up, which has this label."""
        self.tracer.imports.members.finish()
        self.tracer.variables.end_listings()
        self.recorder.guard(self.recorder.watcher.finish)
        self.recorder.settle(self.session)
        self.recorder.publish_afterwards(self.session, label)

    def open_test(self, id: str, dependencies: Iterable[str]) -> Scope:
        scope = self.recorder.open(Scope(id, dependencies=dependencies), is_between=True)
        scope.dependencies.update(self.tracer.children.running())
        return scope

    def close_test(self, file: str, id: str, scope: Scope) -> None:
        self.recorder.close(scope)
        if not self.recorder.flat:
            self.recorder.publish_test([file, id], scope)

    def dependencies_of_function(self, function: Any) -> Iterator[str]:
        """The dependency on a test's own function, which may be inherited, or made by a decorator."""
        if found := self.recorder.functions.of(getattr(inspect.unwrap(function), "__code__", None)):
            yield found.dependency

    def use_modules(self, doctest: Any) -> None:
        """Make a doctest depend on the modules that its examples name: it may take anything from them."""
        words = {word for example in doctest.examples for word in re.findall(r"\w+", example.source)}
        for word in words.intersection(doctest.globs):
            name = variables_of(doctest.globs[word]).get("__name__")
            if name and self.tracer.imports.imported(name, ()):
                self.tracer.imports.taken(name, (), Caller.PROJECT, None)

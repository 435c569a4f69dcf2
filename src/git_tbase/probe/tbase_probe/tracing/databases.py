"""Tracing the migrations as shared work, and giving that trace to a later run which takes a copy instead."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .recorder import Scope
from .tracer import tracer

EARLIER: list[Callable[[], Iterable[str]]] = []
"""Each gives the labels of finished work that may have prepared the migrations, such as wide fixtures."""
_MIGRATIONS = "@migrations:"


def traced(migrate: Callable[[], Any], id: str) -> Callable[[], Any]:
    """Return `migrate` with a scope of its own. All that the copy depends on is labelled `@database:ID`."""
    if not tracer.cache_info().currsize:  # It could not start.
        return migrate
    recorder = tracer().recorder

    def migrate_in_scope() -> Any:
        scope = Scope("the migrations", _MIGRATIONS + id, ["origin:the migrations"])
        recorder.depend(scope.label)
        recorder.open(scope)
        try:
            return migrate()
        finally:
            recorder.close(scope)
            outer = (
                dependency
                for one in recorder.scopes
                if not one.is_test
                for dependency in one.all_dependencies()
            )
            earlier = {label for labels in EARLIER for label in labels()}
            earlier -= {one.label for one in recorder.scopes}
            recorder.stream.write("scope", f"@database:{id}", [scope.label, *outer, *earlier])

    return migrate_in_scope


def replay(scopes: Mapping[str, list[str]], packages: Iterable[str]) -> None:
    """Write the scopes of an earlier run's migrations, and make the current work depend on them."""
    if not tracer.cache_info().currsize:
        return
    recorder = tracer().recorder
    for label, dependencies in scopes.items():
        recorder.stream.write("scope", label, dependencies)
        if label.startswith(_MIGRATIONS):
            recorder.depend(label)
    for name in packages:
        recorder.fact("packages", name)

"""The traces of Django's migrations, as the probe's `tracing/databases.py` writes them."""

from collections.abc import Iterator
from typing import NamedTuple

from git_tbase.core.graphs import closure
from git_tbase.languages.python.traces.stream import LABEL, TraceBuilder
from git_tbase.selection.dependencies import DependencyKind

_DATABASE, _MIGRATIONS = "@database:", "@migrations:"
_LASTING = ("@module:", _MIGRATIONS)
"""The labels that mean the same in every run."""


class Migrations(NamedTuple):
    """What went into one copy of a migrated database."""

    dependencies: set[str]
    """Those of the migrations, and of the start-up before them."""
    scopes: dict[str, list[str]]
    """The migrations' own scope and those that it refers to, for a later run to write again."""
    leaves_state: bool
    """They changed something in the process that tests may see, which no copy holds."""


def migrations_in(builder: TraceBuilder) -> Iterator[tuple[str, Migrations]]:
    """Yield the id of each copy that the run has traced, with its trace."""
    for id in [label.removeprefix(_DATABASE) for label in builder.scopes if label.startswith(_DATABASE)]:
        words = set[str]().union(*_below(_DATABASE + id, builder).values())
        dependencies = {one for word in words if not word.startswith(LABEL) for one in builder.meaning(word)}
        own = _below(_MIGRATIONS + id, builder)
        scopes = {_renamed(label, id): [_renamed(word, id) for word in own[label]] for label in own}
        leaves_state = any(word.startswith(DependencyKind.LEFT.of("")) for word in own[_MIGRATIONS + id])
        yield id, Migrations(dependencies, scopes, leaves_state)


def _below(start: str, builder: TraceBuilder) -> dict[str, set[str]]:
    """Return the words of a scope and of all that it refers to, by label."""
    labels = closure([start], lambda label: (word for word in builder.words(label) if word.startswith(LABEL)))
    return {label: builder.words(label) for label in labels}


def _renamed(word: str, id: str) -> str:
    return f"{LABEL}{id}{word}" if word.startswith(LABEL) and not word.startswith(_LASTING) else word

"""What the entries of a trace mean. Each is `KIND:WHAT`, and the probe writes the same words."""

from collections.abc import Iterable, Iterator
from enum import StrEnum


class DependencyKind(StrEnum):
    """The ways in which a test can depend on something."""

    FUNCTION = "fn"
    """`PATH:QUALNAME` ran."""
    BODY = "body"
    """The code of `PATH:QUALNAME` was read, with that of the functions inside it."""
    HEAD = "head"
    """The signature of `PATH:QUALNAME` was read."""
    MODULE = "mod"
    """The statements at the top level of `PATH` ran."""
    NAME = "name"
    """`PATH:NAME` was used by something other than the project's source, such as the test runner."""
    NAMES = "names"
    """Any top-level name of `PATH` may have been used."""
    TAKEN = "taken"
    """A library took all the top-level names of `PATH` at once."""
    LISTED = "listed"
    """A library listed the top-level names of `PATH`. Those that it went on to read count by name."""
    CODE = "code"
    """Anything in `PATH` may have run."""
    BUILT = "built"
    """`PATH` went through a build, which any edit to it may break. It is never invalidated."""
    TYPES = "types"
    """The types in `PATH` were checked along with the test."""
    IMPORT = "import"
    """The module with this dotted name was imported or looked for."""
    FIXTURE = "fixture"
    """A fixture of this name was asked for."""
    FILE = "file"
    """`PATH` was read, or opening it was tried."""
    PART = "part"
    """`PATH:KEY` was used of a file of settings. Alone, it says that keys were observed."""
    EXISTS = "exists"
    """`PATH` was looked for, but not read."""
    FOLDER = "dir"
    """`PATH` was listed."""
    GLOB = "glob"
    """Any file that `PATTERN` matches, or that lies in a folder which it matches, may have been used."""
    PACKAGE = "package"
    """The source files in the folder `PATH` were compiled into the tests."""
    OPAQUE = "opaque"
    """This program ran, and what it used is not known. With no name, the tracer had a fault."""
    ORIGIN = "origin"
    """In a shared set, what the work was: `lib.py:RATES, stored by lib.py:rate`.

    It is there to be printed, and only `CHILD_PROCESS` is ever invalidated. A cycle of imports has several.
    """
    LEFT = "left"
    """The work left this changed for later tests. It is never invalidated.

    It is `name:PATH:QUALNAME` for what a module or a class binds, `object:PATH:QUALNAME` for the content of
    that, `fixture:NAME` for that of a wide fixture's value, `module:PATH` for one that was run again,
    `env:NAME`, `file:PATH`, `entry:WORDS` for one that its readers name too, or `other:WORDS`.
    """
    CACHED = "cached"
    """The same, for a change that seldom matters to others: a cache that a function fills on a miss."""

    # The rest lie outside the snapshot, so each holds a digest of what the test saw: `KIND:DIGEST:WHAT`.
    VARIABLE = "env"
    """This environment variable was read."""
    ENVIRONMENT = "environ"
    """All the environment variables were read, or passed to a program.

    With a pattern such as `SHOP_*`, those were sought whose names match it in any case. The digest is then of
    their names, and each has a `VARIABLE` of its own.
    """
    IGNORED = "ignored"
    """This file, which git ignores, was read or looked for."""
    LISTING = "listing"
    """This folder was listed, ignored files and all."""

    def of(self, *parts: str) -> str:
        """Return the dependency of this kind on `parts`."""
        return ":".join((self, *parts))

    def among(self, dependencies: Iterable[str]) -> Iterator[str]:
        """Yield what follows the kind, in each dependency of this kind."""
        prefix = self.of("")
        return (dependency[len(prefix) :] for dependency in dependencies if dependency.startswith(prefix))


IMPORT_ORIGIN = "import "
"""How the origin of an import starts. The path follows."""
SET_UP_ORIGINS = (DependencyKind.ORIGIN.of("fixture "), DependencyKind.ORIGIN.of("set-up of "))
"""How the origin of a wide fixture starts, and that of the set-up of a class or a module."""
LEFT_BY, READ_BY = ", left by ", ", read by "
"""In an origin, these follow an object that depends on a whole test or set-up, and what a library read."""
CHILD_PROCESS = DependencyKind.ORIGIN.of("a child process")
"""The origin of all that a traced child of a test used."""

EXTERNAL = (
    DependencyKind.VARIABLE,
    DependencyKind.ENVIRONMENT,
    DependencyKind.IGNORED,
    DependencyKind.LISTING,
)
"""The kinds that lie outside the snapshot."""

OF_LOADING = ("holders", "classes", "offers", "asked", "spelled", "constants")
"""The facts of `Record.discovery` that tell what became of definitions. They count only together."""
ANY_NAME = "*"
"""In such a fact: as a holder, anything but a name of the same module; as a member, any."""

UNSEEN = DependencyKind.OPAQUE.of("")
"""The dependency of tests that could not be traced. Every change reaches it."""
STEP = DependencyKind.OPAQUE.of("a step before the runner")
"""Stands for the command's other steps. Any test that runs also shows whether they still work."""


def split(dependency: str) -> tuple[str, str]:
    """Return a dependency's kind, and what follows it."""
    kind, _, what = dependency.partition(":")
    return kind, what

"""What the entries of a trace mean. Each is `KIND:WHAT`; the probe writes the same words."""

from enum import StrEnum


class DependencyKind(StrEnum):
    FUNCTION = "fn"
    """`PATH:QUALNAME` ran."""
    BODY = "body"
    """The code of `PATH:QUALNAME` was read, with that of the functions inside it."""
    HEAD = "head"
    """The signature of `PATH:QUALNAME` was read."""
    MODULE = "mod"
    """The statements at the top level of `PATH` ran."""
    NAME = "name"
    """`PATH:NAME` was used by something other than the project's source, such as pytest."""
    NAMES = "names"
    """Any top-level name of `PATH` may have been."""
    CODE = "code"
    """Anything in `PATH` may have run."""
    IMPORT = "import"
    """The module with this dotted name was imported or sought."""
    FIXTURE = "fixture"
    """A fixture of this name was asked for."""
    FILE = "file"
    """`PATH` was read or sought."""
    EXISTS = "exists"
    """`PATH` was sought, but not read."""
    FOLDER = "dir"
    """`PATH` was listed."""
    OPAQUE = "opaque"
    """This program ran and could not be followed."""
    # The rest lie outside the snapshot, so each holds a digest: `KIND:DIGEST:WHAT`.
    VARIABLE = "env"
    ENVIRONMENT = "environ"
    IGNORED = "ignored"
    LISTING = "listing"

    def of(self, *parts: str) -> str:
        return ":".join((self, *parts))


def split(dependency: str) -> tuple[str, str]:
    kind, _, what = dependency.partition(":")
    return kind, what

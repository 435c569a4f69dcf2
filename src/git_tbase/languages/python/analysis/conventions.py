"""Names that Python, its library and pytest use without the project mentioning them."""

import io
from collections.abc import MutableMapping, MutableSequence

DOCSTRING_READERS = ("getdoc", "pydoc", "doctest", "DocTestSuite", "DocTestFinder")
ANNOTATION_READERS = ("__annotations__", "get_type_hints", "get_annotations")
METADATA_READERS = ("importlib.metadata", "importlib_metadata", "pkg_resources")

_PROTOCOLS = frozenset(
    {*dir(io.TextIOWrapper), *dir(io.RawIOBase), *dir(MutableMapping), *dir(MutableSequence), "copy", "send"}
    | {"throw", "aclose", "find_spec", "create_module", "exec_module", "filter", "format", "pytestmark"}
)
_SET_UP = ("setup", "teardown", "pytest_")


def is_special_member(name: str) -> bool:
    """Return whether Python, its library or pytest may use a member of this name by convention."""
    is_marked = name.startswith("__") or (name.startswith("_") and name.endswith("_"))
    return is_marked or name in _PROTOCOLS or name.lower().startswith(_SET_UP)


def is_hook(name: str) -> bool:
    """Return whether this name, in a plugin or a conftest.py, can change how any test is collected or run."""
    return name.startswith(("pytest_", "collect_ignore"))


def governs_its_module(name: str, in_tests: bool, python: tuple[int, int] | None) -> bool:
    """Return whether this top-level name affects every use of its module."""
    if name in ("__getattr__", "__dir__", "__path__", "__class__"):
        return True
    if name == "__lazy_modules__":
        return python is None or python >= (3, 15)
    return in_tests and (name in ("pytestmark", "__test__") or name.lower().startswith(_SET_UP))

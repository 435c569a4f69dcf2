"""Names that Python, its library and pytest use without the project mentioning them."""

import io
from collections.abc import MutableMapping, MutableSequence

DOCSTRING_READERS = ("__doc__", "getdoc", "pydoc", "doctest")
ANNOTATION_READERS = ("__annotations__", "get_type_hints", "get_annotations")

_PROTOCOLS = frozenset(
    {*dir(io.TextIOWrapper), *dir(io.RawIOBase), *dir(MutableMapping), *dir(MutableSequence), "copy", "send"}
    | {"throw", "aclose", "find_spec", "create_module", "exec_module", "filter", "format", "pytestmark"}
)
_SET_UP = ("setup", "teardown", "pytest_")


def is_special_member(name: str) -> bool:
    is_marked = name.startswith("_") and name.endswith("_")
    return is_marked or name in _PROTOCOLS or name.lower().startswith(_SET_UP)


def is_hook(name: str) -> bool:
    """These can change what is collected, and how any test runs."""
    return name.startswith(("pytest_", "collect_ignore"))


def rules_its_module(name: str, in_tests: bool) -> bool:
    if name in ("__getattr__", "__dir__", "__path__", "__class__"):
        return True
    return in_tests and (name in ("pytestmark", "__test__") or name.lower().startswith(_SET_UP))

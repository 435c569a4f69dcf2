"""Standing in for functions of the standard library without being noticed."""

from __future__ import annotations

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def as_import_machinery(function: F) -> F:
    """Give `function` importlib's file name, whose frames `warnings` leaves out of its stack levels."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def as_builtin(wrapper: Callable[..., Any], original: Callable[..., Any], module: str) -> Any:
    """Make `wrapper` pass for `original`: it pickles by name, and does not become a method in a class."""

    class Builtin:
        __call__ = staticmethod(wrapper)

        def __reduce__(self) -> str:
            return original.__name__

        def __repr__(self) -> str:
            return repr(original)

    builtin = update_wrapper(Builtin(), original)
    builtin.__module__ = module
    return builtin

"""Wrapping the methods of a module that the project has not imported yet."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function of a class or module by `wrapper`, which gets the original before the arguments."""
    original = getattr(owner, name)

    @wraps(original)
    def replacement(*args: Any, **named: Any) -> Any:
        return wrapper(original, *args, **named)

    setattr(owner, name, replacement)


def after_import(name: str, patch: Callable[[Any], None]) -> None:
    """Call `patch` with the module as soon as it is loaded. Importing it here could change what it does."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, patch))


class _Finder:
    """Lets the other finders find one module, and patches it after its loader has run it."""

    def __init__(self, name: str, patch: Callable[[Any], None]) -> None:
        self.name = name
        self.patch = patch
        self.is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None:
            wrap(spec.loader, "exec_module", self.exec_module)
        return spec

    def exec_module(self, original: Callable[[ModuleType], None], module: ModuleType) -> None:
        original(module)
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self.patch(module)

"""Patching a module once it is imported, so that the tracer need not import it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


class Patches:
    """The patches for each module. `Imports` tells it when a module is sought, and when an import ends."""

    def __init__(self) -> None:
        self.by_module: dict[str, Callable[[Any], None]] = {}
        self.loading: set[str] = set()

    def add(self, name: str, patch: Callable[[Any], None]) -> None:
        """Call `patch` with the module now, if it is loaded, and whenever it is loaded anew."""
        self.by_module[name] = patch
        if name in sys.modules:
            patch(sys.modules[name])

    def expect(self, name: str) -> None:
        if name in self.by_module and name not in sys.modules:
            self.loading.add(name)

    def apply(self) -> None:
        """Patch the expected modules that have finished loading."""
        for name in self.loading.copy():
            module = sys.modules.get(name)
            if module and not getattr(getattr(module, "__spec__", None), "_initializing", False):
                self.loading.discard(name)
                self.by_module[name](module)

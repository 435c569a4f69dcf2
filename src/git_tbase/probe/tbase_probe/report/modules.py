"""Where the imported modules came from, so that tbase can tell another copy of the project."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import ModuleType


def module_files() -> dict[str, str]:
    """Name -> file, for each imported module that has one."""
    # Going through `object` does not make a lazy module load.
    files = {
        name: object.__getattribute__(module, "__dict__").get("__file__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    return {name: file for name, file in files.items() if isinstance(file, str)}


def outermost_modules() -> Iterator[tuple[str, str]]:
    """Name and file of each imported module that is not part of a regular package."""
    files = module_files()
    for name, file in files.items():
        if not files.get(name.rpartition(".")[0]):
            yield name, file

"""A private copy of `os` and `os.path`. Tests mock the real ones, and must not see the probe's calls."""

from __future__ import annotations

import os as real
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING


def _copy(module: ModuleType, **replaced: object) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **replaced)
    for name, value in vars(module).items():
        if isinstance(value, FunctionType) and value.__globals__ is vars(module):
            function = FunctionType(value.__code__, vars(copy), name, value.__defaults__, value.__closure__)
            function.__kwdefaults__ = value.__kwdefaults__
            setattr(copy, name, function)
    return copy


if TYPE_CHECKING:
    import os as os
else:
    os = _copy(real)
    os.path = _copy(real.path, os=os)

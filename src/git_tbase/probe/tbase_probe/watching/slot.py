"""Noticing that the suite reads `TBASE_SLOT`, and so keeps its runs apart by itself."""

from __future__ import annotations

import os
import sys

from .watcher import READS_SLOT, Watcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SLOT = "TBASE_SLOT"


def install(watcher: Watcher) -> None:
    """Leave a mark when the variable's value is asked for by name. A copy of all variables does not count."""
    environ: Any = os.environ
    encode, decode = environ.encodekey, environ.decodekey
    raw = encode(SLOT)
    listed = decode(raw)  # Listing the variables gives this very object, and so a copy asks with it.

    def encodekey(name: Any) -> Any:
        key = encode(name)
        if key == raw and name is not listed and _wants_the_value(sys._getframe(1)):
            watcher.mark(READS_SLOT)
        return key

    environ.encodekey = encodekey
    environ.decodekey = lambda key: listed if key == raw else decode(key)


def _wants_the_value(frame: Any) -> bool:
    """Return whether this method of `os.environ` reads the variable, and not for `in` or `pop`."""
    if frame.f_code.co_name != "__getitem__":
        return False
    # The tracer's wrapper stands between the two.
    while frame and frame.f_code.co_name in ("__getitem__", "_look_up"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name not in ("__contains__", "pop")

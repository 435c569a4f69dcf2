"""Stand-ins for what `os.scandir` returns. `DirEntry.stat` raises no audit event, and cannot be replaced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class _StandIn:
    """Passes for `real`, and knows whom to tell the path of an entry whose size or time is asked for."""

    def __init__(self, real: Any, on_stat: Callable[[Any], None]) -> None:
        self._real, self._on_stat = real, on_stat

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)

    def __repr__(self) -> str:
        return repr(self._real)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)


class _Entry(_StandIn):
    def __fspath__(self) -> Any:
        return self._real.path

    def stat(self, **named: Any) -> Any:
        self._on_stat(self._real.path)
        return self._real.stat(**named)


class Entries(_StandIn):
    def __iter__(self) -> Entries:
        return self

    def __next__(self) -> _Entry:
        return _Entry(next(self._real), self._on_stat)

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self._real.close()

"""What the parts of the probe ask of the process and the session that own them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ..plan import Plan
from ..report.failures import Describer
from ..report.journal import Journal
from ..report.scopes import Scopes
from ..wanted import Wanted
from .observer import Observer
from .stopping import Stopping


class TestProcess(Protocol):
    """See `process.py`."""

    plan: Plan
    journal: Journal
    observer: Observer
    scopes: Scopes
    is_worker: bool

    def take_plan(self) -> None: ...
    def leave_spare(self, is_wanted: bool = True) -> bool: ...
    def starting_workers(self) -> AbstractContextManager[None]: ...


class TestSession(Protocol):
    """See `session.py`."""

    process: TestProcess
    journal: Journal
    observer: Observer
    wanted: Wanted
    describer: Describer
    stopping: Stopping

    def outside_tests(self, wrapper: Callable[..., Any]) -> Callable[..., Any]: ...
    def project_file(self, path: str) -> str | None: ...

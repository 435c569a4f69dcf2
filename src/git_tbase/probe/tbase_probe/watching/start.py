"""Switching the watcher on, once in each process."""

from __future__ import annotations

import os
import sys

from .. import audit
from . import drivers, slot
from .files import Files
from .programs import BOOT, VARIABLE, Programs
from .sockets import Sockets
from .watcher import Watcher

_STARTED: list[Watcher] = []


def start(journal: str) -> Watcher:
    """Return this process's watcher, which from now on writes into `journal`."""
    if not _STARTED:
        _install(Watcher(journal))
    _STARTED[0].journal = journal
    return _STARTED[0]


def running_watcher() -> Watcher:
    return _STARTED[0]


def start_from_variable() -> None:
    """Watch a process that tbase's command, or a watched process, has started."""
    role, _, journal = os.environ[VARIABLE].partition(":")
    try:
        watcher = Watcher(journal)
    except OSError:  # The run is over, or this child belongs to another user.
        return
    if role != "step" or os.path.realpath(sys.prefix) == watcher.prefix:
        _install(watcher)
        return

    # A step in another environment than the project's may be a tool, such as Poetry, with caches of its own.
    def on_exec(code: object) -> None:
        file = getattr(code, "co_filename", "")
        is_projects = file.endswith(".py") and "-packages/" not in file
        if not _STARTED and is_projects and os.path.realpath(file).startswith(f"{watcher.root}/"):
            _install(watcher)

    audit.listen({"exec": on_exec})


def _install(watcher: Watcher) -> None:
    _STARTED.append(watcher)
    _hide_variables()
    files, programs = Files(watcher), Programs(watcher)
    sockets = Sockets(watcher, files)
    # A mock, or the recursion limit, may get in the way. Only the guard may then keep a test from going on.
    on_fault = None if watcher.is_guarded else lambda error: None
    audit.listen({**files.handlers(), **sockets.handlers(), **programs.handlers()}, on_fault)
    for part in (files, sockets, programs):
        part.install()
    drivers.install(watcher, files, sockets)
    slot.install(watcher)


def _hide_variables() -> None:
    """Take out what brought the watcher here. `Programs` gives it to each Python child again."""
    os.environ.pop(VARIABLE, None)
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if others := [path for path in paths if path != BOOT]:
        if others != paths:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)
    else:
        del os.environ["PYTHONPATH"]

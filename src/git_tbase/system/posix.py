"""Small system calls and paths that only POSIX has."""

import math
import os
import shlex
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

from git_tbase.core.debug import log

COMMAND_ID = os.urandom(8).hex()
"""Drawn as tbase starts, so the jobs that `watch` forks share it."""
SHELL = "/bin/sh"
ECHO_SECONDS = 0.5


def loader_exports(env: Mapping[str, str]) -> str:
    """Return shell code that sets the DYLD_ variables of `env` again. macOS drops them as /bin/sh starts."""
    dropped = (name for name in env if name.startswith("DYLD_") and name.isidentifier())
    return "".join(f"export {name}={shlex.quote(env[name])}; " for name in dropped)


def append_privately(path: Path) -> int:
    """Open a descriptor that appends to `path`. A new file is readable by its owner alone."""
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def interrupt_on_stop_signals() -> None:
    """Make Ctrl-C, SIGTERM and SIGHUP raise KeyboardInterrupt, unless they are ignored (nohup).

    git passes on a signal that the terminal has already sent to both of us. That echo is dropped, or it would
    cut the clean-up short.
    """
    last = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > ECHO_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def machine() -> str:
    """The kind of processor, without the slow import of `platform`."""
    return os.uname().machine


def open_terminal() -> TextIO | None:
    """Open the user's terminal, which shows text at once even while a hook framework buffers our output."""
    try:
        return open("/dev/tty", "w", encoding="utf-8", errors="replace")
    except OSError as error:
        log.debug("no terminal: %s", error)
        return None

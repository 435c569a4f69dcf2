"""The debug log's file, and reporting a fault in tbase itself.

With `TBASE_DEBUG` set, all that `core.debug.log` is told goes to the file. Without it, only a fault does.
The file is not in a repository's own cache, because finding the repository can fail too.
"""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.core.errors import MeasureError
from git_tbase.system import posix
from git_tbase.system.folders import common_cache, private
from git_tbase.system.questions import answer

# Secrets reach a command line in a remote's URL, and as `NAME=value` in a suite's `command`.
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)")
_ASSIGNMENT = re.compile(r"""\b([A-Z_][A-Z0-9_]*=)(?:\\?'[^']*'|"[^"]*"|[^\s'"]+)""")
# RuntimeError is pathlib's answer when there is no home folder to hold the cache.
_CANNOT_WRITE = (OSError, RuntimeError)


def is_requested() -> bool:
    return bool(os.environ.get("TBASE_DEBUG"))


@contextmanager
def if_requested(argv: list[str]) -> Iterator[str | None]:
    """Write the debug log during the block, if `TBASE_DEBUG` is set.

    Yields a line for the user that says where the log is, or why there is none.
    """
    if not is_requested():
        yield None
        return
    handler = _Handler()
    try:
        notice = f"debug log: {_append(_header(argv))}"
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
    except _CANNOT_WRITE as error:
        notice = f"cannot write the debug log ({error}); set TBASE_HOME to a writable folder"
    try:
        yield notice
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def report_fault(error: BaseException) -> MeasureError:
    """Log the traceback of an unexpected `error`, and return the error to show instead.

    If the log cannot be written, its text goes to stderr.
    """
    text = "".join(traceback.format_exception(error)).rstrip()
    if not log.handlers:  # Otherwise the log has its header already.
        text = f"{_header(sys.argv[1:])}\n{text}"
    try:
        cure = f"please report it, with the log {_append(text)}"
    except _CANNOT_WRITE as obstacle:
        print(_without_secrets(text), file=sys.stderr)
        cure = f"please report it, with the traceback on stderr; no log could be written: {obstacle}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = f"a fault in tbase: {error!r} at {Path(frame.filename).name}:{frame.lineno}"
    return MeasureError("internal", message, cure)


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        line = "%(asctime)s.%(msecs)03d %(module)s: %(message)s"
        self.setFormatter(logging.Formatter(line, "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        # A disk that fills up must not spoil the run, and there is nowhere left to log that.
        with suppress(OSError):
            _append(self.format(record))


@cache
def _path() -> Path:
    return common_cache() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.debug.log"


def _append(text: str) -> Path:
    path = _path()
    private(path.parent)
    with open(posix.append_privately(path), "a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{_without_secrets(text)}\n")
    return path


def _without_secrets(text: str) -> str:
    return _ASSIGNMENT.sub(r"\1***", _URL_CREDENTIALS.sub("***", text))


def _header(argv: list[str]) -> str:
    """The versions and the command line. Never raises: the fault being reported may strike here too."""
    import platform

    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    git = "git version unknown"
    with suppress(Exception):
        git = (answer(["git", "--version"]) or git).strip()
    lines = [
        f"git-tbase {_package_version('git-tbase')}, pygit2 {_package_version('pygit2')}, {git}",
        f"Python {platform.python_version()} ({sys.executable}) on {system}",
        f"arguments: {argv}",
    ]
    return "\n".join(lines)


def _package_version(name: str) -> str:
    try:
        from importlib.metadata import version

        return version(name)
    except Exception as error:
        return f"unknown ({error!r})"

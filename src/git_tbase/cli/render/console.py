"""The one object that prints. The report goes to stdout; all else goes to stderr."""

import io
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from git_tbase.cli.render.progress import Progress
from git_tbase.cli.render.text import Line, safe
from git_tbase.core.errors import MeasureError, TbaseError
from git_tbase.system.posix import open_terminal

SCHEMA = 1


def error_json(error: TbaseError | None) -> dict[str, str] | None:
    return {"code": error.code, "message": error.message, "cure": error.cure} if error else None


def error_lines(error: TbaseError, log: Path | None = None) -> list[Line]:
    first, *rest = error.message.split("\n")
    lines = [*rest, *error.cure.split("\n")]
    if log and error.status == MeasureError.status and not any(str(log) in line for line in (first, *lines)):
        lines.append(f"log: {log}")
    return [(f"tbase: {first}", "bold red"), *(f"       {line}" for line in lines if line)]


class Console:
    def __init__(self, json: bool = False) -> None:
        self.json = json
        self.verbose = False
        self.blank: Mapping[str, Any] = {}
        """The command's own JSON keys, as they are when it ends in an error."""
        self.warnings: list[str] = []
        self._progress: Progress | None = None
        self._drawing = threading.Lock()
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")

    def report(self, data: Mapping[str, Any], lines: Iterable[Line]) -> None:
        if self.json:
            import json

            whole = {"schema": SCHEMA, "ok": True, "error": None, "warnings": self.warnings, **data}
            print(json.dumps(whole).replace("##[", "#\\u0023["), flush=True)  # see text.safe
        else:
            self._write(sys.stdout, lines)

    def say(self, *lines: Line) -> None:
        self._write(sys.stderr, lines)

    def fail(self, error: TbaseError) -> int:
        self.end()
        self.say(*error_lines(error))
        self.report({**self.blank, "ok": False, "error": error_json(error)}, ())
        return error.status

    def crash(self, error: Exception) -> int:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        if self.verbose or os.environ.get("TBASE_DEBUG"):
            traceback.print_exception(error)
        message = f"a fault in tbase: {error!r} at {Path(frame.filename).name}:{frame.lineno}"
        return self.fail(
            MeasureError("internal", message, "please report it; TBASE_DEBUG=1 shows the traceback")
        )

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.say((f"tbase: {text}", "yellow"))

    def alert(self, text: str) -> None:
        """A warning that must be seen even if pre-commit is interrupted, and so drops our output."""
        if terminal := open_terminal():
            with terminal:
                self._write(terminal, ["", (f"tbase: {text}", "yellow")])
        else:
            self.warn(text)

    def begin(self, title: str, tests: int | None = None, seconds: float | None = None) -> None:
        # pre-commit holds a hook's output back until it ends.
        stream = (os.environ.get("PRE_COMMIT") and open_terminal()) or sys.stderr
        live = stream.isatty() and os.environ.get("TERM") != "dumb" and not self.verbose
        self._progress = Progress(stream, title, tests, seconds, live)
        threading.Thread(target=self._keep_drawing, args=(self._progress,), daemon=True).start()

    def advance(self, done: int, failed: int, total: int | None = None) -> None:
        if self._progress:
            self._progress.advance(done, failed, total)

    def end(self) -> None:
        with self._drawing:
            if self._progress:
                self._progress.clear()
            self._progress = None

    def output(self, text: str) -> None:
        if self.verbose:
            sys.stderr.write("\n".join(map(safe, text.split("\n"))))
            sys.stderr.flush()

    def _keep_drawing(self, progress: Progress) -> None:
        pause = threading.Event()
        with suppress(OSError):
            while not pause.wait(0.25):
                with self._drawing:
                    if self._progress is not progress:
                        return
                    progress.draw()

    def _write(self, stream: TextIO, lines: Iterable[Line]) -> None:
        styled = [(line, "") if isinstance(line, str) else line for line in lines]
        with self._drawing:
            if self._progress:
                self._progress.clear()
            if any(style for _, style in styled) and stream.isatty() and not os.environ.get("NO_COLOR"):
                from rich.console import Console as Rich

                rich = Rich(file=stream, soft_wrap=True, markup=False, emoji=False, highlight=False)
                for text, style in styled:
                    rich.print(safe(text), style=style or None)
            else:
                stream.writelines(f"{safe(text)}\n" for text, _ in styled)
            stream.flush()

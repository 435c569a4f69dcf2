"""Passing the tracer's own faults on to the logs."""

from collections.abc import Iterable
from pathlib import Path

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import to_text
from git_tbase.system import posix


def log_faults(streamed: Iterable[str], folder: Path, run_log: Path) -> None:
    """Log the faults in the probe's streams, and those of children that left a file in `folder` instead."""
    faults = {*streamed, *(to_text(path.read_bytes()) for path in folder.glob("*.fault"))}
    for fault in sorted(faults):
        text = f"a fault in tbase's tracer; the tests that it touched run after every change:\n{fault}"
        log.debug("%s", text)
        with (
            suppress_and_log(OSError),
            open(posix.append_privately(run_log), "a", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.write(f"tbase: {text}\n")

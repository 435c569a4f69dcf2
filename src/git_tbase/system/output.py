"""Sending a child's output to the run's log file and to the user."""

import codecs
from pathlib import Path

from git_tbase.core.events import Events
from git_tbase.core.model import to_bytes
from git_tbase.system import posix
from git_tbase.system.folders import private

LOG_LIMIT = 64 * 2**20


class Output:
    """Passes output on to the log file and the events. A log that cannot be written only costs a warning."""

    def __init__(self, log: Path, events: Events) -> None:
        self._log = log
        self._events = events
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._logging = True

    def heading(self, text: str) -> None:
        """Write a line to the log file only."""
        self._append(to_bytes(f"{text}\n"))

    def write(self, data: bytes) -> None:
        self._append(data)
        self._events.output(self._decoder.decode(data))

    def _append(self, data: bytes) -> None:
        """Append to the log file, and stop for good at `LOG_LIMIT` or at the first error."""
        if not self._logging:
            return
        try:
            private(self._log.parent)
            with open(posix.append_privately(self._log), "ab") as file:
                room = LOG_LIMIT - file.tell()
                if room >= 0:
                    file.write(data[:room])
                if 0 <= room < len(data):
                    file.write(f"\n[tbase: the log is cut here, at {LOG_LIMIT >> 20} MB]\n".encode())
                    self._events.warn(f"the log was cut at {LOG_LIMIT >> 20} MB; -v shows all of the output")
                self._logging = room >= len(data)
        except OSError as error:
            self._logging = False
            self._events.warn(f"cannot write the log {self._log} ({error.strerror}); -v shows the output")

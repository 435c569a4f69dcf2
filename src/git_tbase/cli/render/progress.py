"""Live progress: one redrawn line on a terminal, else a plain line now and then."""

import time
from typing import TYPE_CHECKING, TextIO

from git_tbase.cli.render.text import count, duration, safe

if TYPE_CHECKING:
    from rich.status import Status

# A short run is over before a spinner would help, and rich is slow to import.
QUIET_SECONDS = 1.0
PLAIN_SECONDS = 10.0


class Progress:
    """The progress of one run. `tests` and `seconds` are estimates; `live` redraws one line."""

    def __init__(
        self, stream: TextIO, title: str, tests: int | None, seconds: float | None, live: bool
    ) -> None:
        self._stream = stream
        self._title = title
        self._tests = tests
        self._seconds = seconds
        self._live = live
        self._started = time.monotonic()
        self._next_draw = QUIET_SECONDS if live else 2 * QUIET_SECONDS
        self._done = self._failed = 0
        self._status: Status | None = None

    def advance(self, done: int, failed: int, total: int | None) -> None:
        self._done, self._failed, self._tests = done, failed, total or self._tests

    def draw(self) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed < self._next_draw:
            return
        line = safe(f"tbase: {self._title}: {self._describe(elapsed)}")
        if not self._live:
            print(line, file=self._stream, flush=True)
            self._next_draw = elapsed + PLAIN_SECONDS
            return
        from rich.console import Console
        from rich.text import Text

        text = Text(line, no_wrap=True, overflow="ellipsis")
        if self._status is None:
            self._status = Console(file=self._stream).status(text, refresh_per_second=5)
            self._status.start()
        self._status.update(text)

    def clear(self) -> None:
        if self._status is not None:
            self._status.stop()
            self._status = None

    def _describe(self, elapsed: float) -> str:
        done, tests = self._done, self._tests
        parts = []
        if done:
            parts.append(f"{done:,} of {tests:,} done" if tests and done <= tests else f"{done:,} done")
            parts.append(f"{self._failed:,} failed")
        elif tests:
            parts.append(count(tests, "test"))
        left = (self._seconds or 0) - elapsed
        if left <= 0 and tests and 0 < done < tests:  # slower than recorded, or never recorded
            left = (self._seconds or elapsed * tests / done) * (1 - done / tests)
        parts.append(f"about {duration(left)} left" if left >= 0.5 else f"{duration(elapsed)} so far")
        return ", ".join(parts)

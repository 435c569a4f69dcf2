"""How the core reports what is going on without printing."""

from typing import Protocol


class Events(Protocol):
    """Receives warnings and progress. The console prints them, and the background worker drops them."""

    def warn(self, text: str) -> None:
        """One line on what makes this run slow or its answer weak, with the cure. Said once."""

    def begin(self, title: str, tests: int | None = None, seconds: float | None = None) -> None:
        """A run of tests starts; `tests` and `seconds` are what the records lead us to expect."""

    def advance(self, done: int, failed: int, total: int | None = None) -> None:
        """The current run's totals so far."""

    def end(self) -> None:
        """The current run is over."""

    def output(self, text: str) -> None:
        """A piece of the runner's own output."""

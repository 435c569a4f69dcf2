"""What the probe tells the part that watches the tests' dependencies."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from ..report.untraced import Usage

if TYPE_CHECKING:
    from .suites import Place


class Observer:
    """Ignores it all. The owner of a set-up is a test class or a module's name."""

    def start(self) -> None:
        """This process is about to load or run the tests."""

    def become_worker(self) -> None:
        """This process runs tests that another one has loaded."""

    def discovering(self, pattern: str) -> None:
        """The loader searches for files with such names."""

    def searching(self, path: str) -> None:
        """The loader looks at this path on behalf of the file that is being loaded."""

    def loading(self, file: str) -> AbstractContextManager[None]:
        return nullcontext()

    def collected(self, files: Iterable[str]) -> None:
        """The tests of these files are known."""

    def checking(self) -> AbstractContextManager[None]:
        """The framework checks the project before it runs a test."""
        return nullcontext()

    def setting_up(self, owner: type | str) -> AbstractContextManager[None]:
        return nullcontext()

    def tearing_down(self, owner: type | str) -> AbstractContextManager[None]:
        return nullcontext()

    def begin(self, test: Any, place: Place) -> None:
        """A test starts, or would if its set-up had passed."""

    def end(self, place: Place) -> None:
        """That test is over."""

    def finish(self) -> None:
        """A suite has run, or the process ends. More may follow."""

    def finish_step(self) -> None:
        """The process ends, and was a step of the command that ran no test."""


class Untraced(Observer):
    """Has the usage reported after collection, after each test and at the end."""

    def __init__(self, usage: Usage) -> None:
        self.usage = usage

    def collected(self, files: Iterable[str]) -> None:
        self.usage.report()

    def end(self, place: Place) -> None:
        self.usage.report()

    def finish(self) -> None:
        self.usage.report()

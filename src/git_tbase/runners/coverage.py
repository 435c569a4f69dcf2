"""What a runner that can measure coverage tells the engine. `core/coverage.py` has the words."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from git_tbase.core.coverage import Summary
from git_tbase.core.events import Events
from git_tbase.core.model import FileCoverage
from git_tbase.scratch.context import RunContext


class Meter:
    """How one snapshot's coverage is measured. This plain kind needs a run of the whole suite.

    The runner then puts its tool's figure into `Report.figure`.
    """

    options: Mapping[str, Any] = MappingProxyType({"whole": True})
    """For `Request.coverage`."""
    settings = "whole"
    """Stands for all that decides what is measured. Only records with the same are joined."""
    has_threshold = True

    def reads(self, path: str) -> bool:
        """Return whether a file that no test depends on may still change the figure."""
        return False


class LineMeter(Meter, ABC):
    """A meter whose runner fills in `Result.covered` and `Report.covered`, so that tests can be replayed."""

    @abstractmethod
    def is_source(self, path: str) -> bool:
        """Return whether a file is code of this language."""

    @abstractmethod
    def dependencies(self, units: Collection[str]) -> dict[str, str]:
        """Return those of these units that the snapshot has, each with what a trace holds if it ran."""

    @abstractmethod
    def summary(
        self,
        items: Iterable[str],
        known: Iterable[FileCoverage],
        file: str | None,
        context: RunContext,
        events: Events,
    ) -> Summary:
        """Report on `items` as the project's own tool would. A `known` file is not analysed again.

        `file` is a name that chooses the format of `Summary.file`.
        """

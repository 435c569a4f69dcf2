"""What a change is found to reach, and by which steps."""

from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.core.model import Reason


class Explanation(NamedTuple):
    cause: str
    chain: tuple[str, ...]
    clause: str = "which you changed"

    def then(self, step: str) -> "Explanation":
        return self._replace(chain=(*self.chain, step))

    def reason(self, summary: str) -> Reason:
        return Reason(self.cause, summary, self.chain)


@dataclass
class Invalidated:
    """The first trail to anything is kept, and it is among the shortest."""

    dependencies: dict[str, Explanation] = field(default_factory=dict)
    """Needs that no longer hold."""
    imports: dict[str, Explanation] = field(default_factory=dict)
    """Files that may no longer import, or may now import others."""
    files: dict[str, Explanation] = field(default_factory=dict)
    """Files that may hold other tests."""
    folders: dict[str, Explanation] = field(default_factory=dict)
    """Folders all of whose tests must run."""

    def hit(self, dependency: str, explanation: Explanation) -> None:
        self.dependencies.setdefault(dependency, explanation)


class Everything(Exception):
    """The change can reach any test."""

    def __init__(self, explanation: Explanation, summary: str, note: str | None = None) -> None:
        self.reason, self.note = explanation.reason(summary), note

"""What a change is found to reach, and by which steps."""

from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.core.model import Reason


class Trail(NamedTuple):
    cause: str
    chain: tuple[str, ...]
    clause: str = "which you changed"

    def then(self, step: str) -> "Trail":
        return self._replace(chain=(*self.chain, step))

    def reason(self, summary: str) -> Reason:
        return Reason(self.cause, summary, self.chain)


@dataclass
class Findings:
    """The first trail to anything is kept, and it is among the shortest."""

    needs: dict[str, Trail] = field(default_factory=dict)
    """Needs that no longer hold."""
    imports: dict[str, Trail] = field(default_factory=dict)
    """Files that may no longer import, or may now import others."""
    files: dict[str, Trail] = field(default_factory=dict)
    """Files that may hold other tests."""
    folders: dict[str, Trail] = field(default_factory=dict)
    """Folders all of whose tests must run."""

    def hit(self, need: str, trail: Trail) -> None:
        self.needs.setdefault(need, trail)


class Everything(Exception):
    """The change can reach any test."""

    def __init__(self, trail: Trail, summary: str, note: str | None = None) -> None:
        self.reason, self.note = trail.reason(summary), note

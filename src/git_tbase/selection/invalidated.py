"""What a change is found to reach, and by which steps."""

from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.core.model import Reason
from git_tbase.selection.rules import Rule


class Explanation(NamedTuple):
    """The steps from a change to something that it affects."""

    cause: str
    clause: str = "which you changed"
    chain: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    """The rule behind each step of `chain`."""

    def then(self, rule: Rule, step: str) -> "Explanation":
        """Return this explanation with one more step."""
        return Explanation(self.cause, self.clause, (*self.chain, step), (*self.rules, rule))

    def reason(self, summary: str) -> Reason:
        """Return the reason for running a test, of which `summary` is said."""
        return Reason(self.cause, summary, self.chain, self.rules)


@dataclass
class Invalidated:
    """What a change affects. Each thing keeps its first explanation, which is among the shortest."""

    dependencies: dict[str, Explanation] = field(default_factory=dict)
    """Dependencies that may now give a test something else."""
    imports: dict[str, Explanation] = field(default_factory=dict)
    """Files that may no longer import, or may now import others."""
    files: dict[str, Explanation] = field(default_factory=dict)
    """Files that may hold other tests."""
    folders: dict[str, Explanation] = field(default_factory=dict)
    """Folders all of whose tests must run."""
    followed: set[tuple[str, str]] = field(default_factory=set)
    """Shared work, each with a dependency whose effect on it was followed exactly.

    That dependency does not invalidate the rest of the work.
    """

    def hit(self, dependency: str, explanation: Explanation) -> None:
        """Note that `dependency` is invalidated."""
        self.dependencies.setdefault(dependency, explanation)


class Everything(Exception):
    """Ends an analysis that has found that the change can reach any test."""

    def __init__(self, explanation: Explanation, summary: str, note: str | None = None) -> None:
        self.reason, self.note = explanation.reason(summary), note

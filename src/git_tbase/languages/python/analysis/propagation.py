"""The queue of facts that are still to be followed, and what following the others has invalidated."""

from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from git_tbase.languages.python.analysis.facts import Fact, PartChanged
from git_tbase.languages.python.analysis.loading import Loading
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.references import Found, References
from git_tbase.languages.python.analysis.side_effects import SideEffects
from git_tbase.languages.python.analysis.sources import Sources
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation, Invalidated
from git_tbase.selection.rules import Rule


class Project:
    """The record and the source code, as the rules look things up in them."""

    def __init__(self, record: RecordView, sources: Sources, every_module: Sources, loading: Loading) -> None:
        self.record, self.sources, self.loading = record, sources, loading
        self.every_module = every_module
        """With the files that no test loaded. It serves only to find the file behind an import."""
        self.references = References(sources, record)
        self.effects = SideEffects(sources, loading)
        self.old_outlines: dict[str, Outline] = {}
        """The edited files, as the record saw them."""


class Side(Enum):
    """Some changes take two things to notice, such as running a reader of a member and holding the object.

    The two conditions are followed apart, and the tests that meet both are selected.
    """

    READERS = auto()
    HOLDERS = auto()


class Pair(NamedTuple):
    """The facts from which the two sides start."""

    readers: Fact
    holders: Fact
    explanation: Explanation


class Propagation:
    """Follows facts, each once and the nearest first. With a `side`, it follows only that side of a pair."""

    def __init__(self, project: Project, side: Side | None = None) -> None:
        self.project, self.side = project, side
        self.invalidated = Invalidated()
        self.pairs: dict[Rule, list[Pair]] = {}
        """Left for `assess`, which follows the sides of all the pairs of one rule together."""
        self._seen: set[Fact] = set()
        self._queue: deque[tuple[Fact, Explanation]] = deque()

    def add(self, fact: Fact, explanation: Explanation) -> None:
        """Queue `fact`, unless it has been found before."""
        if fact not in self._seen:
            self._seen.add(fact)
            self._queue.append((fact, explanation))

    def add_pair(
        self, rule: Rule, readers: Fact, holders: Fact, explanation: Explanation, narrower: Side | None = None
    ) -> None:
        """Note that only the tests which both facts reach are affected.

        On one side of an earlier pair, only one fact is followed: the `narrower`, or else that of this side.
        """
        if self.side is None:
            self.pairs.setdefault(rule, []).append(Pair(readers, holders, explanation))
        else:
            self.add(readers if (narrower or self.side) is Side.READERS else holders, explanation)

    def side_of(self, pairs: list[Pair], side: Side) -> "Propagation":
        """Return a propagation that starts from one side of `pairs`, and skips what this one has followed."""
        other = Propagation(self.project, side)
        other._seen = set(self._seen)
        for pair in pairs:
            other.add(pair.readers if side is Side.READERS else pair.holders, pair.explanation)
        return other

    def add_users(self, users: Found, rule: Rule, action: str, explanation: Explanation) -> None:
        """Queue each of the `users`. `action` says what they do, as in "uses LIMIT"."""
        for outline, part in users:
            if PartChanged(outline, part) not in self._seen:
                step = f"{outline.path}:{part.line}: {part.title} {action}"
                self.add(PartChanged(outline, part), explanation.then(rule, step))

    def hit(self, kind: DependencyKind, *what: str, explanation: Explanation) -> None:
        """Invalidate one dependency."""
        self.invalidated.hit(kind.of(*what), explanation)

    def follow(
        self, rules: Mapping[type[Fact], Callable[["Propagation", Any, Explanation], None]], most: int
    ) -> bool:
        """Apply its rule to each fact in turn, `most` times at most. Return whether that left none."""
        for _ in range(most):
            if not self._queue:
                break
            fact, explanation = self._queue.popleft()
            rules[type(fact)](self, fact, explanation)
            for path in sorted(self.project.references.unparsed):
                step = f"{path} may use it, and is in a syntax that tbase's Python cannot read"
                self.hit(DependencyKind.MODULE, path, explanation=explanation.then(Rule.UNPARSED, step))
        return not self._queue

"""Reading the probe's streams, and naming the work that tests share after its content."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from git_tbase.core.model import SHARED, Trace, digest
from git_tbase.selection.dependencies import CHILD_PROCESS, IMPORT_ORIGIN, DependencyKind

LABEL = "@"
"""A word that starts so stands for the dependencies of a scope: an import, a fixture, a cache or a child."""


class Table:
    """The words of one file's tests."""

    def __init__(self) -> None:
        self.bits: dict[str, int] = {}
        self.tests: dict[str, int] = {}
        self.collection: int | None = None

    def mask(self, words: list[str]) -> int:
        """Return the bits of `words`, giving a new word the next free one."""
        for word in set(words).difference(self.bits):
            self.bits[word] = 1 << len(self.bits)
        return sum(map(self.bits.__getitem__, words))


class Streams:
    """The words that all the processes of one run wrote, by test file, by scope and by fact."""

    def __init__(self, folder: Path) -> None:
        self.scopes: dict[str, set[str]] = defaultdict(set)
        self.facts: dict[str, set[str]] = defaultdict(set)
        self.tables: dict[str, Table] = defaultdict(Table)
        for path in folder.glob("*.trace"):
            self._read(path)

    def _read(self, path: Path) -> None:
        known: list[str] = []
        with path.open("rb") as lines:
            for line in lines:
                try:
                    kind, key, old, new = json.loads(line)
                    words = [*map(known.__getitem__, old), *new]
                except (ValueError, IndexError):  # the process was killed as it wrote
                    self.scopes[f"@child:{path.name.partition('.')[0]}"].add(
                        DependencyKind.OPAQUE.of("python")
                    )
                    return
                known += new
                if kind == "process":
                    known = []
                elif kind == "test":
                    table = self.tables[key[0]]
                    table.tests[key[1]] = table.tests.get(key[1], 0) | table.mask(words)
                elif kind == "collection":
                    table = self.tables[key]
                    table.collection = (table.collection or 0) | table.mask(words)
                else:
                    (self.scopes if kind == "scope" else self.facts)[key].update(words)


class TraceBuilder:
    """Turns the probe's words into dependencies; `translate` does so for all but labels."""

    def __init__(self, scopes: dict[str, set[str]], translate: Callable[[str], Iterable[str]]) -> None:
        self.scopes, self.translate = scopes, translate
        self.shared: dict[str, tuple[str, ...]] = {}
        self.meanings: dict[str, tuple[str, ...]] = {}

    def traces(self, table: Table) -> tuple[dict[str, Trace], Trace | None]:
        """Return the trace of each test of a file, and that of loading the file."""
        meanings = [self.meaning(word) for word in table.bits]
        dependencies = tuple(sorted({dependency for meaning in meanings for dependency in meaning}))
        bit_of = {dependency: 1 << place for place, dependency in enumerate(dependencies)}
        bits = [sum(map(bit_of.__getitem__, meaning)) for meaning in meanings]

        def trace(mask: int) -> Trace:
            result, digits = 0, bin(mask)[:1:-1]
            place = digits.find("1")
            while place >= 0:
                result |= bits[place]
                place = digits.find("1", place + 1)
            return Trace(dependencies, result)

        tests = {id: trace(mask) for id, mask in table.tests.items()}
        return tests, None if table.collection is None else trace(table.collection)

    def meaning(self, word: str) -> tuple[str, ...]:
        """Return the dependencies that a word stands for."""
        if word not in self.meanings:
            if word.startswith(LABEL):
                for cycle in self._cycles(word):
                    self._name(cycle)
            else:
                self.meanings[word] = tuple(set(self.translate(word)))
        return self.meanings[word]

    def words(self, label: str) -> set[str]:
        """Return the words that a label stands for."""
        kind, _, what = label.partition(":")
        if kind == "@module":
            own = (DependencyKind.MODULE.of(what), DependencyKind.ORIGIN.of(IMPORT_ORIGIN + what))
            return {*own, *self.scopes.get(label, ())}
        if kind == "@child" and label in self.scopes:
            return {CHILD_PROCESS, *self.scopes[label]}
        # A child that wrote no trace, or work that the run was aborted in.
        return self.scopes.get(label, {DependencyKind.OPAQUE.of("python")})

    def _name(self, cycle: set[str]) -> None:
        """Give scopes that refer to each other one shared dependency, named by a digest of its members."""
        words = {word for label in cycle for word in self.words(label)} - cycle
        dependencies = tuple(sorted({dependency for word in words for dependency in self.meaning(word)}))
        if len(dependencies) > 1:
            name = SHARED + digest("\0".join(dependencies))
            self.shared[name] = dependencies
            dependencies = (name,)
        self.meanings.update(dict.fromkeys(cycle, dependencies))

    def _cycles(self, start: str) -> Iterator[set[str]]:
        """Tarjan's strongly connected components, each after those that it refers to. Imports have cycles."""
        lowest, path = {start: 0}, [start]
        work = [(start, 0, iter(self.words(start)))]
        while work:
            label, place, words = work[-1]
            for word in words:
                if not word.startswith(LABEL) or word in self.meanings:
                    continue
                if word not in lowest:
                    lowest[word] = len(path)
                    work.append((word, len(path), iter(self.words(word))))
                    path.append(word)
                    break
                lowest[label] = min(lowest[label], lowest[word])
            else:
                work.pop()
                if lowest[label] == place:
                    yield set(path[place:])
                    del path[place:]
                else:
                    lowest[work[-1][0]] = min(lowest[work[-1][0]], lowest[label])

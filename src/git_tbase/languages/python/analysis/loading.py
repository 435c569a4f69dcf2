"""What loading the code was seen to do: in the record's runs, and in a run that only loaded the head."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from posixpath import basename, dirname

from git_tbase.core.model import WITHHELD, Facts, Load
from git_tbase.core.paths import is_under
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.sources import Sources, module_of
from git_tbase.selection.dependencies import ANY_NAME, DependencyKind

A_LIBRARY = ANY_NAME


class Observed:
    """The facts of the probe's `definitions.py` and `members.py`. Each is `PATH:NAME`, and some words.

    A record has those of all the runs that it was joined from, so a word counts if any run wrote it.
    """

    def __init__(self, facts: Facts) -> None:
        self.loaded = frozenset(facts.get("loaded", ()))
        """The modules that were imported without an error, by a process that runs tests."""
        whole = {} if WITHHELD in facts.get("asked", ()) else facts
        self._words = cache(lambda kind: _by_subject(whole.get(kind, ())))

    def holders(self, path: str, name: str) -> set[str] | None:
        """Return what held a top-level value when its module had been imported; None if that is not known."""
        return self._words("holders").get(f"{path}:{name}")

    def is_constant(self, path: str, owner: str, name: str) -> bool:
        """Return whether a class held this member as plain data."""
        return name in self._words("constants").get(f"{path}:{owner}", ())

    def library_may_use(self, path: str, owner: str, name: str) -> bool:
        """Return whether a library has a use for a member of this name, whether or not the class has one."""
        subject = f"{path}:{owner}"
        bases = self._words("classes").get(subject)
        asked = {word for kind in ("asked", "spelled") for word in self._words(kind).get(subject, ())}
        if bases is None or name in asked or ANY_NAME in asked:
            return True
        offers = (offer for base in bases for offer in self._words("offers").get(base, [ANY_NAME]))
        return any(offer == name or ("*" in offer and fnmatchcase(name, offer)) for offer in offers)


def _by_subject(facts: Iterable[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for fact in facts:
        path, colon, rest = fact.rpartition(":")
        name, *words = rest.split(" ")
        found.setdefault(path + colon + name, set()).update(words)
    return found


class Loading:
    """Answers for either version of a file, and notes the modules of the head that it is asked about.

    With no facts of the head, the answers are the worst that loading may show, or with `hopes` the best.
    """

    def __init__(self, record: RecordView, sources: Sources, head: Facts | None, hopes: bool) -> None:
        self._record, self._sources, self._hopes = record, sources, hopes
        self.base, self._head = Observed(record.record.discovery), Observed(head or {})
        self.asked: set[str] = set()

    def _is_old(self, outline: Outline) -> bool:
        return outline is not self._sources.outline(outline.path)

    def holders(self, outline: Outline, name: str) -> set[str]:
        """Return the module's other names that hold its top-level value `name`, or else `A_LIBRARY`."""
        holders = before = self.base.holders(outline.path, name)
        if not self._is_old(outline) and A_LIBRARY not in (before or ()):
            self.asked.add(outline.path)
            holders = (before or set()) if self._hopes else self._head.holders(outline.path, name)
        return {A_LIBRARY} if holders is None else holders.union(before or ())

    def is_constant(self, outline: Outline, owner: str, name: str) -> bool:
        """Return whether the class holds this member as plain data, and has made no field of it."""
        if self._is_old(outline):
            return self.base.is_constant(outline.path, owner, name)
        self.asked.add(outline.path)
        return self._hopes or self._head.is_constant(outline.path, owner, name)

    def still_imports(self, path: str) -> bool:
        """Return whether the head's module is known to import without an error."""
        self.asked.add(path)
        return self._hopes or path in self._head.loaded


def load_for(paths: Iterable[str], record: RecordView, files: Iterable[str]) -> Load:
    """Return what to load of the head, which has these `files`, to import the modules at `paths`."""
    present = set(files)
    names = {name.replace(".", "/"): name for name in record.all(DependencyKind.IMPORT)}
    tests, modules = set(), []
    for path in sorted(present.intersection(paths)):
        if basename(path) == "conftest.py":
            below = (
                file for file in record.record.groups if is_under(file, dirname(path)) and file in present
            )
            tests.update(list(below)[:1])
        elif path in record.record.groups or record.is_test_file(path):
            tests.add(path)
        else:
            # The name that it was imported by. A new module comes with the one that imports it.
            parts = module_of(path).split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            modules += [names[ending] for ending in endings if ending in names][:1]
    return Load(frozenset(tests), tuple(modules))

"""Finding the tests that use a constant or a class. No trace shows that, so the source must."""

from collections.abc import Iterator

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import Record
from git_tbase.languages.python.analysis.assess import suppose
from git_tbase.languages.python.analysis.facts import NameChanged
from git_tbase.languages.python.analysis.outline import Aspect
from git_tbase.languages.python.analysis.sources import Unreadable, parse
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.protocol import Change, Reader, Subject


def readers(record: Record, subject: Subject, read: Reader, rules: FileRules) -> list[str] | None:
    """Return the tests that a change to the subject's values would reach; None if it holds no value."""
    values = [value for value in _values(subject, read) if subject.name in (None, value.name)]
    if not values:
        return None
    nothing = Change(record.files, frozenset(), lambda path: None, read, frozenset(), lambda path: False)
    impact = suppose(record, nothing, rules, values)
    forced = rules.forced(()) or (lambda result: None)
    reached = (result for result in record.results() if impact.everything or result.id in impact.tests)
    return [result.id for result in reached if result.is_test and not forced(result)]


def _values(subject: Subject, read: Reader) -> Iterator[NameChanged]:
    """Yield the top-level variables and classes of the subject's files."""
    for path, source in read(path for path in subject.paths if path.endswith(".py")).items():
        with suppress_and_log(Unreadable):
            for part in parse(path, source).parts:
                if part.aspect in (Aspect.STATEMENT, Aspect.CLASS) and not part.owner:
                    # Python reads some names, such as `__all__`, for every importer.
                    names = (name for name in part.names if subject.name or not name.startswith("__"))
                    yield from (NameChanged(path, name) for name in names)

"""What the difference between a record and a snapshot can do to that record's tests."""

from collections.abc import Iterator

from git_tbase.core.model import Impact, Reason, Record, Trace
from git_tbase.languages.python.analysis.paths import Paths
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Invalidated
from git_tbase.selection.protocol import Change
from git_tbase.selection.reach import Reach


def assess(record: Record, change: Change, rules: FileRules) -> Impact:
    known, invalidated = RecordView(record), Invalidated()
    paths = Paths(known, change, rules, invalidated)
    try:
        paths.follow()
    except Everything as everything:
        return Impact(everything.reason, notes=tuple(filter(None, [everything.note])))
    for dependency in sorted(change.stale):
        invalidated.hit(dependency, external_state.explanation_of(dependency))
    changed = Reach(invalidated.dependencies, record.shared)
    imports = _Imports(record, invalidated)
    forced = rules.forced(change.paths)

    tests: dict[str, Reason] = {}
    files = {
        path: explanation.reason(f"is in {path}, {explanation.clause}")
        for path, explanation in invalidated.files.items()
    }
    for file, group in record.groups.items():
        whole = changed.reason(group.collection) or _by_folder(file, invalidated)
        reloaded, untried = imports.split(group.collection)
        if reloaded := whole or reloaded:
            files.setdefault(file, reloaded)
        tables = {id(result.trace.table): result.trace.table for result in group.results if result.trace}
        reaches = [reach for reach in (changed, *untried) if any(map(reach.hits_in, tables.values()))]
        for result in group.results if reaches or whole or forced else ():
            own = (reach.reason(result.trace) for reach in reaches)
            reason = next(filter(None, own), whole) or (forced(result) if forced else None)
            if reason:
                tests[result.id] = reason
    if any(changed.reason(group.collection) for group in record.groups.values()):
        # What has changed may be what kept pytest from collecting these.
        reason = next(iter(files.values()))
        files |= {path: reason for path in change.files if path not in files and _passed_over(known, path)}
    return Impact(None, tests, files, tuple(_notes(invalidated)))


def _by_folder(file: str, invalidated: Invalidated) -> Reason | None:
    for folder, explanation in invalidated.folders.items():
        if not folder or file.startswith(f"{folder}/"):
            return explanation.reason(f"lies under {explanation.cause}, {explanation.clause}")
    return None


class _Imports:
    """The modules that may no longer import. Collection tries those that it loads, a test the others."""

    def __init__(self, record: Record, invalidated: Invalidated) -> None:
        self._each = [
            Reach({DependencyKind.MODULE.of(path): explanation}, record.shared)
            for path, explanation in invalidated.imports.items()
        ]

    def split(self, collection: Trace | None) -> tuple[Reason | None, list[Reach]]:
        """Why to collect a file again, and the modules that this would not try."""
        reasons = [reach.reason(collection) for reach in self._each]
        untried = [reach for reach, reason in zip(self._each, reasons, strict=True) if reason is None]
        return next(filter(None, reasons), None), untried


def _passed_over(known: RecordView, path: str) -> bool:
    return path not in known.record.groups and known.is_test_file(path)


def _notes(invalidated: Invalidated) -> Iterator[str]:
    prefix = DependencyKind.OPAQUE.of("")
    programs = sorted(
        {
            dependency.removeprefix(prefix) or "python"
            for dependency in invalidated.dependencies
            if dependency.startswith(prefix)
        }
    )
    if programs:
        yield (
            f"tests that start {', '.join(programs[:5])} run after every change, since no trace can follow"
            " them there: list the files that no test needs under `ignore`"
        )

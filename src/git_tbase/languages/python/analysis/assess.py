"""What the difference between a record and a snapshot can do to that record's tests."""

from collections.abc import Iterator
from itertools import chain

from git_tbase.core.globs import matcher
from git_tbase.core.model import Impact, Reason, Record, Trace
from git_tbase.core.settings import Suite
from git_tbase.languages.python.analysis.paths import Change, Paths
from git_tbase.languages.python.analysis.record_view import Known
from git_tbase.selection.dependencies import Need
from git_tbase.selection.invalidated import Everything, Findings, Trail
from git_tbase.selection.reach import Reach

__all__ = ["Change", "assess"]

_ALWAYS = Reason("the `always` setting", "is listed under `always`")


def assess(record: Record, change: Change, suite: Suite) -> Impact:
    known, findings = Known(record), Findings()
    paths = Paths(known, change, suite, findings)
    try:
        paths.follow()
    except Everything as everything:
        return Impact(everything.reason, notes=tuple(filter(None, [everything.note])))
    for need in sorted(change.stale):
        findings.hit(need, _outside(need))
    changed = Reach(findings.needs, record.shared)
    imports = _Imports(record, findings)
    rules = list(_rules(paths.paths, suite))

    tests: dict[str, Reason] = {}
    files = {path: trail.reason(f"is in {path}, {trail.clause}") for path, trail in findings.files.items()}
    for file, group in record.groups.items():
        whole = changed.reason(group.collection) or _by_folder(file, findings)
        reloaded, untried = imports.split(group.collection)
        if reloaded := whole or reloaded:
            files.setdefault(file, reloaded)
        tables = {id(result.trace.table): result.trace.table for result in group.results if result.trace}
        reaches = [reach for reach in (changed, *untried) if any(map(reach.hits_in, tables.values()))]
        for result in group.results if reaches or whole or rules else ():
            own = (reach.reason(result.trace) for reach in reaches)
            ruled = (reason for globs, reason in rules if matcher(globs)(file) or matcher(globs)(result.id))
            if reason := next(filter(None, chain(own, [whole], ruled)), None):
                tests[result.id] = reason
    if any(changed.reason(group.collection) for group in record.groups.values()):
        # What has changed may be what kept pytest from collecting these.
        reason = next(iter(files.values()))
        files |= {path: reason for path in change.files if path not in files and _passed_over(known, path)}
    return Impact(None, tests, files, tuple(_notes(findings)))


def _outside(need: str) -> Trail:
    kind, _, what = need.split(":", 2)
    cause = {Need.VARIABLE: f"${what}", Need.ENVIRONMENT: "the environment"}.get(Need(kind), what)
    cause = cause.replace("\0", "%")
    return Trail(cause, (f"{cause} is not as it was, outside what git tracks",), "which has changed")


def _rules(paths: list[str], suite: Suite) -> Iterator[tuple[tuple[str, ...], Reason]]:
    for pattern, globs in suite.watch.items():
        if path := next(filter(matcher((pattern,)), paths), None):
            yield globs, Reason(path, f"is set to `watch` {path}, which you changed", (f"{path} changed",))
    if suite.always:
        yield suite.always, _ALWAYS


def _by_folder(file: str, findings: Findings) -> Reason | None:
    for folder, trail in findings.folders.items():
        if not folder or file.startswith(f"{folder}/"):
            return trail.reason(f"lies under {trail.cause}, {trail.clause}")
    return None


class _Imports:
    """The modules that may no longer import. Collection tries those that it loads, a test the others."""

    def __init__(self, record: Record, findings: Findings) -> None:
        self._each = [
            Reach({Need.MODULE.of(path): trail}, record.shared) for path, trail in findings.imports.items()
        ]

    def split(self, collection: Trace | None) -> tuple[Reason | None, list[Reach]]:
        """Why to collect a file again, and the modules that this would not try."""
        reasons = [reach.reason(collection) for reach in self._each]
        untried = [reach for reach, reason in zip(self._each, reasons, strict=True) if reason is None]
        return next(filter(None, reasons), None), untried


def _passed_over(known: Known, path: str) -> bool:
    return path not in known.record.groups and known.is_test_file(path)


def _notes(findings: Findings) -> Iterator[str]:
    prefix = Need.OPAQUE.of("")
    programs = sorted(
        {need.removeprefix(prefix) or "python" for need in findings.needs if need.startswith(prefix)}
    )
    if programs:
        yield (
            f"tests that start {', '.join(programs[:5])} run after every change, since no trace can follow"
            " them there: list the files that no test needs under `ignore`"
        )

"""What must run, beyond the tests that a change reaches, for coverage to be that of a full run."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from git_tbase.core.coverage import items_of, path_of, unit_of
from git_tbase.core.model import Group, Outcome, Reason, Record, Result, changed_paths, dependencies_of
from git_tbase.core.plan import Plan, ReplaySource
from git_tbase.engine.coverage.doubts import Users, holding
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.coverage import LineMeter
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.file_rules import FileRules

EDITED_CODE = Reason("coverage", "ran code that you changed, so its coverage is measured again")
IMPORTS_EDITED_CODE = Reason("coverage", "imports a module that you changed, which may now run other lines")
WHOLE_SUITE = Reason(
    "coverage", "runs because only the whole suite shows whether coverage meets its threshold"
)
_NO_COVERAGE = "no record has coverage with today's settings (`git tbase baseline --coverage` makes one)"
NO_COVERAGE = Reason(_NO_COVERAGE, f"cannot be replayed: {_NO_COVERAGE}")


def serves(suite: OpenSuite, record: Record, target: Target) -> bool:
    """Return whether the record has the coverage that a run of `target` needs, if it needs any."""
    coverage = record.header.coverage
    return suite.meter is None or (coverage is not None and coverage.settings == suite.meter(target).settings)


def why_no_record(suite: OpenSuite) -> Reason | None:
    """Return the reason to give if no record serves, although some would without coverage."""
    return NO_COVERAGE if suite.meter and any(header.complete for header in suite.records.usable) else None


def widened(suite: OpenSuite, target: Target, plan: Plan) -> Plan:
    """Return `plan` with the tests whose lines cannot be replayed, and the files that must be loaded."""
    meter = suite.meter(target) if suite.meter else None
    if meter is None or same_figure(suite, target, plan):
        return plan
    if not isinstance(meter, LineMeter):
        is_whole = plan.files is None and not plan.replayed
        return plan if is_whole else plan.running(plan.replayed.values(), WHOLE_SUITE)
    if stale := out_of_date(meter, plan.replayed.values()):
        plan = plan.running(stale, EDITED_CODE)
    if same_loading(meter, target, plan.sources):
        return plan
    if importers := _late_importers(meter, target, plan):
        plan = plan.running(importers, IMPORTS_EDITED_CODE)
    # Loading is cheap beside the tests, and shows exactly what the imports run.
    return replace(plan, files=None)


def _late_importers(meter: LineMeter, target: Target, plan: Plan) -> list[Result]:
    """Return one test for each edited module that only tests import, and whose own lines are not measured."""
    source = nearest(plan.sources)
    if source is None:
        return []
    record = source.record
    edited = filter(meter.is_source, changed_paths(record.files, target.snapshot.files))
    loaded = dependencies_of((Group((), group.collection) for group in record.groups.values()), record.shared)
    users, found = Users(record.shared), []
    for path in edited:
        module = DependencyKind.MODULE.of(path)
        tests = [] if module in loaded or path in record.reported else users.of(module, record.results())
        if all(test.id in plan.replayed for test in tests):
            found += tests[:1]
    return found


def out_of_date(meter: LineMeter, results: Collection[Result]) -> list[Result]:
    """Return the tests whose lines are unknown, or lie in code that has been edited since."""
    items = items_of(result.covered for result in results)
    present = meter.dependencies(set(map(unit_of, items)))
    gone = {item for item in items if unit_of(item) not in present}
    unknown = (
        one for one in results if one.is_test and not one.covered and one.outcome is not Outcome.STOPPED
    )
    return [*unknown, *holding(results, gone)]


def same_loading(meter: LineMeter, target: Target, sources: Iterable[ReplaySource]) -> Record | None:
    """Return the nearest complete record, if loading the suite still runs the lines that it ran there."""
    record, impact, _ = nearest(sources) or (None, None, None)
    if record is None or impact is None or impact.files or impact.everything or not record.covered:
        return None
    units = set(map(unit_of, record.covered))
    # Code that is not measured may decide what the measured code does, and its edits do not show here.
    edited = set(filter(meter.is_source, changed_paths(record.files, target.snapshot.files)))
    is_same = edited <= set(map(path_of, units)) and len(meter.dependencies(units)) == len(units)
    return record if is_same else None


def same_figure(suite: OpenSuite, target: Target, plan: Plan) -> Record | None:
    """Return a record whose figure holds for `target`, since nothing runs and only prose differs."""
    source = nearest(plan.sources)
    if not (suite.meter and plan.idle and source):
        return None
    record, files, meter = source.record, target.snapshot.files, suite.meter(target)
    if record.header.coverage is None or record.header.coverage.percent is None:
        return None
    if any(map(meter.reads, changed_paths(record.files, files))):
        return None
    is_prose = all(map(FileRules(suite.settings).is_prose_or_ignored, suite.changes(record.files, files)))
    has_all = all(plan.replayed.get(old.id) == old for old in record.results())
    return record if is_prose and has_all else None


def nearest(sources: Iterable[ReplaySource]) -> ReplaySource | None:
    """Return the nearest complete source that can replay anything."""
    usable: Sequence[ReplaySource] = [one for one in sources if one.impact.everything is None]
    return next((one for one in usable if one.record.header.complete), None)

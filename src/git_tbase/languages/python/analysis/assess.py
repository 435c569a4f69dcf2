"""Which of a record's tests a change can affect: the analyser from start to end."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from git_tbase.core.model import Impact, Reason, Record
from git_tbase.core.paths import is_under
from git_tbase.languages.python.analysis.facts import Fact
from git_tbase.languages.python.analysis.loading import load_for
from git_tbase.languages.python.analysis.paths import ChangedPaths
from git_tbase.languages.python.analysis.propagation import Pair, Propagation, Side
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.rules import RULES
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import UNSEEN, DependencyKind
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.invalidated import Everything, Explanation, Invalidated
from git_tbase.selection.protocol import Change
from git_tbase.selection.reach import Reach
from git_tbase.selection.rules import Rule

_MOST_NAMES = 5
_FIRST_BATCH = 200
"""How many facts to follow before the first look at how much of the suite they reach."""
_NEARLY_ALL = 0.9


def assess(record: Record, change: Change, rules: FileRules) -> Impact:
    """Return what the change can affect, and what to load of the head if that may show it to be less."""
    view = RecordView(record)
    paths = ChangedPaths(view, change, rules, hopes=change.loaded is None)
    best, asked = _assess(paths, change, rules), paths.run.project.loading.asked
    if change.loaded is not None or not asked:
        return best
    paths = ChangedPaths(view, change, rules, hopes=False)
    worst = _assess(paths, change, rules)
    if best.everything or (not worst.everything and len(best.tests) >= _NEARLY_ALL * len(worst.tests)):
        return worst
    return replace(worst, to_load=load_for(asked | paths.run.project.loading.asked, view, change.files))


def suppose(record: Record, nothing: Change, rules: FileRules, supposed: Iterable[Fact]) -> Impact:
    """Return what the `supposed` facts would affect, where loading does what it did before."""
    paths = ChangedPaths(RecordView(record), nothing, rules, hopes=True)
    for fact in supposed:
        paths.run.add(fact, Explanation("", ""))
    return _assess(paths, nothing, rules)


def _assess(paths: ChangedPaths, change: Change, rules: FileRules) -> Impact:
    """Start from the changed paths, follow the rules to dependencies, and find the traces that hold those."""
    run = paths.run
    try:
        paths.follow()
    except Everything as everything:
        return _whole_suite(everything)
    for dependency in sorted(change.stale):
        run.invalidated.hit(dependency, external_state.explanation_of(dependency))
    impacts = [_follow(run, change)]
    for pairs in run.pairs.values():
        if not impacts[-1].everything:
            impacts.append(_follow_pairs(run, change, pairs))

    tests: dict[str, Reason] = {}
    files: dict[str, Reason] = {}
    if forced := rules.forced(change.paths):
        tests = {
            result.id: reason for result in run.project.record.record.results() if (reason := forced(result))
        }
    for impact in reversed(impacts):  # The first reason is the most direct.
        tests |= impact.tests
        files |= impact.files
    if impacts[-1].everything:
        return replace(impacts[-1], tests=tests)
    return Impact(None, tests, files, tuple(_notes(run)))


def _whole_suite(everything: Everything) -> Impact:
    return Impact(everything.reason, notes=tuple(filter(None, [everything.note])))


def _follow(run: Propagation, change: Change, most_facts: float = math.inf) -> Impact:
    """Follow the rules to the end. Give up past `most_facts`, or once nearly every test is reached."""
    view, batch = run.project.record, _FIRST_BATCH
    try:
        while not run.follow(RULES, batch):
            tests = _impact(run, change).tests
            if tests and (batch > most_facts or len(tests) >= _NEARLY_ALL * view.size):
                cause = Counter(reason.cause for reason in tests.values()).most_common(1)[0][0]
                step = f"the analysis stopped when it had reached {len(tests):,} of {view.size:,} tests"
                why = Explanation(cause).then(Rule.NEARLY_ALL, step)
                return Impact(
                    why.reason(f"runs since your change to {cause} reaches nearly every test"), tests
                )
            batch *= 2
    except Everything as everything:
        return _whole_suite(everything)
    return _impact(run, change)


def _follow_pairs(run: Propagation, change: Change, pairs: list[Pair]) -> Impact:
    """Return what both sides of the pairs reach. Either side alone holds every test that can notice."""
    readers = _follow(run.side_of(pairs, Side.READERS), change)
    if readers.everything:
        holders = _follow(run.side_of(pairs, Side.HOLDERS), change)
        return readers if holders.everything else holders
    if not (readers.tests or readers.files):
        return readers
    # Following a fact costs about as much as running a quick test.
    holders = _follow(run.side_of(pairs, Side.HOLDERS), change, most_facts=len(readers.tests))
    if holders.everything:
        return readers
    return Impact(
        tests={id: reason for id, reason in readers.tests.items() if id in holders.tests},
        files={path: reason for path, reason in readers.files.items() if path in holders.files},
    )


def _impact(run: Propagation, change: Change) -> Impact:
    """Return the tests whose traces hold something invalidated, and the files to collect again."""
    view, invalidated = run.project.record, run.invalidated
    record = view.record
    changed = Reach(invalidated.dependencies, view.shared, invalidated.followed)
    imports = {}
    for path, why in invalidated.imports.items():
        # If a test file no longer loads, what its tests left behind is gone, which breaks no other test.
        shared = view.loading if view.is_test_file(path) else view.shared
        step = why.then(Rule.IMPORT, f"importing {path} may now fail, or load other modules")
        imports[path] = Reach({DependencyKind.MODULE.of(path): step}, shared)
    tests: dict[str, Reason] = {}
    files = {path: why.reason(f"is in {path}, {why.clause}") for path, why in invalidated.files.items()}
    traced_anew: set[str] = set()
    for file, group in record.groups.items():
        whole = _of_collection(changed.reason(group.collection)) or _by_folder(file, invalidated)
        tried = {
            path: reason for path, reach in imports.items() if (reason := reach.reason(group.collection))
        }
        if collect_again := whole or next(iter(tried.values()), None):
            files.setdefault(file, collect_again)
        tables = {id(result.trace.table): result.trace.table for result in group.results if result.trace}
        untried = [
            path
            for path, reach in imports.items()
            if path not in tried and path not in traced_anew and any(map(reach.hits_in, tables.values()))
        ]
        for result in group.results if whole or untried or any(map(changed.hits_in, tables.values())) else ():
            reason = changed.reason(result.trace)
            for path in untried:
                if path not in traced_anew and (imported := imports[path].reason(result.trace)):
                    reason = reason or imported
                    # The first test imports it for all, and its trace shows what the module now uses.
                    if run.project.loading.still_imports(path):
                        traced_anew.add(path)
            if reason := reason or whole:
                tests[result.id] = reason
    if any(changed.reason(group.collection) for group in record.groups.values()):
        # What has changed may be what kept pytest from collecting these.
        passed_over = (path for path in change.files if path not in record.groups and view.is_test_file(path))
        files = dict.fromkeys(passed_over, next(iter(files.values()))) | files
    return Impact(None, tests, files)


def _of_collection(reason: Reason | None) -> Reason | None:
    """Say of a test what `reason` says of collecting its file."""
    return reason and reason._replace(summary=f"is in a file whose collection {reason.summary}")


def _by_folder(file: str, invalidated: Invalidated) -> Reason | None:
    for folder, explanation in invalidated.folders.items():
        if is_under(file, folder):
            return explanation.reason(f"lies under {explanation.cause}, {explanation.clause}")
    return None


def _notes(run: Propagation) -> Iterator[str]:
    """Yield a line for each thing that could not be followed, and so made more tests run."""
    if UNSEEN in run.invalidated.dependencies:
        yield (
            "the tests in which tbase's tracer failed run after every change: please report the fault, which"
            " is in the log of `git tbase baseline --all`"
        )
    if programs := sorted(filter(None, DependencyKind.OPAQUE.among(run.invalidated.dependencies))):
        yield (
            f"tests that start {', '.join(programs[:_MOST_NAMES])} run after every change, since no trace can"
            " follow them there: list the files that no test needs under `ignore`"
        )
    if unparsed := sorted(run.project.references.unparsed):
        yield (
            f"every test that imports {', '.join(unparsed[:_MOST_NAMES])} runs, since tbase's Python cannot"
            " parse that: install tbase with the Python that runs the tests"
        )

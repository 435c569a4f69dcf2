"""Finding the records to replay from, and what has changed since each."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from git_tbase.core.globs import matcher
from git_tbase.core.model import Files, Header, Impact, Reason, Record, changed_paths
from git_tbase.core.plan import Plan, ReplaySource, Settled, make_plan, shard_test
from git_tbase.engine import config
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target
from git_tbase.git import snapshots

NEAREST = 3
"""How many complete records, and how many partial ones, a plan draws on."""
COMPARED = (".py", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
"""Files whose old content is needed to tell what a change to them means."""

NO_RECORD = Reason("no record yet", "has no complete record to replay from")


def plan(suite_runner: SuiteRunner, target: Target, settled: Settled, whole: Reason | None = None) -> Plan:
    """`whole` is a reason to replay nothing."""
    if whole := suite_runner.replays_nothing or whole:
        return Plan(everything=whole)

    shard = suite_runner.options.shard
    wanted = shard_test(shard, target.snapshot.files) if shard else lambda file: True
    unknown = _unknown(suite_runner)
    sources: list[ReplaySource] = []
    result = Plan(everything=unknown)
    for source in _sources(suite_runner, target):
        sources.append(source)
        result = make_plan(sources, settled, unknown, wanted)
        if result.idle or (source.identical and source.record.header.complete):
            break
    return result


def relevant_changes(suite_runner: SuiteRunner, old: Files, new: Files) -> frozenset[str]:
    """The changed paths that could matter to this suite."""
    paths = changed_paths(old, new) - {config.FILE}  # the settings are in the fingerprint
    suite = suite_runner.suite
    if paths and suite.inputs:
        paths = frozenset(filter(matcher((*suite.inputs, *suite.watch)), paths))
    if paths and not suite_runner.runner.traces:
        ignored, watched = matcher(suite.ignore), matcher(tuple(suite.watch))
        paths = frozenset(
            path for path in paths if watched(path) or not (ignored(path) or suite_runner.is_report(path))
        )
    return paths


def nearest(suite_runner: SuiteRunner, files: Files) -> Iterator[Record]:
    taken = {True: 0, False: 0}
    for header in suite_runner.session.store.nearest(suite_runner.matching, files):
        if taken[header.complete] < NEAREST and (record := suite_runner.load(header)):
            taken[header.complete] += 1
            yield record


def _unknown(suite_runner: SuiteRunner) -> Reason:
    newest: Header | None = next((header for header in suite_runner.headers if header.complete), None)
    if newest is None or any(header.complete for header in suite_runner.matching):
        return NO_RECORD
    cause = f"the last record differs in {', '.join(suite_runner.differences(newest)[:3])}"
    return Reason(cause, f"cannot be replayed: {cause}")


def _sources(suite_runner: SuiteRunner, target: Target) -> Iterator[ReplaySource]:
    files = target.snapshot.files
    tried: list[set[tuple[str, str | None]]] = []
    for record in nearest(suite_runner, files):
        paths = relevant_changes(suite_runner, record.files, files)
        difference = {(path, record.files.get(path)) for path in paths}
        if any(earlier <= difference for earlier in tried):
            continue  # it differs in all that a nearer record does, and more
        stale = suite_runner.stale(record)
        if record.header.complete and not stale:
            tried.append(difference)
        yield ReplaySource(
            record, _impact(suite_runner, target, record, paths, stale), not paths and not stale
        )


def _impact(
    suite_runner: SuiteRunner, target: Target, record: Record, paths: frozenset[str], stale: frozenset[str]
) -> Impact:
    suite = suite_runner.suite
    if not paths and not stale and not suite.always:
        return Impact()
    if suite_runner.runner.traces and record.discovery:
        from git_tbase.languages.python.analysis.assess import Change, assess

        old = cache(lambda: _old_contents(target, record, paths))
        return assess(
            record, Change(target.snapshot.files, paths, lambda p: old().get(p), target.read, stale), suite
        )
    if paths or stale:
        first = min(paths, default="the environment")
        return Impact(everything=Reason(first, f"may depend on {first}, which changed"))
    always = Reason("the always setting", "is never replayed, by the always setting")
    return Impact(
        tests={result.id: always for result in record.results() if matcher(suite.always)(result.file)}
    )


def _old_contents(target: Target, record: Record, paths: Iterable[str]) -> Mapping[str, bytes]:
    session = target.session
    ids = {p: snapshots.blob_id(record.files[p]) for p in paths if p in record.files and p.endswith(COMPARED)}
    found = session.store.sources(ids.values())
    found |= snapshots.blobs(session.repo, set(ids.values()) - found.keys(), target.snapshot.submodules)
    return {path: found[name] for path, name in ids.items() if name in found}

"""Records made by hand, and a store to put them in."""

import hashlib
import os
import sqlite3
from contextlib import closing
from dataclasses import replace

from hypothesis import strategies as st

from git_tbase.core.model import Counts, Failure, Group, Header, Kind, Outcome, Record, Result, Shard, Trace
from git_tbase.store.store import open_store
from git_tbase.system.folders import Folders


class Warnings(list):
    warn = list.append


def store_in(folder, writable=True):
    """A store whose `warnings` can be read."""
    warnings = Warnings()
    store = open_store(Folders(folder / "state", folder / "cache", folder), warnings, writable=writable)
    store.warnings = warnings
    return store


def change(path, statement):
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute(statement)


def replace_by_folder(path):
    path.unlink()
    path.mkdir()


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"garbage" * 999),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "a folder": replace_by_folder,
    "a table gone": lambda path: change(path, "DROP TABLE objects"),
    "an object gone": lambda path: change(path, "DELETE FROM objects WHERE rowid = 1"),
    "an object changed": lambda path: change(
        path, "UPDATE objects SET data = x'789c030000000001' WHERE rowid = 1"
    ),
    "a header changed": lambda path: change(path, "UPDATE records SET manifest = x'7b7d'"),
}


def sha(text):
    return hashlib.sha1(str(text).encode()).hexdigest()


def record_with(groups, files, snapshot="snapshot", shared=None, discovery=None, writes=(), **header):
    counts = Counts.of(result for group in groups.values() for result in group.results)
    plain = Header("default", snapshot, sha(snapshot), {"python": "3"}, {"six": "six==1"}, True, counts)
    return Record(replace(plain, **header), files, groups, shared or {}, discovery or {}, frozenset(writes))


def generated(files=3, tests=4, edit=0, **header):
    """A traced suite. Each value of `edit` is another version of its first module."""
    groups, content, shared = {}, {}, {}
    for number in range(files):
        module, file, version = f"src/m{number}.py", f"tests/test_m{number}.py", 0 if number else edit
        table = (f"shared:{sha(number)}", *(f"{module}:f{n}" for n in range(tests)))
        results = tuple(
            Result(f"{file}::t{n}", file, Outcome.PASSED, (n + version) / 977, None, Trace(table, 1 | 2 << n))
            for n in range(tests)
        )
        groups[file] = Group(results, Trace(table, 1))
        shared[table[0]] = (f"{module}:import", f"{file}:import")
        content |= {module: f"100644 {sha((module, version))}", file: f"100644 {sha(file)}"}
    return record_with(groups, content, sha(edit), shared, {"patterns": ("test_*.py",)}, **header)


def meaning(record):
    """What must survive storage: all but the layout of tables and what the store adds."""

    def needs(trace):
        return trace and set(trace.dependencies())

    groups = [
        (
            file,
            needs(group.collection),
            [result._replace(trace=needs(result.trace)) for result in group.results],
        )
        for file, group in record.groups.items()
    ]
    return replace(record, header=replace(record.header, id="", created=0.0), groups=groups)


texts = st.text(max_size=6) | st.binary(max_size=6).map(lambda data: data.decode("utf-8", "surrogateescape"))
text_lists = st.lists(texts, max_size=4).map(tuple)
paths = texts.map(lambda text: "a" + text.replace("/", "/a").replace("\0", ""))
contents = st.dictionaries(paths, st.integers(0, 2).map(lambda n: f"100644 {sha(n)}"), max_size=5)
failures = st.builds(
    Failure, texts, texts, texts, st.none() | texts, st.none() | st.integers(0, 99), st.none() | texts
)
traces = st.none() | text_lists.flatmap(
    lambda table: st.builds(Trace, st.just(table), st.integers(0, 2 ** len(table) - 1))
)


@st.composite
def records(draw):
    groups = {}
    for file in draw(st.lists(texts, max_size=3, unique=True)):
        results = []
        for number in range(draw(st.integers(0, 3))):
            outcome = draw(st.sampled_from(Outcome))
            failure = draw(failures) if outcome is Outcome.FAILED else None
            results.append(
                Result(
                    f"{file}::{number}",
                    file,
                    outcome,
                    draw(st.floats(0, 9)),
                    failure,
                    draw(traces),
                    draw(st.sampled_from(Kind)),
                )
            )
        groups[file] = Group(tuple(results), draw(traces))
    shard = draw(st.sampled_from([None, Shard(2, 3)]))
    return record_with(
        groups,
        draw(contents),
        shared=draw(st.dictionaries(texts, text_lists, max_size=2)),
        discovery=draw(st.dictionaries(texts, text_lists, max_size=2)),
        writes=draw(st.lists(paths, max_size=2)),
        suite=draw(texts).replace("\0", ""),
        shard=shard,
        complete=shard is None,
        build_mismatches=draw(text_lists),
    )

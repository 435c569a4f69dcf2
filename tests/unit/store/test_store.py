import stat
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from git_tbase.core.model import Group, Outcome, Result, Snapshot, Trace, changed_paths
from git_tbase.store import codec
from support.records import contents, generated, meaning, record_with, records, sha, store_in

ODD = "caf\udce9 'x'; DROP TABLE records; --"


@settings(max_examples=60)
@given(records())
def test_a_record_reads_back(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("store")
    header = store_in(folder).add(record)

    store = store_in(folder)

    assert store.headers(record.header.suite) == [header]
    assert meaning(store.load(header)) == meaning(record)
    assert store.add(store.load(header)) == store_in(folder).add(store.load(header)) == header


@settings(max_examples=30)
@given(st.lists(contents, min_size=1, max_size=4), contents)
def test_nearest_orders_by_differing_paths(tmp_path_factory, versions, files):
    store = store_in(tmp_path_factory.mktemp("store"))
    headers = [store.add(record_with({}, version, str(n))) for n, version in enumerate(versions)]

    expected = sorted(headers, key=lambda header: len(changed_paths(versions[int(header.snapshot)], files)))

    assert store.nearest(headers, files) == expected


def test_a_large_group_reads_back_in_order(tmp_path):
    record = generated(files=1, tests=2 * codec.SLICE + 1)
    header = store_in(tmp_path).add(record)

    assert meaning(store_in(tmp_path).load(header)) == meaning(record)


def test_a_record_is_the_same_whatever_its_tables(tmp_path):
    def with_trace(trace):
        return record_with({"f": Group((Result("t", "f", Outcome.PASSED, trace=trace),))}, {})

    store = store_in(tmp_path)

    first = store.add(with_trace(Trace(("a", "b"), 0b11)))

    assert store.add(with_trace(Trace(("b", "unused", "a"), 0b101))) == first


def test_known_content_becomes_the_newest(tmp_path):
    store = store_in(tmp_path)
    first, second = store.add(generated()), store.add(generated(edit=1))

    store.add(generated())

    assert [header.id for header in store.headers("default")] == [first.id, second.id]


def test_names_stay_text(tmp_path):
    store = store_in(tmp_path)
    header = store.add(generated(suite=ODD), {sha("blob"): b"\xff"})
    snapshot = Snapshot("id", sha(0), {ODD: f"100644 {sha(1)}"}, frozenset({ODD, "gone"}), {"sub": sha(2)})
    store.move_entry(ODD, header, sha(0))
    store.set_named(Path(ODD), ODD, snapshot, {ODD: b"\0"})
    store.set_note(ODD, [ODD])

    store = store_in(tmp_path)

    assert store.entries() == [(ODD, ODD, sha(0), header)]
    assert (store.named(Path(ODD)), store.named(Path("other"))) == ({ODD: snapshot}, {})
    assert store.named_contents(Path(ODD), ODD) == {ODD: b"\0"}
    assert store.sources([sha("blob"), sha("other")]) == {sha("blob"): b"\xff"}
    assert (store.note(ODD), store.note("other")) == ([ODD], None)


def write_everything(store, edit=0):
    header = store.add(generated(edit=edit), {sha(edit): b"source"})
    store.move_entry("main", header, sha(edit))
    store.set_named(Path("tree"), "name", Snapshot(str(edit), sha(edit), {}), {})
    store.set_note("key", edit, header.id)


def test_the_same_writes_again_change_no_byte(tmp_path):
    store = store_in(tmp_path)
    write_everything(store)
    before = store.database.path.read_bytes()

    write_everything(store_in(tmp_path))

    assert store.database.path.read_bytes() == before


def test_a_store_that_is_not_writable_changes_no_byte(tmp_path):
    write_everything(store_in(tmp_path))
    before = {path: path.read_bytes() for path in tmp_path.glob("state/*")}

    write_everything(store_in(tmp_path, writable=False), edit=1)

    assert {path: path.read_bytes() for path in tmp_path.glob("state/*")} == before


def test_nothing_is_created_before_the_first_write(tmp_path):
    assert store_in(tmp_path).headers("default") == []
    write_everything(store_in(tmp_path, writable=False))

    assert list(tmp_path.iterdir()) == []


def test_only_its_owner_can_read_the_store(tmp_path):
    write_everything(store_in(tmp_path))

    assert [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.rglob("*"))] == [0o700, 0o600]

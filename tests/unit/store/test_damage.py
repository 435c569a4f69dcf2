"""The store's own answers to a bad file, a full disk and another writer."""

import random
import sqlite3
from contextlib import closing

import pytest

from git_tbase.store import codec, database, schema, sweep
from git_tbase.store.store import check
from git_tbase.store.values import Malformed
from git_tbase.system.folders import Folders
from support.records import DAMAGE, change, generated, meaning, sha, store_in


@pytest.fixture
def path(tmp_path):
    store = store_in(tmp_path)
    store.add(generated())
    store.close()
    return store.database.path


def load_all(store):
    records = (store.load(header) for header in store.headers("default"))
    return [meaning(record) for record in records if record]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_said_once_set_aside_and_rebuilt(tmp_path, path, damage):
    DAMAGE[damage](path)
    store = store_in(tmp_path)

    assert load_all(store) == []
    store.add(generated(edit=1))

    assert len(store.warnings) == len(list(path.parent.glob("damaged-*"))) == 1
    later = store_in(tmp_path)
    assert (load_all(later), later.warnings) == ([meaning(generated(edit=1))], [])


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_reader_leaves_damage_where_it_is(tmp_path, path, damage):
    DAMAGE[damage](path)
    store = store_in(tmp_path, writable=False)

    assert (load_all(store), len(store.warnings)) == ([], 1)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("damage", ["garbage", "cut short", "a folder"])
def test_a_check_finds_damage_and_changes_nothing(tmp_path, path, damage):
    folders = Folders(path.parent, tmp_path, tmp_path)
    assert check(folders) is None
    DAMAGE[damage](path)

    assert "git tbase gc" in check(folders).cure
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("SELEKT 1", sqlite3.OperationalError),
        ("SELECT * FROM recrods", sqlite3.OperationalError),
        ("SELECT missing FROM records", sqlite3.OperationalError),
        ("INSERT INTO records SELECT * FROM records", sqlite3.IntegrityError),
        ("INSERT INTO objects VALUES ('id', NULL)", sqlite3.IntegrityError),
    ],
)
def test_a_mistake_in_sql_is_raised_and_leaves_the_store(tmp_path, path, statement, error):
    before, store = path.read_bytes(), store_in(tmp_path)

    with pytest.raises(error):
        store.database.write(lambda sql: sql.execute(statement))

    assert (list(path.parent.iterdir()), path.read_bytes(), store.warnings) == ([path], before, [])
    assert load_all(store) == [meaning(generated())]


@pytest.mark.parametrize(
    ("table", "name", "mistake"),
    [(codec.HEADER_FIELDS, "commit", codec.INTEGER), (codec.SECTIONS, "shared", codec.SECTIONS["groups"])],
    ids=["header", "page"],
)
def test_a_mistake_in_decoding_is_raised_and_leaves_the_store(
    tmp_path, path, monkeypatch, table, name, mistake
):
    monkeypatch.setitem(table, name, mistake)
    before, store = path.read_bytes(), store_in(tmp_path)

    with pytest.raises(Malformed):
        load_all(store)

    assert (list(path.parent.iterdir()), path.read_bytes(), store.warnings) == ([path], before, [])


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE notes SET value = x'7b'",
        "UPDATE records SET created = 'never'",
        "ALTER TABLE records RENAME COLUMN created TO other",
        "PRAGMA user_version = 0",
        "PRAGMA user_version = -7",
    ],
)
def test_damage_that_no_digest_covers_is_found_too(tmp_path, path, statement):
    store_in(tmp_path).set_note("key", "value")
    change(path, statement)
    store = store_in(tmp_path)

    assert (load_all(store) and store.note("key")) in ([], None)
    assert len(store.warnings) == len(list(path.parent.glob("damaged-*"))) == 1


def test_a_store_that_is_full_and_damaged_is_run_without(tmp_path, path):
    DAMAGE["an object gone"](path)
    before, store = path.read_bytes(), store_in(tmp_path)
    store.database.read(lambda sql: sql.execute("PRAGMA query_only = on"))
    store.set_note("key", "value")

    assert (load_all(store), len(store.warnings), path.read_bytes()) == ([], 1, before)


def test_flipped_bytes_never_raise_and_never_change_a_record(tmp_path):
    store, chance = store_in(tmp_path), random.Random(1)
    header = store.add(generated(files=30))
    store.move_entry("main", header, sha(0))
    store.set_note("key", "value")
    whole = store.database.path.read_bytes()
    used = [place for place, byte in enumerate(whole) if byte]

    for place in chance.sample(used, 200):
        store.database.path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        )
        with closing(store_in(tmp_path)) as damaged:
            damaged.entries(), damaged.note("key")
            assert load_all(damaged) in ([], [meaning(generated(files=30))])
            sweep.sweep(damaged, [], [], [])


def test_runs_that_meet_damage_together_keep_each_others_work(tmp_path, path):
    first, second = store_in(tmp_path), store_in(tmp_path)
    (header,) = second.headers("default")
    DAMAGE["an object gone"](path)
    first.load(header)
    first.add(generated(edit=1))

    assert second.load(header) is None
    second.add(generated(edit=2))

    assert len(load_all(store_in(tmp_path))) == 2


def test_a_newer_store_is_left_as_it_is(tmp_path, path):
    change(path, "PRAGMA user_version = 99")
    before, store = path.read_bytes(), store_in(tmp_path)

    store.add(generated(edit=1))

    assert load_all(store) == [meaning(generated(edit=1))]
    assert path.read_bytes() == before
    assert ["newer format" in warning for warning in store.warnings] == [True]


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = on"], ids=["full", "read-only"])
def test_a_store_that_takes_no_more_is_still_read(tmp_path, path, pragma):
    before, store = path.read_bytes(), store_in(tmp_path)
    store.database.read(lambda sql: sql.execute(f"PRAGMA {pragma}").fetchall())

    store.add(generated(files=300))

    assert load_all(store) == [meaning(generated(files=300)), meaning(generated())]
    assert path.read_bytes() == before
    assert ["cannot be written" in warning for warning in store.warnings] == [True]


def test_a_store_that_stays_locked_is_still_read(tmp_path, path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    store = store_in(tmp_path)

    store_in(tmp_path).database.write(lambda sql: store.add(generated(edit=1)))

    assert load_all(store) == [meaning(generated(edit=1)), meaning(generated())]
    assert ["stays locked" in warning for warning in store.warnings] == [True]


@pytest.mark.parametrize("writable", [True, False])
def test_an_older_format_is_migrated_only_by_a_writer(tmp_path, path, monkeypatch, writable):
    monkeypatch.setattr(schema, "STEPS", (*schema.STEPS, ("ALTER TABLE records ADD COLUMN later",)))
    before, store = path.read_bytes(), store_in(tmp_path, writable)

    assert store.database.read(lambda sql: sql.execute("SELECT later FROM records").fetchall()) == [(None,)]
    assert load_all(store) == [meaning(generated())]
    assert (path.read_bytes() != before, store.warnings) == (writable, [])


def test_a_record_is_whole_though_its_pages_were_collected_after_they_were_read(tmp_path, path):
    store = store_in(tmp_path)
    (header,) = store.headers("default")
    record = store.load(header)
    sweep.sweep(store_in(tmp_path), [header], [], [])

    store.add(record)

    assert load_all(store_in(tmp_path)) == [meaning(generated())]

from dataclasses import replace
from pathlib import Path

from git_tbase.core.model import Shard, Snapshot
from git_tbase.store import retention, sweep
from git_tbase.store.retention import DAY
from support.records import generated, meaning, sha, store_in

NOW = 1000 * DAY


def header(id, days=0, **fields):
    return replace(generated(0).header, **{"id": id, "snapshot": id, "created": NOW - days * DAY, **fields})


def kept(headers, entries=(), pinned=(), abandoned=()):
    return retention.kept(headers, entries=entries, pinned=pinned, abandoned=abandoned, now=NOW)


def test_of_old_records_only_entries_and_pinned_ones_stay():
    headers = [header("new"), header("entry", 90), header("base", 90), header("old", 90)]

    assert kept(headers, entries={"entry"}, pinned={"base"}) == {"new", "entry", "base"}


def test_a_busy_day_leaves_few_records():
    headers = [header(str(n), complete=bool(n % 2)) for n in range(500)]

    assert len(kept(headers)) == retention.RECENT_COMPLETE + retention.RECENT_PARTIAL


def test_a_complete_record_supersedes_older_ones_of_its_content():
    alike = [header("new"), header("old", 1), header("part", 1, complete=False, shard=Shard(1, 2))]

    assert kept([replace(each, snapshot="same") for each in alike]) == {"new"}


def test_a_base_keeps_its_record_from_before_a_package_changed():
    headers = [
        header("after", snapshot="base"),
        header("before", 90, snapshot="base", packages={"six": "six==0"}),
    ]

    assert kept(headers, pinned={"base"}) == {"after", "before"}


def test_every_shard_waits_for_the_others():
    headers = [header(str(n), snapshot="same", complete=False, shard=Shard(n, 50)) for n in range(1, 50)]

    assert len(kept(headers)) == 49


def test_abandoned_work_goes_unless_its_content_lives_on():
    assert kept([header("lost"), header("merged")], pinned={"merged"}, abandoned={"lost", "merged"}) == {
        "merged"
    }


def test_a_sweep_leaves_exactly_what_was_never_removed(tmp_path):
    def fill(store, edit):
        record = generated(files=200 * edit, edit=edit)
        added = store.add(record, {record.files["src/m0.py"][7:]: b"source %d" % edit})
        store.move_entry(str(edit), added, sha(edit))
        store.set_named(
            Path(str(edit)), "name", Snapshot(sha(edit), sha(edit), record.files), {"a": b"%d" % edit}
        )
        store.set_note(str(edit), edit, added.id)
        return added

    def rows(store):
        tables = ("objects", "records", "sources", "entries", "named", "notes")
        return store.database.read(
            lambda sql: [sorted(row[0] for row in sql.execute(f"SELECT * FROM {table}")) for table in tables]
        )

    swept, untouched = store_in(tmp_path / "swept"), store_in(tmp_path / "untouched")
    old, _, _ = fill(swept, 2), fill(swept, 1), fill(untouched, 1)

    assert sweep.sweep(swept, [old], swept.entries()[1:], [Path("2")]) > 0
    assert rows(swept) == rows(untouched)


def test_a_record_that_came_into_use_during_a_collection_stays(tmp_path):
    store = store_in(tmp_path)
    judged = [store.add(generated(edit=edit)) for edit in range(3)]
    store.add(generated(edit=0))
    store.move_entry("main", judged[1], sha(1))

    sweep.sweep(store, judged, [], [])

    assert [meaning(store.load(each)) for each in store.headers("default")] == [
        meaning(generated(edit=n)) for n in (0, 1)
    ]

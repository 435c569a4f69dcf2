"""The store with a suite of 100,000 tests."""

from support.records import generated, store_in


def test_one_edit_grows_the_store_by_under_a_hundredth(tmp_path):
    store = store_in(tmp_path)
    store.add(generated(files=5000, tests=20))
    before = store.database.path.stat().st_size

    store.add(generated(files=5000, tests=20, edit=1))

    assert store.database.path.stat().st_size <= 1.01 * before

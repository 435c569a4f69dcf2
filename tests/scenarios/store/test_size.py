"""The store and exports at sizes that take seconds to reach."""

import gzip

import pytest

from git_tbase.core.errors import SetupError
from git_tbase.store import exports
from support.records import generated, store_in


def test_one_edit_grows_the_store_by_under_a_hundredth(tmp_path):
    store = store_in(tmp_path)
    store.add(generated(files=5000, tests=20))
    before = store.database.path.stat().st_size

    store.add(generated(files=5000, tests=20, edit=1))

    assert store.database.path.stat().st_size <= 1.01 * before


def test_an_export_that_expands_beyond_the_limit_is_refused(tmp_path):
    head, bomb = b'{"format":"git-tbase-export","version":1}\n', tmp_path / "bomb"
    bomb.write_bytes(gzip.compress(head) + gzip.compress(b" " * exports.MB) * 513)

    with pytest.raises(SetupError) as caught:
        exports.read(bomb)

    assert str(bomb) in caught.value.message and "limit of 512 MB" in caught.value.message

import pytest

from git_tbase.core.settings import Suite
from git_tbase.selection.unmatched_patterns import unmatched

FILES = {"tests/test_a.py", "docs/a.txt", "web/assets/a.css", "migrations/1.sql"}
CASES = [
    (Suite(always=("test/test_a.py", "tests/**", "!other")), ["test/test_a.py under always"]),
    (Suite(always=("tests/test_a.py::test_x", "*slow*", "test_[ab].py", "/tests")), []),
    (Suite(always=("tests/test_b.py::test_x",)), ["tests/test_b.py::test_x under always"]),
    (Suite(runner="junit", always=("com.shop.CartTest",)), []),
    (Suite(watch={"migration/**": ("tests/db/**",)}), ["migration/**, tests/db/** under watch"]),
    (Suite(watch={"*.sql": ("tests/",)}), []),
    (Suite(copy=("data/big.db", "big.db", "*.db", "data/*.db", "data/", "/data")), []),
    (Suite(copy=("date/big.db", "*.bin", "data/*.bin")), ["date/big.db, *.bin, data/*.bin under copy"]),
    (Suite(ignore=("*.log", "reports/**", "notes.txt", "docs/*.tmp", "docs/build/")), []),
    (Suite(ignore=("doc/**", "Docs/", "web/asset/")), ["doc/**, Docs/, web/asset/ under ignore"]),
    (Suite(root="web", ignore=("assets/**",)), ["assets/** under ignore"]),
]


@pytest.mark.parametrize(("suite", "named"), CASES)
def test_patterns_with_no_effect_are_named(tmp_path, suite, named):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/big.db").touch()

    assert unmatched(suite, FILES, tmp_path) == named

"""Files written by released formats. Never make them again: add new ones beside them."""

import shutil
from pathlib import Path

from git_tbase.core.model import Failure, Group, Outcome, Result, Snapshot, Trace
from git_tbase.store import exports
from support.records import meaning, record_with, sha, store_in

FORMATS = Path(__file__).parent / "formats"
TABLE = ("need", "shared:1")
FAILURE = Failure("assert 3 == 4", "AssertionError", "traceback", "t.py", 12, ".env")
RESULTS = (
    Result("t.py::passes", "t.py", Outcome.PASSED, 0.5, None, Trace(TABLE, 0b10)),
    Result("t.py::caf\udce9", "t.py", Outcome.FAILED, 1.5, FAILURE, Trace(TABLE, 0b11)),
    Result("t.py::skips", "t.py", Outcome.SKIPPED),
)
RECORD = record_with(
    {"t.py": Group(RESULTS, Trace(TABLE, 0b01))},
    {"t.py": f"100644 {sha('blob')}"},
    shared={"shared:1": ("other",)},
    discovery={"patterns": ("t*.py",)},
    writes=["out.txt"],
    build_mismatches=("setup.py",),
)
SNAPSHOT = Snapshot("snapshot", sha("head"), RECORD.files, frozenset({"t.py"}))


def test_a_store_of_format_1_opens(tmp_path):
    store = store_in(tmp_path)
    store.database.path.parent.mkdir()
    shutil.copy(FORMATS / "store-1.sqlite", store.database.path)

    (entry,) = store.entries()

    assert (entry.branch, entry.commit, meaning(store.load(entry.header))) == (
        "main",
        sha("head"),
        meaning(RECORD),
    )
    assert store.named(Path("tree")) == {"mine": SNAPSHOT}
    assert store.named_contents(Path("tree"), "mine") == {"t.py": b"text"}
    assert store.sources([sha("blob")]) == {sha("blob"): b"text"}
    assert (store.note("default-branch"), store.warnings) == ("main", [])


def test_an_export_of_format_1_opens():
    roots, ((record, branches),) = exports.read(FORMATS / "export-1.gz")

    assert (roots, meaning(record), branches) == ((sha("root"),), meaning(RECORD), {"main": sha("head")})

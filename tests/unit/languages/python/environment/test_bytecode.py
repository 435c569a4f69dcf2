import py_compile
import sys
from pathlib import Path

from git_tbase.languages.python.environment import bytecode
from git_tbase.system.folders import Folders


def test_bytecode_that_was_cut_short_is_dropped_wherever_it_is(tmp_path):
    folders, source = Folders(tmp_path, tmp_path, tmp_path), tmp_path / "a.py"
    source.write_text("def add(a, b):\n    return a + b\n")
    whole, cut, elsewhere = (
        bytecode.prefix(folders) / name for name in ("app/a.pyc", "app/b.pyc", "lib/c.pyc")
    )
    for file in (whole, cut, elsewhere):
        py_compile.compile(source, file)
    bytecode.drop_damaged(folders, Path(sys.executable), [Path("/app")])
    for file in (cut, elsewhere):
        file.write_bytes(file.read_bytes()[:-3])

    bytecode.drop_damaged(folders, Path(sys.executable), [Path("/app")])

    assert list(tmp_path.rglob("*.pyc")) == [whole]

"""What a run tells without the tracer."""

from support.direct import Direct, failures

USES = """
    import importlib.util, os, pathlib, shutil, sqlite3, unittest
    import calc, pytest

    @pytest.fixture
    def breaks_before(): raise OSError

    @pytest.fixture
    def breaks_after():
        yield
        raise OSError

    def test_fixture(breaks_before): pass
    def test_teardown(breaks_after): pass
    def test_body(): import absent

    class TestOld(unittest.TestCase):
        def setUp(self): raise OSError
        def test_set_up(self): pass

    def test_files(tmp_path):
        assert not importlib.util.find_spec("optional")
        (tmp_path / "elsewhere").touch()
        pathlib.Path("new").write_text(pathlib.Path("read").read_text())
        os.rename("old", "renamed")
        shutil.rmtree("folder")
        sqlite3.connect("read").close()
        sqlite3.connect("written.db").execute("create table t (c)")
"""


def test_an_untraced_run_reports_packages_writes_and_failed_set_ups(either):
    either.write({"tests/test_calc.py": USES, "read": "", "old": "", "folder/file": ""})

    report = Direct(either).run(trace=False)

    assert {"absent", "optional", "pluggy"} <= report.packages
    assert not {"calc", "test_calc", "os", "tbase_probe"} & report.packages
    assert report.writes == {"new", "old", "renamed", "folder/file", "written.db"}
    assert {name: failure.in_setup for name, failure in failures(report).items()} == {
        "test_fixture": True,
        "test_teardown": False,
        "test_body": False,
        "test_set_up": True,
    }

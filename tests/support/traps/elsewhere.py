"""Threads, files and fixtures."""

from support.traps.notation import named

SOURCE = """
    # source.py
    N = <<1|2>>
    def compute(): return N
    if __name__ == "__main__": print(compute())
"""


DATA = """
    # data/n.txt
    <<1|2>>
"""

TRAPS = named(
    thread=f"""{SOURCE}
    # test_it.py
    from concurrent.futures import ThreadPoolExecutor
    from PKG.source import compute
    def test_broken():
        with ThreadPoolExecutor() as pool: assert pool.submit(compute).result() == 1
    """,
    thread_that_outlives_tests="""
    # lib.py
    import queue, threading
    ASKED, ANSWERED = queue.Queue(), queue.Queue()
    def serve():
        while ASKED.get(): ANSWERED.put(<<1|2>>)
    def start(): threading.Thread(target=serve, daemon=True).start()
    # test_it.py
    from PKG import lib
    def ask():
        if not hasattr(ask, "started"): ask.started = lib.start()
        lib.ASKED.put(True)
        return lib.ANSWERED.get()
    def test_first(): assert ask()
    def test_broken():
        answer = ask()
        lib.ASKED.put(False)
        assert answer == 1
    """,
    file_read_by_a_test=f"""{DATA}
    # test_it.py
    def test_broken(): assert int(open("PKG/data/n.txt").read()) == 1
    """,
    file_read_on_import=f"""
    budget: 3
    {DATA}
    # lib.py
    import pkgutil
    N = int(pkgutil.get_data("PKG", "data/" + "N.TXT".lower()))
    # test_a.py
    from PKG import lib
    def test_first(): assert lib.N
    # test_b.py
    from PKG import lib
    def test_broken(): assert lib.N == 1
    """,
    file_copied_by_a_test=f"""{DATA}
    # test_it.py
    import shutil
    def test_broken(tmp_path):
        shutil.copytree("PKG/data", tmp_path / "copy")
        assert [int(path.read_text()) for path in (tmp_path / "copy").iterdir()] == [1]
    """,
    file_deleted="""
    # data.txt
    <<here|>>
    # test_it.py
    import pathlib
    def test_broken(): assert pathlib.Path(__file__).with_name("DATA.TXT".lower()).exists()
    """,
    file_that_was_sought="""
    # local.txt
    <<|here>>
    # test_it.py
    import os.path
    def test_broken(): assert not os.path.isfile("PKG/" + "LOCAL.TXT".lower())
    """,
    new_file_in_a_globbed_folder="""
    # data/a.txt
    one
    # data/b.txt
    <<|two>>
    # test_it.py
    import glob
    def test_broken(): assert len(glob.glob("PKG/data/*.txt")) == 1
    """,
    size_of_an_entry_of_a_folder="""
    budget: 1
    # data/a.txt
    <<1|1000>>
    # test_it.py
    import os
    def test_broken():
        with os.scandir("PKG/data") as entries: assert sum(one.stat().st_size for one in entries) < 4
    def test_names(): assert [one.name for one in os.scandir("PKG/data")]
    def test_entries_pass_for_real_ones():
        (entry,) = os.scandir("PKG/data")
        assert isinstance(entry, os.DirEntry) and entry.is_file() and os.fspath(entry) == entry.path
    """,
    size_of_a_source_file="""
    budget: 3
    # scripts/a.py
    <<1|1000>>
    # test_it.py
    import os, pathlib
    def test_broken(): assert os.path.getsize("PKG/scripts/a.py") < 4
    def test_broken_path(): assert pathlib.Path("PKG/scripts/a.py").stat().st_size < 4
    def test_broken_entry(): assert max(one.stat().st_size for one in os.scandir("PKG/scripts")) < 4
    def test_there(): assert os.path.exists("PKG/scripts/a.py") and pathlib.Path("PKG/scripts/a.py").is_file()
    """,
    removed_module_that_was_only_found="""
    # extra.py
    <<A = 1|>>
    # test_it.py
    from importlib.util import find_spec
    def test_broken(): assert find_spec("PKG.extra")
    """,
    removed_folder_that_was_only_found="""
    # extra/a.txt
    <<1|>>
    # test_it.py
    from importlib.util import find_spec
    def test_broken(): assert find_spec("PKG.extra")
    """,
    renamed_module_that_was_found_while_loaded="""
    # old.py
    <<A = 1|>>
    # new.py
    <<|A = 1>>
    # test_first.py
    from PKG import <<old|new>>
    def test_loads(): pass
    # test_it.py
    from importlib.util import find_spec
    def test_broken(): assert find_spec(".old", "PKG")
    """,
    parameters_read_at_collection=f"""
    budget: 2
    {DATA}
    # test_it.py
    import pathlib, pytest
    @pytest.mark.parametrize("n", pathlib.Path("PKG/data/n.txt").read_text().split(), ids=["only"])
    def test_broken(n): assert n == "1"
    """,
    prose_that_is_read="""
    # NOTES.md
    <<1|2>>
    # test_it.py
    def test_broken(): assert int(open("PKG/NOTES.md").read()) == 1
    """,
    conftest_fixture="""
    # conftest.py
    import pytest
    @pytest.fixture
    def n(): return <<1|2>>
    # test_it.py
    def test_broken(n): assert n == 1
    """,
    fixture_parameters="""
    # conftest.py
    import pytest
    @pytest.fixture(params=[<<1|2>>], ids=["only"])
    def n(request): return request.param
    # test_it.py
    def test_broken(n): assert n == 1
    """,
    new_autouse_fixture="""
    budget: 2
    # conftest.py
    import pytest
    <<|@pytest.fixture(autouse=True)
    def spoil(monkeypatch): monkeypatch.setenv("PKG", "2")>>
    # test_it.py
    import os
    def test_broken(): assert "PKG" not in os.environ
    """,
    new_conftest_that_overrides_a_fixture="""
    budget: 2
    # conftest.py
    import pytest
    @pytest.fixture
    def n(): return 1
    # inner/__init__.py
    pass
    # inner/conftest.py
    <<|import pytest
    @pytest.fixture
    def n(): return 2>>
    # inner/test_it.py
    def test_broken(n): assert n == 1
    """,
    mark_on_the_module="""
    budget: 2
    # test_it.py
    import pytest
    pytestmark = <<pytest.mark.xfail|[]>>
    def test_broken(): assert False
    """,
)

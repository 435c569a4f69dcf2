"""The coverage of a selective run, beside that of coverage.py on the whole suite."""

import pytest

from support import tools

SHOP = {
    ".gitignore": "__pycache__\n",
    ".coveragerc": "[run]\nsource_pkgs = shop\nbranch = true\npatch = subprocess\nomit = shop/omitted.py\n",
    "pytest.ini": "[pytest]\npythonpath = src",
    "src/shop/omitted.py": "def unseen(): pass",
    "src/shop/unused.py": "def never():\n    return 1",
    "src/shop/late.py": "RATE = 2\n\n\ndef tax(x):\n    return x * RATE\n",
    "src/shop/cli.py": "import sys\n\nif sys.argv[1:]:\n    print('some')\nelse:\n    print('none')\n",
    "src/shop/__init__.py": """
        from functools import cache

        PRICES = {}


        def sign(x):
            if x < 0:
                return -1
            return 1


        @cache
        def currency():
            return "EUR"


        def price(name):
            if name in PRICES:
                return PRICES[name]
            PRICES[name] = len(name)
            return len(name)


        def connect():
            return "open"
        """,
    "conftest.py": """
        import pytest, shop

        @pytest.fixture(scope="session")
        def database():
            return shop.connect()
        """,
    "test_first.py": """
        import shop

        def test_first(database):
            from shop import late
            assert (shop.currency(), shop.price("tea"), late.tax(1)) == ("EUR", 3, 2)
        """,
    "test_others.py": """
        import subprocess, sys, shop

        def test_positive(): assert shop.sign(1) == 1
        def test_negative(): assert shop.sign(-1) == -1
        def test_database(database): assert database
        def test_currency(): assert shop.currency()
        def test_price(): assert shop.price("tea") == 3
        def test_late():
            import shop.late
        def test_child(): subprocess.run([sys.executable, "-m", "shop.cli"], cwd="src", check=True)
        """,
}


@pytest.fixture
def shop(empty):
    empty.activate(tools.shared_venv("pytest-xdist", "pytest-cov", "pytest-rerunfailures"))
    return empty


def full_run(project, command):
    """The LCOV report and the total."""
    data, report = {"COVERAGE_FILE": str(project.top / "full/data")}, project.top / "full.info"
    steps = f"coverage erase; coverage run -p {command} && coverage combine && coverage lcov -o {report}"
    run = project.run("sh", "-c", f"{steps} && coverage report --format=total --precision=4", env=data)
    assert run.status == 0, run.output
    return report.read_text(), float(run.stdout.split()[-1])


def delta_like_a_full_run(project, command="-m pytest -p no:cacheprovider"):
    ours = project.top / "ours.info"
    run = project.delta("--coverage-file", ours)
    assert run.status == 0, run.output
    assert (ours.read_text(), round(run.json["coverage"]["percent"], 4)) == full_run(project, command)
    return run


def test_lines_that_run_once_for_many_tests_are_those_of_a_full_run(shop):
    shop.init({**SHOP, ".tbase.toml": "coverage = true"})
    before = shop.baseline().json["coverage"]["percent"]
    shop.switch("feature", new=True)

    # Lines move, a function is added, and one branch loses its only test.
    shop.edit("src/shop/__init__.py", "def sign", "def added():\n    return 0\n\n\ndef sign")
    shop.edit("test_others.py", "def test_negative(): assert shop.sign(-1) == -1\n", "")
    run = delta_like_a_full_run(shop)
    # The child imports the module anew. The first test fills caches, so it may run beside any edited one.
    assert set(run.executed) - {"test_first"} == {"test_child"}
    assert run.json["coverage"]["base_percent"] == before
    assert run.json["coverage"]["uncovered_changes"] == [{"file": "src/shop/__init__.py", "line": 7}]

    # Alone, this test would miss the cache that it hits in a full run.
    shop.git("restore", ".")
    shop.edit("test_others.py", 'price("tea") == 3', 'price("tea") > 2')
    assert set(delta_like_a_full_run(shop).executed) == {"test_first", "test_price"}

    # The test goes that ran the import, the fixture and the caches for the others.
    shop.git("restore", ".")
    shop.write({"test_first.py": None})
    run = delta_like_a_full_run(shop)
    assert set(run.executed) == {"test_database", "test_currency", "test_price", "test_late"}

    # A new test hits the cache, and a module that only a test imports gains a line.
    shop.baseline(shop.commit())
    shop.write({"test_then.py": "import shop\ndef test_then(): assert shop.price('tea')"})
    shop.edit("src/shop/late.py", "RATE = 2", "RATE = 2\nUNUSED = 3")
    assert set(delta_like_a_full_run(shop).executed) == {"test_late", "test_price", "test_then"}


def test_lines_that_rest_on_a_server_or_on_rows_are_those_of_a_full_run(shop):
    server = """
        def answer(word):
            if word == "a":
                return "A"
            return "B"

        def rows(cursor):
            for row in cursor.execute("select * from t"):
                yield row
        """
    tests = """
        import multiprocessing, sqlite3, pytest, server

        @pytest.fixture(scope="module")
        def pool():
            pool = multiprocessing.Pool(1)
            yield pool
            pool.close()
            pool.join()

        def open_table():
            return sqlite3.connect("file:t?mode=memory&cache=shared", uri=True, isolation_level=None)

        KEPT = open_table()
        KEPT.execute("create table t (a)")

        def test_adds(): open_table().execute("insert into t values (1)")
        def test_lists(): list(server.rows(open_table()))
        def test_a(pool): assert pool.apply(server.answer, "a")
        def test_b(pool): assert pool.apply(server.answer, "b")
        """
    settings = "[run]\nsource = server\nconcurrency = multiprocessing\n[report]\nfail_under = 100"
    shop.init({".gitignore": "__pycache__", "server.py": server, "test_it.py": tests})
    shop.start_feature({".tbase.toml": "coverage = true", ".coveragerc": settings})

    # Alone, it finds no row. No trace shows that, so the fall is not believed until every test has run.
    shop.edit("test_it.py", "list(server", "tuple(server")
    run = shop.delta()
    assert (run.status, run.json["coverage"]["percent"]) == (0, 100)

    # The pool's process gave all its lines to the last test.
    shop.edit("test_it.py", 'def test_a(pool): assert pool.apply(server.answer, "a")\n', "")
    run = shop.delta()
    assert (run.verdicts["new"], run.json["coverage"]["percent"]) == (["coverage"], 100 * 6 / 7)


def test_threshold_blocks_when_it_is_newly_missed_or_coverage_falls_under_it(shop):
    makefile = "test:\n\tcoverage run -m pytest\n\tcoverage report --fail-under=100\n"
    code, test = (
        "def add(a, b):\n    return a + b\n",
        "from calc import add\ndef test_add(): assert add(1, 1)",
    )
    shop.init({"Makefile": makefile.encode(), "calc.py": code, "test_calc.py": test})
    shop.switch("feature", new=True)
    shop.commit({"calc.py": f"{code}def one():\n    return 1\n"})
    summary = shop.top / "summary.md"

    missed = shop.delta(env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})

    assert (missed.status, missed.verdicts) == (1, {"new": ["coverage"]})
    assert missed.json["new_failures"][0]["message"] == "coverage is 83.33%, under the threshold of 100%"
    assert missed.json["new_failures"][0]["reproduce"] == "git tbase delta"
    assert "::warning file=calc.py,line=4,endLine=4,title=Not covered::" in missed.stderr
    assert "### coverage 83.33% (base: 100.00%)\n\nno test runs 1 changed line:" in summary.read_text()

    shop.edit("calc.py", "a + b", "b + a")
    old = shop.delta("--base", "feature")
    assert (old.status, old.verdicts) == (0, {"unchanged": ["coverage"]})

    shop.edit("calc.py", "return 1", "x = 1\n    return x")
    fell = shop.delta("--base", "feature")
    assert (fell.status, fell.verdicts, fell.executed) == (1, {"new": ["coverage"]}, [])

    shop.write({".tbase.toml": "coverage = false"})
    off = shop.delta()
    assert (off.status, off.json["coverage"]) == (0, None)


def test_shards_with_workers_carry_coverage_to_another_machine(shop):
    settings = "[pytest]\npythonpath = src\naddopts = --cov --cov-fail-under=50"
    shop.init({**SHOP, "pytest.ini": settings, "test_first.py": "def test_first(): pass"})
    shop.baseline("--shard", "1/2")
    shop.baseline("--shard", "2/2", "--jobs", "2")
    shop.tbase("export", shop.top / "records")
    shop.env["TBASE_HOME"] = str(shop.top / "elsewhere")
    shop.tbase("import", shop.top / "records")
    shop.switch("feature", new=True)
    shop.edit("src/shop/__init__.py", "return -1", "return 0 - 1")

    run = delta_like_a_full_run(shop, "-m pytest -p no:cacheprovider --no-cov")

    assert run.counts["replayed"] >= 5
    assert run.json["coverage"]["base_percent"] == run.json["coverage"]["percent"]


def test_unittests_set_ups_count_for_as_long_as_their_class_has_a_test(shop):
    tests = """
        import unittest, shop

        class Cart(unittest.TestCase):
            @classmethod
            def setUpClass(cls): shop.connect()
            def test_a(self): pass
            def test_b(self): pass

        class Gone(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): shop.currency()
            def test_c(self): pass

        class Sign(unittest.TestCase):
            def test_d(self): shop.sign(1)
        """
    settings = 'runner = "unittest"\ncoverage = true\ncommand = "coverage run -m unittest && coverage xml"'
    shop.init({".gitignore": "__pycache__", "shop.py": SHOP["src/shop/__init__.py"], "test_shop.py": tests})
    shop.start_feature({".tbase.toml": settings, ".coveragerc": "[run]\nomit = test_*"})
    shop.edit("test_shop.py", "    def test_a(self): pass\n", "")
    shop.edit("test_shop.py", "    def test_c(self): pass\n", "")

    run = delta_like_a_full_run(shop, "-m unittest")

    assert run.counts["replayed"] == 2
    assert run.json["worktree_writes"] == []


def test_what_cannot_be_done_is_refused_before_any_test_runs(project):
    runs = [
        project.delta("--coverage"),
        project.delta("--coverage-file", "calc.py/out.xml"),
        project.delta("--coverage", "--", "-k", "add"),
    ]

    assert [run.json["error"]["code"] for run in runs] == ["no-coverage", "coverage-file", "usage"]
    assert [(run.status, run.executed, run.json["coverage"]) for run in runs] == [(2, [], None)] * 3

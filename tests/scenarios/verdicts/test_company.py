"""Failures that a test has only in the company of others, which a short run would not show."""

import pytest

SETTINGS = """
    SETTINGS = {"currency": "EUR"}
    def with_currency(currency):
        own = dict(SETTINGS)
        own["currency"] = currency
        return own
    def currency():
        return SETTINGS["currency"]
"""
FILES = {
    "settings.py": SETTINGS,
    "tests/test_a.py": "import settings\ndef test_writer(): assert settings.with_currency('USD')",
    "tests/test_b.py": "import settings\ndef test_reader(): assert settings.currency() == 'EUR'",
}


def test_file_that_loads_only_alone_blocks_every_time_until_it_is_mended(project):
    project.start_feature({"tests/unit/test_util.py": "def test_old(): pass"})
    project.commit({"tests/api/test_util.py": "def test_new(): pass"})

    first, second = project.delta(), project.delta()
    project.git("mv", "tests/api/test_util.py", "tests/api/test_api.py")

    for run in (first, second):
        (failure,) = run.json["new_failures"]
        assert (run.status, failure["id"]) == (1, "tests/unit/test_util.py")
        assert failure["note"].startswith("loads on main") and "only among other tests" in failure["note"]
    assert project.delta().status == 0


@pytest.mark.parametrize(
    "edit",
    [
        ("settings.py", "dict(SETTINGS)", "SETTINGS"),
        ("tests/test_a.py", "assert", "settings.SETTINGS['currency'] = 'USD'; assert"),
    ],
)
def test_new_write_into_a_global_runs_its_readers(project, edit):
    project.start_feature(FILES)
    project.edit(*edit)

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_reader"]})
    assert "uses settings.py:SETTINGS, which another test now changes" in run.json["new_failures"][0]["note"]
    assert "Reproduce: git tbase delta" in project.tbase("delta").stdout


@pytest.mark.parametrize("before", ["pass", "reload(mode)"])
def test_module_that_a_test_reloads_runs_its_users(project, before):
    reloads = "import mode\nfrom importlib import reload\ndef test_reloads(monkeypatch): {}"
    project.start_feature(
        {
            "mode.py": "import os\nDEBUG = 'DEBUG' in os.environ",
            "tests/test_a.py": reloads.format(before),
            "tests/test_b.py": "import mode\ndef test_reader(): assert not mode.DEBUG",
        }
    )
    project.write({"tests/test_a.py": reloads.format("monkeypatch.setenv('DEBUG', '1'); reload(mode)")})

    assert project.delta().verdicts == {"new": ["test_reader"]}


def test_edit_that_writes_into_no_global_runs_no_reader(project):
    project.start_feature(FILES)
    project.edit("settings.py", "dict(SETTINGS)", "{**SETTINGS}")

    run = project.delta()

    assert (run.status, run.executed) == (0, ["test_writer"])


@pytest.mark.parametrize(
    "change",
    [
        {"tests/test_c.py": "import app\ndef test_reader(): assert app.users() == []"},
        {"app.py": "USERS = []\ndef users(): return USERS\ndef count(): return len(USERS)"},
    ],
)
def test_new_reader_runs_after_the_test_that_always_left_something(project, change):
    project.start_feature(
        {
            "app.py": "USERS = []\ndef users(): return USERS\ndef count(): return 0",
            "tests/test_a.py": "import app\ndef test_writer(): app.USERS.append('ann')",
            "tests/test_b.py": "import app\ndef test_reader(): assert app.count() == 0",
        }
    )
    project.write(change)

    assert project.delta().verdicts == {"new": ["test_reader"]}


def test_new_reader_passes_if_another_test_tidies_up(project):
    bodies = {"a": "app.USERS.append('ann')", "b": "app.USERS.clear()", "c": "assert not app.USERS"}
    files = {
        f"tests/test_{name}.py": f"import app\ndef test_{name}(): {body}" for name, body in bodies.items()
    }
    reader = {"tests/test_c.py": files.pop("tests/test_c.py")}
    project.start_feature({"app.py": "USERS = []", **files})
    project.write(reader)

    assert project.delta().verdicts == {}
    assert project.delta().status == 0


def test_plain_failure_beside_a_leaver_is_retried_no_more_than_any_other(project):
    leaver = "import app\ndef test_leaver(): app.USERS.append('ann')"
    project.start_feature({"app.py": "USERS = []", "tests/test_a.py": leaver, ".tbase.toml": "retries = 1"})
    project.write({"tests/test_b.py": "def test_wrong(): assert False"})

    assert project.delta().executed == ["test_leaver", "test_wrong", "test_wrong"]


LEFT_BEHIND = {
    "app.py": """
        USERS = []
        def add(name): USERS.append(name)
        def count(): return len(USERS)
        def rate(): return 2
        def limit(): return 5
    """,
    "tests/conftest.py": """
        import os, sqlite3, pytest

        @pytest.fixture(scope="session", autouse=True)
        def mode():
            os.environ["MODE"] = "test"

        @pytest.fixture(scope="session")
        def basket():
            return []

        @pytest.fixture(scope="session")
        def db():
            return sqlite3.connect(":memory:")
    """,
    "tests/test_a.py": """
        import os, pathlib, time, app
        from unittest import mock
        def test_registers(): app.add("a")
        def test_edited(basket, db): pass
    """,
    "tests/test_b.py": """
        import os, app
        def test_unrelated(): assert os.environ["MODE"]
        def test_entry(): assert app.count() == 1
        def test_patch(): assert app.rate() == 2
        def test_attribute(): assert app.limit() == 5
        def test_variable(): assert "CURRENCY" not in os.environ
        def test_file(): assert not os.path.exists("app.lock")
        def test_fixture(basket): assert not basket
        def test_row(db): assert not db.execute("select * from sqlite_master").fetchall()
    """,
}


def test_what_a_test_leaves_behind_reaches_its_readers_and_no_others(project):
    project.start_feature(LEFT_BEHIND)
    leaves = [
        "app.add('b')",
        "mock.patch('app.rate').start()",
        "setattr(app, 'limit', int)",
        "os.environ['CURRENCY'] = 'USD'",
        "pathlib.Path('app.lock').touch()",
        "basket.append(1)",
    ]
    project.edit("tests/test_a.py", "pass", "; ".join(leaves))
    project.commit()

    run = project.baseline("HEAD")

    assert run.counts["failed"] == 6
    assert not {"test_add", "test_unrelated"} & set(run.executed)


def test_row_that_a_test_leaves_is_found_in_a_commit(project):
    project.start_feature(LEFT_BEHIND)
    project.edit("tests/test_a.py", "pass", "db.execute('create table t(n)')")
    project.commit()

    assert project.delta("--rev", "HEAD").verdicts == {"new": ["test_row"]}


@pytest.mark.parametrize(
    ("leaves", "reads"),
    [
        ("os.chdir('tests')", "os.path.isdir('tests')"),
        ("decimal.getcontext().prec = 2", "decimal.Decimal(123) + 0 == 123"),
        ("logging.getLogger('shop').setLevel(50)", "logging.getLogger('shop').isEnabledFor(30)"),
    ],
)
def test_setting_of_the_process_that_a_test_leaves_reaches_the_later_tests(project, leaves, reads):
    imports = "import decimal, logging, os\n"
    project.start_feature(
        {
            "tests/test_a.py": f"{imports}def test_writer(): pass",
            "tests/test_b.py": f"{imports}def test_reader(): assert {reads}",
        }
    )
    project.edit("tests/test_a.py", "pass", leaves)

    assert project.delta().verdicts == {"new": ["test_reader"]}


def test_edited_test_meets_what_an_earlier_one_left_in_a_functions_cache(project):
    cached = "import functools, os\n@functools.cache\ndef mode(): return os.getenv('MODE', 'lax')"
    later = "import modes\ndef test_later(monkeypatch):\n    assert modes.mode()"
    project.start_feature(
        {
            "modes.py": cached,
            "tests/test_a.py": "import modes\ndef test_earlier(): assert modes.mode()",
            "tests/test_b.py": later,
        }
    )
    strict = "monkeypatch.setenv('MODE', 'strict'); assert modes.mode() == 'strict'"
    project.edit("tests/test_b.py", "assert modes.mode()", strict)

    assert project.delta().verdicts == {"new": ["test_later"]}

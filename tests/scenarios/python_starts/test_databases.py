"""Django's migrations run once, until something changes that went into the database."""

import os
import subprocess

import pytest

from support import tools
from support.direct import Direct, failures, outcomes
from support.django_site import site
from support.postgres import postgres, program

SHOP = {
    ".gitignore": "*.sqlite3",
    ".tbase.toml": "retries = 0",
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Country(models.Model):
            name = models.CharField(max_length=9)

        def first():
            return Country.objects.get().name
    """,
    "shop/seed.py": """
        import os
        from pathlib import Path

        def ending():
            return "u"

        ENDING = ending()

        def name():
            return Path(__file__).with_name("stem.txt").read_text() + ENDING + os.environ.get("SUFFIX", "")

        def unused():
            return 1
    """,
    "shop/stem.txt": "Per",
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": """
        import os
        from django.db import migrations, models

        def fill(apps, editor):
            from shop import seed

            with open(os.environ["HOME"] + "/migrated", "a") as log:
                log.write("x")
            apps.get_model("shop", "Country").objects.create(name=seed.name())

        FIELDS = [("id", models.AutoField(primary_key=True)), ("name", models.CharField(max_length=9))]

        class Migration(migrations.Migration):
            operations = [migrations.CreateModel("Country", FIELDS), migrations.RunPython(fill)]
    """,
    "shop/test_rows.py": """
        from django.contrib.contenttypes.models import ContentType
        from django.test import TestCase
        from shop import models

        class Rows(TestCase):
            def test_rows(self):
                self.assertEqual(ContentType.objects.filter(app_label="shop").count(), 1)
                self.assertEqual(models.first(), "Peru")
    """,
}
APPS = ["django.contrib.contenttypes", "shop"]
PYTEST_INI = {"pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings"}


def shop(project, runner, **options):
    if runner == "pytest":
        project.activate(tools.shared_venv("pytest-django", "django", "psycopg[binary]"))
    else:
        project.activate(tools.shared_venv_without_pytest("django", "psycopg[binary]"))
    return project.init(site(APPS, **options) | SHOP | (PYTEST_INI if runner == "pytest" else {}))


def migrations(project):
    """How often they have run since the last call."""
    log = project.top / "home/migrated"
    count = len(log.read_text()) if log.exists() else 0
    log.write_text("")
    return count


def command(project, runner="django", **request):
    """One run by a runner of its own, as in a new command."""
    report = Direct(project, runner=runner).run(**request)
    assert report.abort is None
    return report


@pytest.fixture
def server():
    with postgres() as socket:
        yield {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "postgres", "HOST": socket}


def databases_on(server):
    query = "SELECT datname FROM pg_database WHERE datname ~ '^(test|tbase)_'"
    argv = [program("psql"), "-At", "-h", server["HOST"], "-U", "postgres", "-c", query]
    return subprocess.check_output(argv, text=True).split()


def test_a_run_that_takes_the_copy_still_depends_on_the_migrations(empty):
    shop(empty, "django").baseline()
    empty.edit("shop/models.py", ".name\n", ".name + ''\n")
    empty.commit()

    assert (empty.baseline().counts["ran"], migrations(empty)) == (1, 1)

    empty.switch("feature", new=True)
    empty.edit("shop/seed.py", "+ ENDING", "+ 'x'")

    assert (empty.delta().verdicts, migrations(empty)) == ({"new": ["test_rows"]}, 1)


def test_the_copy_serves_until_one_of_its_inputs_changes(empty):
    command(shop(empty, "pytest"), "pytest", trace=True)
    empty.edit("shop/seed.py", "return 1", "return 2")

    assert (outcomes(command(empty, "pytest")), migrations(empty)) == ({"test_rows": "passed"}, 1)

    for file, old, new in [("shop/seed.py", '"u"', '"y"'), ("shop/stem.txt", "Per", "Par")]:
        empty.edit(file, old, new)
        assert list(failures(command(empty, "pytest"))) == ["test_rows"]
        empty.edit(file, new, old)


def test_the_copy_outlives_an_install_that_links_its_libraries_elsewhere(empty):
    library = empty.top / "libraries/shared.py"
    library.parent.mkdir()
    library.touch()
    load = f"import sys; sys.path.append({str(library.parent)!r}); import shared"
    link = "os.path.exists(shared.__file__ + '.link') or os.link(shared.__file__, shared.__file__ + '.link')"
    shop(empty, "django").edit("shop/seed.py", "def ending", f"{load}\n\ndef ending")
    empty.edit("shop/test_rows.py", "class Rows", f"{load}, os\n{link}\n\nclass Rows")
    command(empty, trace=True)

    assert (outcomes(command(empty)), migrations(empty)) == ({"test_rows": "passed"}, 1)


def test_a_variable_that_the_migrations_read_is_an_input(empty, monkeypatch):
    command(shop(empty, "django"), trace=True)
    monkeypatch.setenv("SUFFIX", "vian")

    assert "Peruvian" in failures(command(empty, env={"SUFFIX": "vian"}))["test_rows"].message


def test_the_retries_of_an_untraced_run_take_its_copy_and_no_later_command_does(empty):
    on_disk = {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3", "TEST": {"NAME": "test.sqlite3"}}
    django = Direct(shop(empty, "django", database=on_disk), runner="django")

    assert [outcomes(django.run()) for _ in range(2)] == [{"test_rows": "passed"}] * 2
    assert migrations(empty) == 1
    assert (outcomes(command(empty)), migrations(empty)) == ({"test_rows": "passed"}, 1)


def test_migrations_that_do_more_than_fill_the_database_always_run(empty):
    shop(empty, "django").edit("shop/seed.py", "def name():", "def name():\n    Path('logo.png').touch()")

    for _ in range(2):
        command(empty, trace=True)

    assert migrations(empty) == 2


def test_a_damaged_copy_and_a_full_disk_only_cost_the_migrations(empty):
    large = "editor.execute('CREATE TABLE large AS SELECT zeroblob(2000000)'); apps.get_model"
    shop(empty, "django").edit("shop/migrations/0001_initial.py", "apps.get_model", large)
    command(empty, trace=True)
    (copy,) = (empty.top / "direct").glob("databases/*/*.sqlite3")
    os.truncate(copy, 0)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))"
    empty.write({"full_disk.py": limit})
    empty.edit("shop/test_rows.py", "class Rows", "import full_disk\n\nclass Rows")

    assert (outcomes(command(empty)), migrations(empty)) == ({"test_rows": "passed"}, 2)
    assert [file.stat().st_size for file in copy.parent.glob("*.sqlite3")] == [0]


def test_django_loads_only_the_wanted_files_and_still_makes_their_database(empty):
    unasked = """
        import unittest
        from shop import models

        class Plain(unittest.TestCase):
            def test_plain(self):
                self.assertEqual(models.first(), "Peru")
    """
    shop(empty, "django").write({"shop/test_plain.py": unasked})
    command(empty)
    empty.edit("shop/test_rows.py", "class Rows", "__import__('os')._exit(3)\n\nclass Rows")

    assert outcomes(command(empty, files=frozenset({"shop/test_plain.py"}))) == {"test_plain": "passed"}


@pytest.mark.parametrize("runner", ["django", "pytest"])
def test_postgresql_keeps_a_template_until_gc(empty, server, runner):
    shop(empty, runner, database=server).baseline()
    empty.switch("feature", new=True)
    empty.edit("shop/models.py", ".name\n", ".name + ''\n")

    run = empty.delta()

    assert (run.status, run.counts["ran"], migrations(empty)) == (0, 1, 1)
    assert [name.rpartition("_")[0] for name in databases_on(server)] == ["tbase_migrated"]
    assert "could not drop" not in empty.tbase("gc").stderr
    assert (databases_on(server), list(empty.home.glob("cache/*/databases/*/*.database"))) == ([], [])


def test_a_crash_in_a_migration_leaves_no_database(empty, server):
    shop(empty, "django", database=server).edit("shop/seed.py", "def name():", "def name():\n    os.abort()")

    report = Direct(empty, runner="django").run()

    assert (report.abort.cause, databases_on(server)) == ("the runner was killed by SIGABRT", [])

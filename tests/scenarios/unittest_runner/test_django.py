"""`manage.py test`, in an environment without pytest."""

import pytest

from support import tools
from support.django_site import site
from support.postgres import postgres

SHOP = {
    ".gitignore": "*.sqlite3",
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Order(models.Model):
            cents = models.IntegerField()

            def euros(self):
                return self.cents / 100
    """,
    "shop/tests.py": """
        from django.test import TestCase
        from shop.models import Order

        class Prices(TestCase):
            @classmethod
            def setUpTestData(cls):
                Order.objects.create(cents=250)

            def test_euros(self):
                self.assertEqual(Order.objects.get().euros(), 2.5)

            def test_count(self):
                self.assertEqual(Order.objects.count(), 1)

        class Old(TestCase):
            def test_old(self):
                self.fail("broken long ago")
    """,
}
OWN_DATABASE = """
    import os
    from django.db import connection
    from django.test import TestCase

    class Database(TestCase):
        def test_name(self):
            with connection.cursor() as sql:
                sql.execute("SELECT current_database()")
                self.assertEqual(sql.fetchall(), [(f"test_shop_{os.environ['TBASE_SLOT']}",)])
"""


@pytest.mark.parametrize("settings", ["", 'command = "python manage.py test --parallel 2"'])
def test_an_edit_to_a_method_runs_its_test_and_leaves_the_worktree_alone(empty, settings):
    empty.activate(tools.shared_venv_without_pytest("django"))
    empty.init(site(["shop"]) | SHOP | {".tbase.toml": f"retries = 1\n{settings}"}).baseline()
    empty.switch("feature", new=True)
    empty.edit("shop/models.py", "/ 100", "/ 10")
    before = empty.bytes_on_disk()

    run = empty.delta()

    assert run.verdicts == {"new": ["test_euros"], "unchanged": ["test_old"]}
    assert (run.counts["ran"], run.counts["replayed"]) == (1, 2)
    assert empty.bytes_on_disk() == before


def test_a_failed_system_check_is_named(empty):
    empty.activate(tools.shared_venv_without_pytest("django"))
    empty.init(site(["shop"]) | SHOP).start_feature({})
    empty.edit("shop/models.py", "IntegerField()", "DecimalField()")

    run = empty.delta()

    assert run.status == 3
    assert "shop.Order.cents: (fields.E130)" in run.json["error"]["message"]


def test_each_slot_has_a_test_database_of_its_own(empty):
    empty.activate(tools.shared_venv_without_pytest("django", "psycopg[binary]"))
    with postgres() as socket:
        engine = "django.db.backends.postgresql"
        database = {"ENGINE": engine, "NAME": "shop", "USER": "postgres", "HOST": socket}
        empty.init(site(["shop"], database=database) | SHOP | {"shop/tests.py": OWN_DATABASE})

        run = empty.baseline()

    assert (run.counts["total"], run.json["failures"]) == (1, [])


def test_a_syntax_error_at_the_start_is_named(empty):
    empty.activate(tools.shared_venv_without_pytest("django"))
    empty.init(
        {
            "manage.py": "import settings",
            "settings.py": "A = 1\nDEBUG = (",
            ".tbase.toml": 'command = "python manage.py test"',
        }
    )

    error = empty.tbase("baseline", "--json").json["error"]

    assert "Django could not start (SyntaxError: '(' was never closed, at settings.py:2)" in error["message"]


def test_cache_entry_that_a_test_leaves_runs_its_readers(empty):
    tests = """
        from django.core.cache import cache
        from django.test import SimpleTestCase

        class Cached(SimpleTestCase):
            def test_a_writer(self): cache.set("spare", 0)
            def test_b_reader(self): self.assertEqual(cache.get_or_set("count", 1), 1)
    """
    empty.activate(tools.shared_venv_without_pytest("django"))
    empty.init(site(["shop"]) | {"shop/__init__.py": "", "shop/tests.py": tests}).baseline()
    empty.switch("feature", new=True)
    empty.edit("shop/tests.py", '"spare"', '"count"')

    assert empty.delta().verdicts == {"new": ["test_b_reader"]}


def test_language_that_a_test_leaves_active_reaches_the_later_tests(empty):
    tests = """
        from django.test import SimpleTestCase
        from django.utils import translation

        class Words(SimpleTestCase):
            def test_a_without_a_language(self): translation.deactivate_all()
            def test_b_writer(self): translation.deactivate()
            def test_c_reader(self): self.assertEqual(translation.gettext("Yes"), "Yes")
    """
    empty.activate(tools.shared_venv_without_pytest("django"))
    recording = empty.init(site(["shop"]) | {"shop/__init__.py": "", "shop/tests.py": tests}).baseline()
    empty.switch("feature", new=True)
    empty.edit("shop/tests.py", "deactivate()", 'activate("de")')

    assert (recording.json["warnings"], empty.delta().verdicts) == ([], {"new": ["test_c_reader"]})

import pytest

from support import tools
from support.postgres import postgres
from support.project import wait_until

SETTINGS = """
    SECRET_KEY = "test"
    DATABASES = {{"default": {{
        "ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "postgres", "HOST": {socket!r},
    }}}}
"""
# The recording holds its database open until the user's run is over.
TEST = """
    import os, time
    from pathlib import Path
    from django.db import connection

    def test_orders(transactional_db):
        top, slot = Path(os.environ["HOME"]), os.environ.get("TBASE_SLOT")
        with connection.cursor() as sql:
            sql.execute("CREATE TABLE orders AS SELECT current_database() AS name")
            if slot:
                (top / "recording").write_text(slot)
                while not (top / "done").exists():
                    time.sleep(0.05)
            sql.execute("SELECT name FROM orders")
            assert sql.fetchall() == [(f"test_shop_{slot}" if slot else "test_shop",)]
"""


@pytest.fixture
def shop(empty):
    empty.activate(tools.shared_venv("pytest-django", "django", "psycopg[binary]"))
    with postgres() as socket:
        ini = "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings\naddopts = --reuse-db"
        yield empty.init(
            {"settings.py": SETTINGS.format(socket=socket), "test_shop.py": TEST, "pytest.ini": ini}
        )
        empty.tbase("cancel")


def test_a_recording_and_the_users_own_run_have_a_database_each(shop):
    shop.switch("feature-x", new=True)
    shop.tbase("install")
    shop.switch("main")
    wait_until((shop.top / "home/recording").exists)

    own = shop.run("pytest", "-p", "no:cacheprovider")
    (shop.top / "home/done").touch()
    shop.wait_for_recorder()

    assert own.status == 0, own.output
    recorded = shop.status()["branches"]["main"]
    assert (recorded["tests"], recorded["failures"]) == (1, 0)

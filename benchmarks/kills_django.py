"""`kills.py --django`: faults in the forks for retries, and around the copy of a migrated database."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from projects import UV, run

if TYPE_CHECKING:
    from kills import Trial

SETTINGS = """
SECRET_KEY = "x"
INSTALLED_APPS = ["shop"]
DATABASES = {{"default": {database!r}}}
"""
MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    operations = [migrations.RunSQL(["CREATE TABLE prices AS SELECT {price} AS price, {padding} AS padding"])]
"""
TEST = """
import m0
from django.db import connection
{loading}

def test_price(db):
    with connection.cursor() as sql:
        sql.execute("SELECT price FROM prices")
        assert sql.fetchall() == [({price},)] and m0.value() > 0
"""
LOADING = {
    "plain": "",
    "a live thread": "import threading; threading.Timer(0.5, int).start()",
    "an open connection": "import socket; PAIR = socket.socketpair()",
    "a full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))",
}
COULD_NOT_MEASURE, INTERRUPTED = 3, 130


class DjangoTrial:
    """Adds a Django application to `trial`'s project. `host` is that of a PostgreSQL server, if any."""

    def __init__(self, trial: "Trial", tbase: str, host: str | None) -> None:
        self.trial, self.tbase, self.host = trial, tbase, host
        run(
            *UV,
            "pip",
            "install",
            "--python",
            trial.top / "venv/bin/python",
            "pytest-django",
            "django",
            "psycopg[binary]",
        )
        server = {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": "kills",
            "USER": "postgres",
            "HOST": host,
        }
        database = server if host else {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
        (trial.root / "shop/migrations").mkdir(parents=True)
        self.write("shop/migrations/__init__.py", "")
        self.write("settings.py", SETTINGS.format(database=database))
        self.write("pytest.ini", "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings\n")
        (trial.root / "test_careless.py").unlink()  # It would run after every change.
        self.price = 0
        self.faults: dict[str, Callable[[subprocess.Popen[bytes]], None]] = {
            "Ctrl-C": lambda tbase: tbase.send_signal(signal.SIGINT),
            "a kill": lambda tbase: tbase.kill(),
            "a crashed child": lambda _: self.signal_a_child(signal.SIGKILL),
            "a hung child": lambda _: self.signal_a_child(signal.SIGSTOP),
        }

    def write(self, path: str, text: str) -> None:
        (self.trial.root / path).write_text(text)

    def signal_a_child(self, number: signal.Signals) -> None:
        if children := [pid for pid, command in self.trial.processes().items() if "-m pytest" in command]:
            with suppress(ProcessLookupError):
                os.kill(self.trial.chance.choice(children), number)

    def databases(self, pattern: str) -> list[str]:
        query = f"SELECT datname FROM pg_database WHERE datname ~ '{pattern}'"
        return run("psql", "-At", "-h", self.host, "-U", "postgres", "-c", query).split() if self.host else []

    def record(self, loading: str) -> None:
        """Record main with a new migration."""
        self.price += 1
        padding = "repeat('x', 2000000)" if self.host else "zeroblob(2000000)"
        self.trial.git("switch", "-q", "main")
        self.write("shop/migrations/0001_prices.py", MIGRATION.format(price=self.price, padding=padding))
        self.write("test_price.py", TEST.format(price=self.price, loading=loading))
        self.trial.commit()
        subprocess.run([self.tbase, "baseline"], cwd=self.trial.root, capture_output=True)

    def round(self, fault: str | None, after: float, timeout: float) -> float:
        """Break two tests, and bring about the `fault` while that is judged. Return how long it took."""
        trial = self.trial
        trial.git("switch", "-q", "-C", f"work-{trial.edits}", "main")
        trial.edit(trial.root, 0, -1)
        if trial.chance.random() < 0.5:  # So that the head is migrated, and a copy made.
            with (trial.root / "settings.py").open("a") as settings:
                settings.write(f"EDIT = {trial.edits}\n")
        trial.commit()
        started = time.monotonic()
        with trial.harmless():
            self.judge(fault, after, timeout)
            took = time.monotonic() - started
        if fault == "a kill":  # Nothing is left to tidy up, so the next run does.
            self.judge(None, 0, timeout)
        trial.check(not (left := self.databases("_fg_")), "databases left", (fault, left))
        return took

    def judge(self, fault: str | None, after: float, timeout: float) -> None:
        argv = [self.tbase, "delta", "--json", "--timeout", str(timeout)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # A shell's background jobs inherit an ignored SIGINT.
        as_in_a_terminal = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        with subprocess.Popen(argv, cwd=self.trial.root, preexec_fn=as_in_a_terminal, **pipes) as tbase:
            if fault:
                with suppress(subprocess.TimeoutExpired):
                    tbase.wait(after)
                self.faults[fault](tbase)
            output = tbase.communicate()[0]
        if fault and tbase.returncode in (COULD_NOT_MEASURE, INTERRUPTED, -signal.SIGKILL, -signal.SIGINT):
            return
        new = sorted(each["id"] for each in json.loads(output).get("new_failures", ()))
        is_right = (tbase.returncode, new) == (1, ["test_0.py::test_0", "test_price.py::test_price"])
        self.trial.check(is_right, "wrong verdicts", (fault, output))

    def run(self, rounds: int) -> str:
        """Return what was done."""
        for number, loading in enumerate(LOADING.values()):
            self.record(loading)
            seconds = self.round(None, 0, 600)
            for turn in range(number, rounds, len(LOADING)):
                fault = [*self.faults][(turn + turn // len(LOADING)) % len(self.faults)]
                self.round(fault, self.trial.chance.uniform(0, seconds), round(2 * seconds) + 5)
        subprocess.run([self.tbase, "gc"], cwd=self.trial.root, capture_output=True)
        self.trial.check(not (left := self.databases("^tbase_|_fg_")), "databases left", ("gc", left))
        return f"{rounds} faults ({', '.join(self.faults)}), in loads with: {', '.join(LOADING)}"

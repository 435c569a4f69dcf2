"""Times recording against plain pytest on a generated project of SQLAlchemy models, in alternating runs.

python benchmarks/orm.py [--python PATH] [--models 150] [--rounds 3]

Mapped classes keep many objects alive, and SQLAlchemy fills caches as the tests run.
"""

import argparse

from harness import Run, alternate, compare, new_repository, recording_target, workbench
from projects import new_environment

MODELS_PER_FILE = 10
TESTS_PER_MODEL = 3

BASE = """
from sqlalchemy.orm import DeclarativeBase

class Base(DeclarativeBase):
    pass
"""
IMPORTS = """
from typing import Optional
from sqlalchemy import ForeignKey, String, select
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates
from app.base import Base
"""
MODEL = """
class Model{n}(Base):
    __tablename__ = "table_{n}"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(40), index=True)
    amount: Mapped[int] = mapped_column(default={n})
    active: Mapped[bool] = mapped_column(default=True)
    note: Mapped[Optional[str]]
    owner_id: Mapped[Optional[int]] = mapped_column(ForeignKey("table_{owner}.id"))
    owner = relationship("Model{owner}", remote_side="Model{owner}.id", backref="items_{n}")

    @validates("name")
    def tidy(self, key, value):
        return value.strip()

    @classmethod
    def above(cls, session, amount):
        return session.scalars(select(cls).where(cls.active, cls.amount > amount)).all()
"""
CONFTEST = """
import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session
from app.base import Base

@pytest.fixture(scope="session")
def engine():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()

@pytest.fixture
def session(engine):
    with Session(engine) as session:
        yield session
"""
TESTS = """
def test_defaults_{n}(session):
    session.add(row := app.Model{n}(name=" first "))
    session.flush()
    assert (row.name, row.amount) == ("first", {n})

def test_query_{n}(session):
    session.add_all(app.Model{n}(name="row", amount=amount) for amount in range(5))
    assert len(app.Model{n}.above(session, 2)) == 2

def test_owner_{n}(session):
    session.add(row := app.Model{n}(name="item", owner=app.Model{owner}(name="owner")))
    session.flush()
    session.expire_all()
    assert row.owner.items_{n} == [row]
"""


def project(models: int) -> dict[str, str]:
    """The files of a project whose models form a tree."""
    files = {
        "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n",
        "app/__init__.py": "",
        "app/base.py": BASE,
        "tests/conftest.py": CONFTEST,
    }
    for first in range(0, models, MODELS_PER_FILE):
        numbers = range(first, min(first + MODELS_PER_FILE, models))
        classes = (MODEL.format(n=n, owner=n // 2) for n in numbers)
        tests = (TESTS.format(n=n, owner=n // 2) for n in numbers)
        files[f"app/models_{first}.py"] = IMPORTS + "".join(classes)
        files[f"tests/test_{first}.py"] = "import app\n" + "".join(tests)
        files["app/__init__.py"] += (
            f"from app.models_{first} import {', '.join(f'Model{n}' for n in numbers)}\n"
        )
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", metavar="PATH", help="the project's interpreter")
    parser.add_argument("--models", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if min(options.models, options.rounds) < 1:
        parser.error("--models and --rounds must be at least 1")
    tests = options.models * TESTS_PER_MODEL
    with workbench() as top:
        python = new_environment(top / "venv", options.python, "sqlalchemy~=2.0")
        shell = new_repository(top, project(options.models))
        shell.activate(python)

        def plain() -> Run:
            run = shell.run(python, "-m", "pytest", "-q")
            if run.status:
                raise SystemExit(f"the generated tests fail:\n{run.stdout}{run.stderr}")
            return run

        def record() -> Run:
            shell.forget()
            run = shell.tbase("baseline")
            if not run.json["counts"]["ran"] == run.json["counts"]["passed"] == tests:
                raise SystemExit(f"tbase did not see {tests} tests pass: {run.json['counts']}")
            return run

        # Each compiles the project first.
        plain()
        # A recording that gave up tracing would be quick, and says so.
        for warning in record().json["warnings"]:
            print(f"tbase warns: {warning}")
        print(f"{options.models} models, {tests} tests, {shell.run(python, '-V').stdout.strip()}", flush=True)
        seconds = alternate(options.rounds, tbase=record, pytest=plain)
        compare("  recording", seconds, "pytest", recording_target(shell, python))


if __name__ == "__main__":
    main()

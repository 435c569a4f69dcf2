"""Changes that selection must not miss under unittest and Django, each with a budget of tests."""

from functools import cache, cached_property

import pytest

from support import tools
from support.django_site import site
from support.project import Project
from support.traps import django_apps, unittest_cases
from support.traps.fields import Field, is_sprung

BYSTANDER = "test_bystander.py::Bystander::test_it"
SURROUNDINGS = {
    "cases.py": "from unittest import TestCase as Case",
    "test_bystander.py": "import unittest\nclass Bystander(unittest.TestCase):\n    def test_it(self): pass",
}
# What these change is used before or between all the tests, or may stay in a library for the later ones.
REACH_ALL = {
    *("model_field", "route", "new_migration", "data_migration", "fixture_file"),
    "suite_with_work_of_its_own",
}
# The runner's traps, the Python, and for Django's workers how they are started.
FIELDS = {
    "unittest-3.9": (unittest_cases.TRAPS, "3.9", None),
    "unittest-3.13": (unittest_cases.TRAPS, "3.13", None),
    "django": (django_apps.TRAPS, tools.OWN_PYTHON, None),
    "django-fork": (django_apps.TRAPS, "3.13", "fork"),
    "django-forkserver": (django_apps.TRAPS, "3.13", "forkserver"),
}


class RunnersField(Field):
    """A field in an environment without pytest. The truth is a full run with every trap sprung."""

    def __init__(self, top, traps, python, start_method):
        self.traps = list(traps.values())
        self.project = project = Project(top)
        files = SURROUNDINGS | {name: text for trap in self.traps for name, text in trap.before.items()}
        settings, packages = "retries = 0\n", []
        if traps is django_apps.TRAPS:
            files |= site([trap.package for trap in self.traps], start_method)
            settings += f'args = ["--exclude-tag=slow"]\njobs = {2 if start_method else 1}\n'
            packages = ["django"]
        project.activate(tools.shared_venv_without_pytest(*packages, python=python))
        project.init(files | {".tbase.toml": settings})
        run = project.baseline()
        assert not run.json["failures"], run.stdout
        self.recorded = {test["id"] for test in project.tbase("why", "--json", "::").json["tests"]}

    @cached_property
    def _failures(self):
        sprung = self.project.at(self.project.top / "sprung")
        sprung.env["TBASE_HOME"] = str(self.project.top / "other-home")
        (self.project.top / "other-home/cache").mkdir(parents=True)
        (self.project.top / "other-home/cache/pycache").symlink_to(tools.bytecode_cache())
        self.project.git("clone", "-q", ".", sprung.root)
        sprung.edit(".tbase.toml", "retries = 0", "trace = false")
        sprung.commit({name: text for trap in self.traps for name, text in trap.change.items()})
        return [failure["id"] for failure in sprung.baseline().json["failures"]]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return cache(lambda name: RunnersField(tmp_path_factory.mktemp("field"), *FIELDS[name]))


def _cases():
    for field, (traps, _, start_method) in FIELDS.items():
        # Workers change where the tests run, and not what the start-up does.
        yield from ((field, name) for name in traps if not (start_method and name in REACH_ALL))


@pytest.mark.parametrize(("field", "name"), list(_cases()))
def test_what_the_change_breaks_is_selected_and_little_else(recorded, field, name):
    trap, field = FIELDS[field][0][name], recorded(field)
    broken = field.broken_by(trap)
    assert is_sprung(broken)

    selection = field.select(trap)

    loaded = selection.collected | {id.partition("::")[0] for id in selection.tests}
    for id in broken:
        if id in field.recorded:
            assert id in selection.tests
        elif id.startswith("(run)::teardown"):
            assert any(test.startswith(id.rpartition(" in ")[2]) for test in selection.tests)
        else:
            assert id.partition("::")[0] in loaded or selection.whole_suite
    if name not in REACH_ALL:
        assert BYSTANDER not in selection.tests and not selection.whole_suite
    if trap.budget is not None:
        own = sorted(filter(trap.owns, selection.tests))
        assert len(own) <= trap.budget, f"over the budget of {trap.budget}: {own}"

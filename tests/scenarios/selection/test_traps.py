"""The traps and Pythons that tests/unit leaves out, and a few traps through a real `delta`."""

from functools import cache
from itertools import cycle

import pytest

from support import tools
from support.traps.fields import FIELDS, QUICK_FIELDS, SPECIAL_FIELDS, Field, check_selection, is_sprung

# One of each way in which a selection becomes a run: a test, a new test, a file that does not load, a
# doctest, a test that fails only after another, a child process.
END_TO_END = {
    "names": [
        "function_body",
        "doctest",
        "module_renamed",
        "parameters_from_a_constant",
        "inherited_test",
        "skip_lifted",
        "import_that_led_to_a_submodule_of_a_library",
    ],
    "shared_work": ["teardown_of_a_shared_fixture", "cache_behind_a_cache"],
    "elsewhere": ["thread_that_outlives_tests", "new_conftest_that_overrides_a_fixture"],
    "children": ["spawned"],
}
# Every trap meets both ways of seeing calls. 3.9 sees them as 3.11 does, but has other bytecode and no
# qualified names in it.
ON_PYTHON = {"3.9": ["names", "shared_work", "children"], "3.11": QUICK_FIELDS, "3.13": list(FIELDS)}
NOT_IN_UNIT = [
    (version, field, name)
    for version, fields in ON_PYTHON.items()
    for field in fields
    if version != tools.OWN_PYTHON or field not in QUICK_FIELDS
    for name in FIELDS[field]
]
CHOSEN = {name: FIELDS[field][name] for field, names in END_TO_END.items() for name in names}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return cache(lambda field, python: Field(tmp_path_factory.mktemp(field), FIELDS[field].values(), python))


@pytest.fixture(scope="module")
def special_field(tmp_path_factory):
    def record(field):
        traps, python, packages = SPECIAL_FIELDS[field]
        return Field(tmp_path_factory.mktemp(field), traps.values(), python, packages)

    return cache(record)


@pytest.fixture(scope="module")
def small_field(tmp_path_factory):
    return cache(lambda python: Field(tmp_path_factory.mktemp("chosen"), CHOSEN.values(), python))


@pytest.mark.parametrize(("version", "field", "name"), NOT_IN_UNIT)
def test_what_the_change_breaks_is_selected_and_the_bystander_is_not(recorded, version, field, name):
    check_selection(recorded(field, version), FIELDS[field][name])


@pytest.mark.parametrize(
    ("field", "name"), [(field, name) for field, (traps, *_) in SPECIAL_FIELDS.items() for name in traps]
)
def test_what_a_library_or_python_keeps_is_followed(special_field, field, name):
    check_selection(special_field(field), SPECIAL_FIELDS[field][0][name])


@pytest.mark.parametrize(("name", "version"), list(zip(CHOSEN, cycle(tools.PYTHONS))))
def test_the_broken_test_is_a_new_failure_and_the_bystander_does_not_run(small_field, name, version):
    trap = CHOSEN[name]

    run = small_field(version).delta(trap)

    new = [failure["id"] for failure in run.json["new_failures"]]
    assert run.status == 1 and is_sprung(filter(trap.owns, new)), run.output
    assert "test_bystander" not in run.executed

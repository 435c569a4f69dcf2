"""From pytest's own ways of failing to a verdict."""

import pytest

from support import tools

PARAMETERS = """
    import calc, pytest

    @pytest.mark.parametrize("number", [0, 1, 2])
    def test_double(number): assert calc.mul(number, 2) == number + number
"""
UNSTABLE = """
    import calc, datetime, pytest, uuid

    VALUES = [str(datetime.datetime.now()), repr(object()), __file__, str(uuid.uuid4())]

    @pytest.mark.parametrize("value", VALUES)
    def test_it(value): assert calc.add(1, 1) == 2 and "/" not in value
"""
RANDOM = """
    import calc, random
    from hypothesis import given, strategies

    @given(strategies.integers())
    def test_old_bug(number): assert calc.add(number, 0) < 100

    def test_luck(): assert calc.add(0, 0) == 1, random.random()
"""


def branch_from(project, files):
    project.commit(files)
    project.switch("feature-x", new=True)


def test_a_new_test_and_one_parameter_fail_by_their_own_ids(project):
    branch_from(project, {"tests/test_double.py": PARAMETERS})
    project.baseline()
    project.edit("calc.py", "a * b", "a * b if a != 1 else 0")
    project.write({"tests/test_new.py": "def test_new(): assert False"})

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_double[1]", "test_new"]})
    assert run.json["new_failures"][0]["reproduce"] == (
        f"{project.env['VIRTUAL_ENV']}/bin/python -m pytest 'tests/test_double.py::test_double[1]'"
    )


@pytest.mark.parametrize(
    ("file", "passed"), [("tests/test_calc.py", 1), ("tests/deep/conftest.py", 3), ("conftest.py", 0)]
)
def test_a_file_that_no_longer_imports_blocks_and_removes_nothing(project, file, passed):
    branch_from(project, {"tests/deep/test_deep.py": "def test_deep(): pass"})
    project.baseline()
    project.write({file: "import absent"})

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": [file]})
    assert run.counts["passed"] == passed
    stopped = "conftest.py does not import, so no test could run; see the log for pytest's own output"
    assert [line for line in run.json["warnings"] if "could" in line] == ([] if passed else [stopped])


@pytest.mark.parametrize("file", ["tests/test_deep.py", "tests/deep/conftest.py"])
def test_a_file_that_never_imported_is_an_old_failure(project, file):
    branch_from(project, {file: "import absent", "tests/deep/test_it.py": "def test_it(): pass"})
    project.write({"tests/test_new.py": "def test_new(): pass"})

    run = project.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": [file]})


def test_a_module_that_skips_itself_silences_its_tests(project):
    branch_from(project, {})
    project.baseline()
    project.edit("tests/test_calc.py", "import calc", "import pytest\npytest.importorskip('absent')")

    assert project.delta().verdicts == {"silenced": ["test_add", "test_mul", "test_sub"]}


@pytest.mark.parametrize(
    "addopts",
    [
        "-x --pdb -v --junitxml=report.xml --log-file=run.log --basetemp=tmp",
        "--ff --sw --lf --lfnf=none --cov=. --cov-report=xml --cov-fail-under=100",
        "-n auto --maxfail=1",
    ],
)
def test_the_projects_options_neither_spoil_the_verdict_nor_leave_files(plugged, addopts):
    plugged.edit("calc.py", "a + b", "0")
    branch_from(plugged, {"pytest.ini": f"[pytest]\npythonpath = .\naddopts = {addopts}"})
    plugged.edit("calc.py", "a * b", "0")
    before = plugged.bytes_on_disk()

    run = plugged.delta()

    assert run.verdicts == {"new": ["test_mul"], "unchanged": ["test_add"]}
    assert plugged.bytes_on_disk() == before


def test_only_the_users_own_x_cuts_a_run_short(project):
    project.edit("calc.py", "a + b", "0")
    branch_from(project, {".tbase.toml": 'args = ["-x"]'})
    project.edit("calc.py", "a * b", "0")

    asked = project.delta("--", "-x")
    unasked = project.delta(env={"PYTEST_ADDOPTS": "-x"})

    assert (asked.status, asked.json["write"], asked.counts["ran"]) == (3, "results-only", 1)
    assert (unasked.status, unasked.names("new_failures")) == (1, ["test_mul"])


def test_ids_with_the_time_an_address_or_a_path_give_stable_verdicts(project):
    branch_from(project, {"tests/test_calc.py": UNSTABLE})
    project.baseline()
    project.edit("calc.py", "a + b", "b + a")

    run = project.delta("--all")

    assert (run.status, run.verdicts) == (0, {"unchanged": ["test_it[<root>/tests/test_calc.py]"]})


def test_both_sides_share_one_seed_and_reproduce_shows_it(project):
    project.activate(tools.shared_venv("pytest-randomly", "hypothesis"))
    branch_from(project, {"tests/test_random.py": RANDOM})
    project.edit("calc.py", "a + b", "b + a")

    run = project.delta()

    old = {failure["id"].rpartition("::")[2]: failure for failure in run.json["unchanged_failures"]}
    assert (run.status, run.verdicts) == (0, {"unchanged": ["test_luck", "test_old_bug"]})
    assert "--randomly-seed=1729 --hypothesis-seed=1729 tests/" in old["test_old_bug"]["reproduce"]
    assert project.git("status", "--porcelain", "--ignored") == "M calc.py"
    assert (
        old["test_luck"]["message"].split()[1]
        in project.run("sh", "-c", old["test_luck"]["reproduce"]).stdout
    )


def test_a_command_that_hides_pytest_gives_the_same_verdicts(project):
    project.edit("calc.py", "a + b", "0")
    settings = 'runner = "pytest"\ncommand = "sh check.sh"'
    branch_from(project, {".tbase.toml": settings, "check.sh": "set -e\npytest -x\n"})
    project.edit("calc.py", "a * b", "0")

    assert project.delta().verdicts == {"new": ["test_mul"], "unchanged": ["test_add"]}

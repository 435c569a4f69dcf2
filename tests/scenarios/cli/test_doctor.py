import pytest

from support import tools


@pytest.fixture
def sound(project):
    project.tbase("install")
    return project


def problems(project):
    run = project.tbase("doctor", "--json")
    assert (run.status, run.json["ok"]) == ((2, False) if run.json["problems"] else (0, True))
    return {check["name"]: check["problem"] for check in run.json["checks"] if check["problem"]}


def test_a_sound_set_up_runs_no_test_and_changes_nothing(sound):
    before = sound.bytes_on_disk()

    run = sound.tbase("doctor")

    assert (run.status, run.executed, sound.stored(), sound.bytes_on_disk()) == (0, [], [], before)
    assert run.stdout.startswith("tbase: the set-up is sound\n  ok       hooks: pushes are checked\n")
    assert run.stdout.splitlines()[-2:] == [
        "  ok       scratch checkout: 3 tests load, and import its own code",
        f"  the tests run as: {sound.env['VIRTUAL_ENV']}/bin/python -m pytest",
    ]


def test_every_problem_is_listed_and_its_cure_can_be_pasted(project):
    project.git("branch", "master")

    found = problems(project)
    for problem in found.values():
        project.run("sh", "-c", problem["cure"].rpartition(": ")[2])

    assert list(found) == ["hooks", "default branch"]
    assert problems(project) == {}


def test_a_default_branch_that_does_not_exist(sound):
    sound.git("config", "tbase.default-branch", "trunk")

    assert "there is no branch trunk" in problems(sound)["default branch"]["message"]


def test_wrong_settings_do_not_hide_the_hooks(project):
    project.write({".tbase.toml": "retrys = 1"})

    assert list(problems(project)) == ["hooks", "repository and settings"]


def test_each_suite_is_checked_by_itself(sound):
    tools.uv("venv", "--python", tools.interpreter(), sound.top / "bare")
    bare = f'[suites.bare]\nrunner = "pytest"\npython = "{sound.top}/bare/bin/python"'
    sound.write({".tbase.toml": f'{bare}\n[suites.any]\nrunner = "junit"\ncommand = "false {{report}}"'})

    assert {name: problem["code"] for name, problem in problems(sound).items()} == {
        "bare: environment": "no-pytest"
    }


def test_a_damaged_store_is_named_and_left_as_it_is(sound):
    sound.baseline()
    [database] = sound.home.glob("state/*/*.sqlite")
    database.write_bytes(b"garbage" * 1000)

    assert list(problems(sound)) == ["store"]
    assert database.read_bytes() == b"garbage" * 1000


def test_a_scratch_checkout_that_imports_the_working_tree(sound):
    sound.write({"conftest.py": f"import sys\nsys.path.insert(0, {str(sound.root)!r})\nimport calc"})

    assert "calc from the working tree" in problems(sound)["scratch checkout"]["message"]


def test_an_ignored_file_that_the_tests_need_until_it_is_copied(sound):
    sound.write({".gitignore": "big/", "big/table.db": "1", "tests/test_broken.py": "import absent"})
    sound.write({"tests/test_table.py": "open('big/table.db').close()"})

    assert 'copy = ["big/' in problems(sound)["scratch checkout"]["cure"]
    sound.write({".tbase.toml": 'copy = ["big/"]'})
    assert problems(sound) == {}


def test_a_declared_package_that_is_not_installed_is_named(project):
    project.commit({"requirements.txt": "absent_package", "tests/test_other.py": "import absent_package"})

    run = project.tbase("doctor")

    assert run.status == 2 and "is not installed, though requirements.txt declares it" in run.output


def test_what_ties_tests_together_is_named_by_doctor_and_by_why(empty):
    steps = "".join(f"def step{n}(): return {n}\n" for n in range(10))
    lib = f"""{steps}
KEPT, LOG = {{}}, []
def table(names=()):
    if not KEPT:
        KEPT["n"] = [{", ".join(f"step{n}()" for n in range(10))}]
    return KEPT["n"]
def rare(): return 1
"""
    tests = """
        import lib
        def test_first(): lib.table()
        def test_second(): lib.table()
        def test_logs(): lib.LOG.append(lib.rare())
        def test_reads(): assert lib.table() and lib.LOG
    """
    project = empty.init({"lib.py": lib, "test_it.py": tests})
    project.baseline()

    checks = project.tbase("doctor", "--json").json["checks"]
    project.edit("lib.py", "return 0", "return 10")
    why = project.tbase("why", "--json", "test_second").json

    assert [check["found"] for check in checks if check["name"] == "selection"] == [
        "lib.py:KEPT ties 3 of 4 tests to 10 functions",
        "lib.py:LOG ties 1 of 4 tests to 2 functions, since all of test_it.py::test_logs counts for it;"
        " reset it after each test, or fill it in a fixture",
    ]
    assert [test["reason"] for test in why["tests"]] == [
        "uses lib.py:KEPT, stored by lib.py:table, which runs lib.py:step0, which you changed"
    ]

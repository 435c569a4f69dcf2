import json
from pathlib import Path

import pytest

from support import tools
from support.contexts import open_context, shell
from support.project import SAMPLE

NEEDS_FILE = """
import calc

def test_needs_file():
    assert calc.add(1, int(open({path!r}).read())) == 2
"""


def break_a_test_that_needs(empty, path, settings=""):
    files = {"tests/test_file.py": NEEDS_FILE.format(path=path), ".gitignore": path}
    files[".tbase.toml"] = empty.default_settings + settings
    project = empty.init(SAMPLE | files | {path: "1"})
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "a + b + (a == 1)")
    return project.delta()


@pytest.mark.runner("tiny")
@pytest.mark.parametrize(
    ("path", "settings"),
    [
        (".env", ""),
        ("_version.py", ""),
        ("fixtures/big.db", 'copy = ["fixtures/big.db"]'),
        ("generated.txt", 'setup = "echo 1 > generated.txt"'),
    ],
)
def test_a_test_that_needs_an_ignored_file_passes_at_the_base(empty, path, settings):
    run = break_a_test_that_needs(empty, path, settings)

    assert (run.status, run.verdicts) == (1, {"new": ["test_needs_file"]})


def test_a_file_that_the_scratch_checkout_lacks_excuses_nothing(empty):
    run = break_a_test_that_needs(empty, "fixtures/big.db")

    error = run.json["error"]
    assert (run.status, error["code"], run.verdicts) == (3, "scratch", {})
    assert "test_needs_file looks for fixtures/big.db" in error["message"]
    assert "copy" in error["cure"] and "setup" in error["cure"]


def test_a_setup_that_fails_cannot_measure_and_names_the_log(project):
    project.commit({".tbase.toml": 'setup = "echo no generator; exit 7"'})

    run = project.tbase("baseline", "--json")

    assert run.status == 3 and "exit status 7" in run.json["error"]["message"]
    with open(run.json["error"]["cure"].rpartition(" ")[2]) as log:
        assert "\nno generator" in log.read()


def test_composers_autoloader_knows_the_checkouts_own_classes(empty):
    tools.need("composer")
    manifest = json.dumps({"autoload-dev": {"classmap": ["src"]}})
    old = "<?php class Old { const AT = __FILE__; }"
    project = empty.init({"composer.json": manifest, ".gitignore": "vendor/", "src/Old.php": old})
    project.commit({"src/Old.php": None, "src/Renamed.php": "<?php class Renamed {}"})
    assert project.run("composer", "dump-autoload", "--dev", "--no-interaction").status == 0

    with open_context(project, "HEAD~1") as context:
        assert (
            shell(context, """php -r 'require "vendor/autoload.php"; echo Old::AT;'""")
            == f"{context.root}/src/Old.php"
        )


def test_removing_the_file_that_kept_a_folder_fails_the_tests_that_write_there(project):
    test = "def test_log(): open('logs/a.log', 'w').close()"
    files = {
        ".gitignore": "*.log\n__pycache__/",
        "logs/.gitkeep": "",
        "logs/old.log": "",
        "tests/test_log.py": test,
    }
    project.start_feature(files)
    project.commit({"logs/.gitkeep": None})

    assert project.delta("--rev", "HEAD").verdicts == {"new": ["test_log"]}


def test_a_folder_that_the_runner_needs_to_start_is_found_out_with_one_file(project):
    files = {".gitignore": "data/\n__pycache__/", "tests/test_z.py": "def test_last(): pass"}
    project.write({"data/old": ""})
    project.start_feature(files | {"conftest.py": "import os; os.listdir('data')"})
    project.commit({"tests/test_new.py": "def test_new(): pass"})

    run = project.delta("--rev", "HEAD")

    assert (run.status, run.json["warnings"]) == (0, [])
    assert "test_last" not in run.executed


@pytest.mark.parametrize(("makes_it", "status"), [("", 0), ("os.makedirs('data', exist_ok=True)", 1)])
def test_a_baseline_finds_out_whether_the_runner_starts_without_a_folder(project, makes_it, status):
    conftest = "import os\n{}\nopen('data/queue', 'w').close()"
    project.write({"data/old": ""})
    project.start_feature({".gitignore": "data/\n__pycache__/", "conftest.py": conftest.format(makes_it)})
    project.commit({"conftest.py": conftest.format("print(1)")})

    run = project.delta("--rev", "HEAD")

    assert run.status == status
    assert ("FileNotFoundError" in Path(run.json["log"]).read_text()) == bool(status)


@pytest.mark.parametrize(("declared", "status"), [("[]", 2), ('["pytest"]', 2), ('["Big_One"]', 0)])
def test_a_package_may_come_along_only_with_a_declared_one(project, declared, status):
    project.start_feature({"pyproject.toml": f"[project]\nname = 'calc'\ndependencies = {declared}"})
    site = {
        "extra-1.dist-info/METADATA": "Name: extra\nVersion: 1",
        "extra-1.dist-info/RECORD": "extra.py,,",
        "extra.py": "",
        "big_one-1.dist-info/METADATA": "Name: big-one\nVersion: 1\nRequires-Dist: extra",
    }
    project.write({f"../site/{path}": text for path, text in site.items()})
    project.write({"calc.py": f"import extra\n{SAMPLE['calc.py']}"})

    run = project.delta(env={"PYTHONPATH": f"{project.env['PYTHONPATH']}:{project.top}/site"})

    assert run.status == status


def test_a_package_that_only_the_change_loads_must_be_declared(project):
    project.start_feature({"requirements.txt": "pytest"})
    env = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{project.top}/site"}
    info = {"../site/my_extra-1.dist-info/METADATA": "Name: My-Extra\nVersion: 1", "../site/extra.py": ""}
    project.write(info | {"../site/my_extra-1.dist-info/RECORD": "extra.py,,"})
    project.write({"calc.py": f"import extra\n{SAMPLE['calc.py']}"})

    error = project.delta(env=env).json["error"]
    project.write({"requirements.txt": "pytest\nmy_extra"})

    assert "the tests load my-extra, which no manifest declares" in error["message"]
    assert project.delta(env=env).status == 0

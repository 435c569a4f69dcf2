"""However the project is installed, a run imports the code under test and no other copy."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import tools
from support.contexts import open_context, shell
from support.project import CALC, TEST_CALC

PYPROJECT = """
[build-system]
requires = ["{}"]
build-backend = "{}"

[project]
name = "calc"
version = "1.0"
description = ""
scripts = {{calc = "calc:main"}}
"""
SETUPTOOLS = PYPROJECT.format("setuptools", "setuptools.build_meta")
HATCHLING = PYPROJECT.format("hatchling", "hatchling.build")
FLIT = PYPROJECT.format("flit_core", "flit_core.buildapi")
FINDER = SETUPTOOLS + '[tool.setuptools]\npackages = ["calc"]\npackage-dir = {calc = "src/calc"}\n'
INSTALLS = {
    "setuptools": (SETUPTOOLS,),
    "setuptools-finder": (FINDER,),
    "setuptools-strict": (SETUPTOOLS, "-C", "editable_mode=strict"),
    "hatchling": (HATCHLING,),
    "hatchling-exact": (HATCHLING + "[tool.hatch.build]\ndev-mode-exact = true\n", "editables"),
    "flit": (FLIT,),
    "poetry": (PYPROJECT.format("poetry-core", "poetry.core.masonry.api"),),
    "uv": (PYPROJECT.format("uv_build", "uv_build"),),
}
MODULE = "src/calc/__init__.py"
FILES = {
    MODULE: CALC.replace("a * b", "0") + "\n\ndef main():\n    print(add(2, 3))\n",
    "tests/test_calc.py": TEST_CALC,
    ".gitignore": ".venv/\nbuild/\n*.egg-info/",
}
VERDICTS = {"new": ["test_add"], "unchanged": ["test_mul"]}


def installed(empty, pyproject=FLIT, *options, editable=True):
    project = empty.init(FILES | {"pyproject.toml": pyproject})
    project.activate(None)
    tools.make_venv(project.root / ".venv", *["-e"] * editable, project.root, *options)
    return project


def break_add(project):
    project.switch("feature", new=True)
    project.edit(MODULE, "a + b", "a + b + 1")


@pytest.mark.parametrize("backend", INSTALLS)
def test_an_editable_install_does_not_bring_the_branchs_code_to_the_base(empty, backend):
    project = installed(empty, *INSTALLS[backend])
    project.commit({"src/calc/dropped.py": ""})
    break_add(project)
    project.write({"src/calc/added.py": "", "src/calc/dropped.py": None})
    before = project.bytes_on_disk()

    assert project.delta().verdicts == VERDICTS

    seek = "from importlib.util import find_spec as f; print(bool(f('calc.dropped')), bool(f('calc.added')))"
    with open_context(project, with_python=True) as context:
        python = context.programs["python"]
        assert shell(context, f'env -i "{python}" -B -I -c "{seek}"') == "True False"
        assert shell(context, "calc; .venv/bin/calc; . .venv/bin/activate; calc").split() == ["5", "5", "5"]
    assert project.bytes_on_disk() == before


TEST_METADATA = """
    import subprocess
    from importlib.metadata import entry_points, version
    import calc
    def test_version(): assert version("calc") == calc.VERSION
    def test_plugin(): assert [point.load()(1, 2) for point in entry_points(group="calc.sums")] == [3]
    def test_script(): assert int(subprocess.check_output("calc")) == 5
"""


def test_each_side_has_the_version_and_entry_points_that_it_declares(empty):
    """The flat layout puts setuptools' egg-info ahead of all that is installed."""
    files = {
        "pyproject.toml": SETUPTOOLS + 'entry-points."calc.sums" = {add = "calc:add"}',
        "calc.py": FILES[MODULE] + 'VERSION = "1.0"',
        "conftest.py": "",
        "tests/test_metadata.py": TEST_METADATA,
        ".gitignore": FILES[".gitignore"],
    }
    project = empty.init(files)
    project.activate(None)
    tools.make_venv(project.root / ".venv", "-e", project.root)
    project.start_feature({".tbase.toml": "retries = 0"})
    project.edit("pyproject.toml", '"1.0"', '"1.1"')
    assert project.delta().verdicts == {"new": ["test_version"]}

    project.edit("calc.py", '"1.0"', '"1.1"')
    project.commit()
    run = project.delta("--rev", "HEAD")
    assert (run.status, run.json["warnings"]) == (0, [])

    project.edit("pyproject.toml", "calc:add", "calc:mul")
    project.edit("pyproject.toml", "calc:main", "calc:mian")
    assert project.delta().verdicts == {"new": ["test_plugin", "test_script"]}


def test_the_worktree_on_pythonpath_does_not_bring_the_branchs_code_to_the_base(empty):
    project = empty.init(FILES)
    (project.top / "alias").symlink_to(project.root)
    project.env["PYTHONPATH"] += f":{project.top}/alias/src:{project.root}/src"
    break_add(project)

    assert project.delta().verdicts == VERDICTS


def test_a_command_that_calls_pytest_sees_the_base_too(empty):
    project = installed(empty)
    project.commit({".tbase.toml": 'runner = "junit"\ncommand = "pytest --junitxml={report}"'})
    break_add(project)

    assert project.delta().verdicts == VERDICTS


def test_a_linked_worktree_is_tested_though_the_install_leads_to_the_main_one(empty):
    project = installed(empty)
    project.git("worktree", "add", "-q", "--detach", project.root / "build/linked")
    linked = project.at(project.root / "build/linked")
    break_add(linked)

    assert linked.delta().verdicts == VERDICTS


def test_scripts_of_the_worktree_on_path_are_the_checkouts(project):
    project.commit({"bin/tool": "echo base"})
    project.write({"bin/tool": "echo head", ".venv/tools/other": "echo other"})
    project.env["PATH"] += f":{project.root}/bin:{project.root}/.venv/tools"

    with open_context(project) as context:
        assert shell(context, ". tool; . other").split() == ["base", "other"]


@pytest.mark.parametrize("version", [None, "3.9"])
def test_an_interpreter_without_a_virtual_environment_is_overlaid_too(empty, version):
    python = tools.interpreter(version) if version else Path(sys.executable).resolve()
    project = empty.init(FILES)
    user_site = Path(project.run(python, "-m", "site", "--user-site").stdout.strip())
    project.write({user_site / "calc.pth": f"{project.root}/src", user_site / "dependency.py": ""})
    break_add(project)

    with open_context(project, with_python=True, python=str(python)) as context:
        assert shell(context, "python -c 'import calc, dependency, sqlite3; calc.main()'") == "5"


def test_a_setup_that_installs_the_checkout_leaves_the_users_environment_alone(empty):
    project = installed(empty)
    before = project.bytes_on_disk()

    with open_context(project, with_python=True, setup="uv pip install -q -e .") as context:
        assert (
            shell(context, "uv run python -c 'import calc; print(calc.__file__)'")
            == f"{context.root}/{MODULE}"
        )

    assert project.bytes_on_disk() == before


def test_the_overlay_is_kept_until_the_environment_changes(empty):
    project = installed(empty)
    with open_context(project, with_python=True) as context:
        made = context.programs["python"].lstat().st_ctime_ns
    with open_context(project, with_python=True) as context:
        assert context.programs["python"].lstat().st_ctime_ns == made

    project.write(
        {next(project.root.glob(".venv/lib/*/site-packages")) / "new.pth": "import sys; sys.new = 1"}
    )

    with open_context(project, with_python=True) as context:
        assert subprocess.run([context.programs["python"], "-B", "-c", "import sys; sys.new"]).returncode == 0


def test_an_install_that_is_a_copy_cannot_be_measured(empty):
    project = installed(empty, editable=False)
    project.commit({".tbase.toml": 'runner = "junit"\ncommand = "pytest --junitxml={report}"'})
    break_add(project)

    run = project.delta()

    assert run.status == 3 and "pip install -e" in run.json["error"]["cure"]


def test_a_copy_that_pytest_is_told_to_pass_over_does_no_harm(empty):
    project = installed(empty, FLIT + '[tool.pytest.ini_options]\npythonpath = ["src"]', editable=False)
    break_add(project)

    assert project.delta().verdicts == VERDICTS


def test_a_copy_that_only_a_child_process_imports_cannot_be_measured(empty):
    project = installed(empty, editable=False)
    test = "import subprocess\n\ndef test_script():\n    assert subprocess.check_output('calc') == b'5\\n'\n"
    project.commit({path: None for path in FILES if path.startswith("tests/")} | {"tests/test_cli.py": test})
    break_add(project)

    run = project.delta()

    assert run.status == 3 and run.json["error"]["code"] == "not-editable"

"""Changes around the code: settings, the environment, packages, and files that git does not show."""

import gzip
import os
import sqlite3
import subprocess
from contextlib import closing

from support import tools
from support.project import SAMPLE

NEW = {"new": ["test_it"]}
EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "N", 1);
    return module;
}
"""


def recorded(project, test, files=(), **options):
    project.init(SAMPLE | {"tests/test_it.py": test} | dict(files))
    assert project.baseline(**options).json["failures"] == []
    project.switch("feature", new=True)
    return project


def install(project, venv, version, value):
    """A package called `library`, from outside the repository."""
    source = project.at(project.top / f"library-{version}")
    metadata = f'[project]\nname = "library"\nversion = "{version}"'
    source.write({"pyproject.toml": metadata, "library.py": f"N = {value}"})
    tools.uv("pip", "install", "--python", venv / "bin/python", source.root)


def build_extension(project):
    include = project.run("python", "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout
    argv = [tools.need("gcc"), "-shared", "-fPIC", f"-I{include.strip()}", "native.c", "-o", "native.so"]
    subprocess.run(argv, cwd=project.root, check=True)


def test_pytests_configuration(empty):
    project = recorded(empty, "import warnings\ndef test_it(): warnings.warn('old')")
    project.edit("pytest.ini", "[pytest]", "[pytest]\nfilterwarnings = error")

    assert project.delta().verdicts == NEW


@tools.on_python("3.9")
def test_statement_that_acts_on_import_for_another_files_test(empty, python):
    files = {"setting.py": "import os\n", "tests/test_first.py": "import setting\ndef test_first(): pass"}
    project = recorded(empty, "import os\ndef test_it(): assert 'MODE' not in os.environ", files)
    project.write({"setting.py": "import os\nos.environ['MODE'] = 'strict'"})

    assert project.delta().verdicts == NEW


@tools.on_python("3.13")
def test_module_that_shadows_the_standard_librarys(empty, python):
    project = recorded(empty, "def test_it(): assert __import__('colorsys').ONE_THIRD")
    project.write({"colorsys.py": "ONE_THIRD = 0"})

    assert project.delta().verdicts == NEW


@tools.on_python("3.9")
def test_database_that_only_c_code_reads(empty, python):
    def set_version(number):
        with closing(sqlite3.connect(empty.root / "data.db")) as database:
            database.execute(f"pragma user_version = {number}")

    set_version(1)
    query = "sqlite3.connect('data.db').execute('pragma user_version').fetchone()"
    project = recorded(empty, f"import sqlite3\ndef test_it(): assert {query} == (1,)")
    set_version(2)

    run = project.delta()

    assert (run.verdicts, run.counts["ran"]) == (NEW, 1)


@tools.on_python("3.13")
def test_variable(empty, python):
    project = recorded(empty, "import os\ndef test_it(): assert os.getenv('MODE') != 'strict'")

    run = project.delta(env={"MODE": "strict"})

    assert (run.counts["ran"], run.counts["failed"]) == (1, 1)


def test_file_that_a_variable_names_counts_though_the_name_is_not_stored(project):
    project.env["KEY"] = "s3://hunter2"
    test = "import os\ndef test_it(): assert not os.path.isfile(os.environ['KEY'])"
    project.commit({"tests/test_it.py": test, ".gitignore": "s3*"})
    project.baseline()
    project.tbase("export", project.top / "export")
    assert b"hunter2" not in gzip.decompress((project.top / "export").read_bytes())
    assert project.delta().executed == []

    project.write({"s3:/hunter2": ""})

    assert project.delta().counts["failed"] == 1


@tools.on_python("3.9")
def test_ignored_file(empty, python):
    empty.write({".env": "MODE=lax"})
    project = recorded(empty, "def test_it(): assert 'lax' in open('.env').read()", {".gitignore": ".env"})
    assert project.delta().executed == []
    project.write({".env": "MODE=odd"})

    run = project.delta()

    assert (run.counts["ran"], run.counts["failed"]) == (1, 1)


def test_file_that_git_assumes_unchanged(empty):
    project = recorded(empty, "import lib\ndef test_it(): assert lib.N == 1", {"lib.py": "N = 1"})
    project.git("update-index", "--assume-unchanged", "lib.py")
    project.write({"lib.py": "N = 2"})

    assert project.delta().verdicts == NEW


@tools.on_python("3.9")
def test_two_edits_of_equal_size_within_a_second(empty, python):
    project = recorded(empty, "import lib\ndef test_it(): assert lib.N < 3", {"lib.py": "N = 1"})
    project.write({"lib.py": "N = 2"})
    facts = (project.root / "lib.py").stat()
    assert project.delta().executed == ["test_it"]
    project.write({"lib.py": "N = 3"})
    os.utime(project.root / "lib.py", ns=(facts.st_atime_ns, facts.st_mtime_ns))

    assert project.delta().verdicts == NEW


@tools.on_python("3.13")
def test_console_script(empty, python):
    metadata = '[project]\nname = "tool"\nversion = "1"\nscripts = {tool = "tool:main"}'
    empty.write({"pyproject.toml": metadata, "src/tool.py": "def main(): print(1)\ndef other(): pass"})
    empty.activate(tools.make_venv(empty.top / "venv", "-e", empty.root, python=python))
    test = "import subprocess\ndef test_it(): assert int(subprocess.check_output('tool')) == 1"
    project = recorded(empty, test, {".gitignore": "*.egg-info"})
    project.edit("src/tool.py", "pass", "return")
    assert project.delta().executed == []
    project.edit("src/tool.py", "1", "2")

    assert project.delta().verdicts == NEW


@tools.on_python("3.13")
def test_only_a_package_that_tests_import_matters(empty, python):
    empty.activate(venv := tools.make_venv(empty.top / "venv", python=python))
    install(empty, venv, "1.0.0", 1)
    project = recorded(empty, "import library\ndef test_it(): assert library.N == 1")
    tools.uv("pip", "install", "--python", venv / "bin/python", "six")
    assert project.delta().executed == []
    install(project, venv, "1.0.1", 2)

    run = project.delta()

    assert run.counts["failed"] == 1
    assert "library==1.0.1" in run.stderr


def test_interpreters_minor_version(empty):
    empty.activate(tools.shared_venv(python="3.11"))
    project = recorded(empty, "import sys\ndef test_it(): assert sys.version_info[1] == 11")
    project.activate(tools.shared_venv(python="3.13"))

    assert project.delta().counts["failed"] == 1


@tools.on_python("3.9")
def test_source_of_an_extension(empty, python):
    test = "import native\ndef test_it(): assert native.N == 1"
    project = empty.init(SAMPLE | {"tests/test_it.py": test, "native.c": EXTENSION, ".gitignore": "*.so"})
    build_extension(project)
    assert project.baseline().json["failures"] == []
    project.switch("feature", new=True)
    project.edit("native.c", '"N", 1', '"N", 2')
    build_extension(project)

    run = project.tbase("delta")

    assert run.status == 1
    assert "tests/test_it.py::test_it" in run.stdout
    assert "you changed native.c" in run.stdout


def test_file_that_does_not_parse_runs_everything_and_says_so(project):
    project.baseline()
    project.write({"draft.py": "def broken(:"})

    run = project.delta()

    assert (run.status, run.counts["replayed"]) == (0, 0)
    assert sum("draft.py does not parse" in line for line in run.json["warnings"]) == 1


def test_project_that_cannot_be_traced_runs_whole_and_says_so(empty):
    empty.activate(tools.shared_venv(python="3.13"))
    greedy = """
        import pytest, sys
        for tool in (3, 4): sys.monitoring.use_tool_id(tool, "other")
        sys.exit(pytest.main())
    """
    settings = 'runner = "pytest"\ncommand = "python greedy.py"'
    project = recorded(empty, "def test_it(): pass", {"greedy.py": greedy, ".tbase.toml": settings})
    project.edit("calc.py", "a * b", "a ** b")

    run = project.delta()

    assert (run.verdicts, run.counts["replayed"]) == ({"new": ["test_mul"]}, 0)
    assert any("cannot be traced" in line for line in run.json["warnings"])

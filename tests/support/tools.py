"""Interpreters, environments and programs that the tests drive."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock
from packaging.specifiers import SpecifierSet

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
# Downloads are kept between runs. Set TBASE_TEST_CACHE to move them.
CACHE = Path(os.environ.get("TBASE_TEST_CACHE") or Path(tempfile.gettempdir(), f"tbase-tests-{os.getuid()}"))
# Toolchains that must stay off PATH, one folder each: py3.9, py3.13, git.
TOOLS = Path(os.environ.get("TBASE_TEST_TOOLS") or CACHE / "tools")
USERS = os.environ.get("TBASE_TEST_TOOL_USERS")
# The versions that the tests are written for, of programs on PATH. Vitest 4 and Mocha 12 need this Node.
ON_PATH = {
    "composer": ">=2",
    "ctest": ">=3.21",
    "git": ">=2.32",
    "go": ">=1.19",
    "node": ">=20.19",
    "php": ">=8",
    "phpunit": "==9.*",
}
# For a folder that TOOLS lacks, the versions on PATH that do as well.
STAND_INS = {
    "actionlint": ">=1.7",
    "bun": ">=1.3",
    "git": ">=2.54",
    "go": ">=1.26",
    "nextest": ">=0.9",
    "node": ">=26",
    "py3.9": "==3.9.*",
    "py3.11": "==3.11.*",
    "py3.13": "==3.13.*",
    "py3.15": "==3.15.*",
    "rust": ">=1.95",
}
# The interpreters on which tracing is tested: the oldest, one without `sys.monitoring`, and one with it.
PYTHONS = ["3.9", "3.11", "3.13"]
OWN_PYTHON = "{}.{}".format(*sys.version_info)


def on_python(version):
    """Runs a test that takes `python` on one version, where the way of tracing is not its point."""
    return pytest.mark.parametrize("python", [version], indirect=True)


def search_path():
    """The folders of PATH, without virtual environments: tbase would take one for the project's."""
    folders = os.environ["PATH"].split(os.pathsep)
    return [folder for folder in folders if not (Path(folder).parent / "pyvenv.cfg").exists()]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI must have it")
    pytest.skip(f"{what} is not installed")


def need(program, versions=None):
    """A program from PATH, in one of `versions`, else in one that ON_PATH allows."""
    versions = versions or ON_PATH.get(program)
    path = shutil.which(program, path=os.pathsep.join(search_path()))
    if not path or (versions and not _is_among(path, versions)):
        missing(f"{program}{versions or ''}")
    return path


def tool(folder, program):
    """A program from TOOLS. One from PATH stands in only if STAND_INS says which versions can."""
    path = TOOLS / folder / "bin" / program
    if path.exists():
        _note_use_of_tools()
        return str(path)
    return need(program, STAND_INS[folder]) if folder in STAND_INS else missing(f"{folder}/bin/{program}")


def interpreter(version=None):
    return sys.executable if version in (None, OWN_PYTHON) else tool(f"py{version}", f"python{version}")


@cache
def _is_among(path, versions):
    """False too for a version manager's shim whose program is not installed."""
    done = subprocess.run([path, "version" if Path(path).name == "go" else "--version"], capture_output=True)
    version = re.search(rb"\d+(\.\d+)+", done.stdout)
    return bool(done.returncode == 0 and version and version[0].decode() in SpecifierSet(versions))


def _note_use_of_tools():
    """Adds the running test to the list that .ci/run runs once more, with no TOOLS."""
    if USERS:
        with open(USERS, "a", encoding="utf-8") as users:
            print(os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0], file=users)


def uv(*args, cwd=None):
    done = subprocess.run([BIN / "uv", "--quiet", *map(str, args)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def make_venv(folder, *packages, python=None):
    """A new environment with pytest and `packages` (any arguments of `pip install`)."""
    return _install(folder, ["pytest", *packages], python)


def bytecode_cache():
    """The folder that every test's tbase keeps its bytecode in."""
    return cached("pycache", lambda folder: None)


def _install(folder, packages, python):
    uv("venv", "--python", interpreter(python), folder)
    if packages:
        uv("pip", "install", "--python", Path(folder, "bin/python"), *packages)
    for source in Path(folder).glob("lib/*/site-packages/*/__init__.py"):
        _borrow_bytecode(source, source.relative_to(folder))
    return Path(folder)


def _borrow_bytecode(source, within_venv):
    """Gives the package of `source` the bytecode that it has in a shared environment.

    Compiling pytest or Django takes as long as ten short runs. uv links the same files into every
    environment, so their bytecode fits. What pytest has rewritten keeps its old path, and is left out.
    """
    twins = (
        twin for twin in CACHE.glob(f"*-venv-*/{within_venv}") if twin != source and twin.samefile(source)
    )
    folders = [bytecode_cache() / twin.parent.relative_to("/") for twin in twins]
    if compiled := next(filter(Path.exists, folders), None):
        target = bytecode_cache() / source.parent.relative_to("/")
        # Other tests add and drop bytecode meanwhile, and Python compiles whatever is missing.
        with suppress(OSError):
            shutil.copytree(compiled, target, ignore=shutil.ignore_patterns("*-pytest-*"), dirs_exist_ok=True)


def cached(name, build):
    """A folder that `build(folder)` fills once for all tests. Tests must not change it."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not (done.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def shared_venv(*packages, python=None):
    def build(folder):
        (site,) = make_venv(folder, *packages, python=python).glob("lib/*/site-packages")
        # Importing pytest makes no garbage, yet looking for it is a seventh of a short run.
        (site / "quick_start.pth").write_text("import gc; gc.set_threshold(100_000)\n")

    return cached(f"pytest-venv-{_key(packages, python)}", build)


def shared_venv_without_pytest(*packages, python=None):
    return cached(f"bare-venv-{_key(packages, python)}", lambda folder: _install(folder, packages, python))


def _key(packages, python):
    return hashlib.sha256(repr((packages, os.path.realpath(interpreter(python)))).encode()).hexdigest()[:12]

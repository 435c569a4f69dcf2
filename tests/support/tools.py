"""Interpreters, environments and programs that the tests drive."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
# Downloads are kept between runs. Set TBASE_TEST_CACHE to move them.
CACHE = Path(os.environ.get("TBASE_TEST_CACHE") or Path(tempfile.gettempdir(), f"tbase-tests-{os.getuid()}"))
# Toolchains that must stay off PATH, one folder each: py3.9, py3.13, git.
TOOLS = Path(os.environ.get("TBASE_TEST_TOOLS") or CACHE / "tools")
# The interpreters on which tracing is tested: the oldest, one without `sys.monitoring`, and one with it.
PYTHONS = ["3.9", "3.11", "3.13"]
OWN_PYTHON = "{}.{}".format(*sys.version_info)


def search_path():
    """The folders of PATH, without virtual environments: tbase would take one for the project's."""
    folders = os.environ["PATH"].split(os.pathsep)
    return [folder for folder in folders if not (Path(folder).parent / "pyvenv.cfg").exists()]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI must have it")
    pytest.skip(f"{what} is not installed")


def need(program):
    return shutil.which(program, path=os.pathsep.join(search_path())) or missing(program)


def tool(folder, program):
    """A program from TOOLS, else from PATH."""
    path = TOOLS / folder / "bin" / program
    return str(path) if path.exists() else need(program)


@cache
def interpreter(version=None):
    if version in (None, OWN_PYTHON):
        return sys.executable
    path = tool(f"py{version}", f"python{version}")
    # A version manager's shim exists even when its interpreter does not.
    if subprocess.run([path, "-V"], capture_output=True).returncode:
        missing(f"python{version}")
    return path


def uv(*args, cwd=None):
    done = subprocess.run([BIN / "uv", "--quiet", *map(str, args)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def make_venv(folder, *packages, python=None):
    """A new environment with pytest and `packages` (any arguments of `pip install`)."""
    venv = _install(folder, packages, python)
    # Compiling pytest takes as long as ten short runs. uv links the same files into every environment,
    # so the shared one's bytecode fits; where it does not, Python notices.
    compiled = bytecode_cache() / shared_venv(python=python).relative_to("/")
    for file in compiled.rglob("*.pyc"):
        copy = bytecode_cache() / venv.relative_to("/") / file.relative_to(compiled)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return venv


def bytecode_cache():
    """The folder that every test's tbase keeps its bytecode in."""
    return cached("pycache", lambda folder: None)


def _install(folder, packages, python):
    uv("venv", "--python", interpreter(python), folder)
    uv("pip", "install", "--python", Path(folder, "bin/python"), "pytest", *packages)
    return Path(folder)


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
    key = hashlib.sha256(repr((packages, os.path.realpath(interpreter(python)))).encode()).hexdigest()[:12]
    return cached(f"venv-{key}", lambda folder: _install(folder, packages, python))


def shared_venv_without_pytest(*packages, python=None):
    def build(folder):
        uv("venv", "--python", interpreter(python), folder)
        if packages:
            uv("pip", "install", "--python", folder / "bin/python", *packages)

    key = hashlib.sha256(repr((packages, os.path.realpath(interpreter(python)))).encode()).hexdigest()[:12]
    return cached(f"bare-venv-{key}", build)

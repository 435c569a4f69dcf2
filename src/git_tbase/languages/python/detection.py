"""Telling from a project's files, and from what is installed, which of Python's runners it uses.

pytest can run most unittest suites. A project that has it installed and can be run with it keeps it, so that
its ids and records stay the same.
"""

import os
import re
from collections.abc import Iterable, Sequence
from posixpath import basename, dirname, join

from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.pytest import config_files
from git_tbase.languages.python.unittest.layout import files_to_discover, has_test_cases, start_of_django
from git_tbase.runners.common.commands import as_text
from git_tbase.runners.language import Detector
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.scratch.environment import Environment

_NOT_PYTEST = r"(?s)\A(?!.*\bpy\.?test\b).*"
CALLS = {
    "pytest": r"\bpy\.?test\b",
    "unittest": _NOT_PYTEST + r"-m\s*unittest\b",
    "django": _NOT_PYTEST + r"(?:\bmanage\.py|\bdjango-admin|-m\s*django)['\"]?\s+test\b",
}
"""Runner -> a regular expression that finds it in a shell command."""

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt")
_TASK_FILES = {"make": "Makefile", "just": "justfile", "tox": "tox.ini", "nox": "noxfile.py"}
_IMPORTS_PYTEST = re.compile(rb"^\s*(?:import|from) pytest\b", re.MULTILINE)
_TEST_FUNCTION = re.compile(rb"^(?:async )?def test(?!_suite\b)", re.MULTILINE)
_PLAIN_CLASS = re.compile(rb"^class Test\w*(?:\(\)|\(object\))?:", re.MULTILINE)


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    configured = folder.has(*config_files.DEDICATED, "conftest.py") or any(
        heading in folder.read(name) for name, heading in config_files.SHARED.items()
    )
    if configured:
        return ["pytest"]
    if not folder.has(*_PROJECT_FILES, "manage.py"):
        return []
    if not (_has_tests(folder.walk()) or _has_own_test_cases(folder)):
        return []
    return [_by_style(folder)]


def _beside_another(folder: ProjectFolder) -> list[str]:
    """Count only tests near the top: in another language's project, deeper ones tend to be vendored."""
    starts = tuple(join(folder.path, tests, "test_") for tests in ("", "tests", "test"))
    found = any(path.endswith(".py") for path in folder.files if path.startswith(starts))
    return [_by_style(folder)] if found else []


def _guess(folder: ProjectFolder, subprojects: Sequence[str]) -> str | None:
    taken = tuple(f"{subproject}/" for subproject in subprojects if not _is_bare_django(folder, subproject))
    rest = folder._replace(files={path: "" for path in folder.walk() if not path.startswith(taken)})
    if _has_tests(rest.walk()) or (not subprojects and _has_own_test_cases(rest)):
        return _by_style(rest)
    return None


def _is_bare_django(top: ProjectFolder, subproject: str) -> bool:
    """Return whether only a manage.py marks this folder, and pytest runs its tests from the top."""
    folder = top._replace(path=subproject)
    is_bare = folder.has("manage.py") and not folder.has(*config_files.DEDICATED, *_PROJECT_FILES)
    return is_bare and _by_style(folder) == "pytest"


def _has_tests(paths: Iterable[str]) -> bool:
    """Return whether pytest would look into any of these files."""
    modules = (path for path in paths if path.endswith(".py"))
    return any(path.endswith("_test.py") or basename(path).startswith("test_") for path in modules)


def _has_own_test_cases(folder: ProjectFolder) -> bool:
    """Return whether a file such as tests.py has tests, other than those of a Django project further down."""
    scripts = (
        path.removeprefix(join(folder.path, "")) for path in folder.walk() if path.endswith("/manage.py")
    )
    others = tuple(f"{dirname(path)}/" for path in scripts if dirname(path) not in ("", "src"))
    return any(
        has_test_cases(folder, path) for path in files_to_discover(folder) if not path.startswith(others)
    )


def _by_style(folder: ProjectFolder) -> str:
    """Return the runner that the tests are written for. In doubt it is pytest, which finds the most."""
    if any(basename(path) in ("conftest.py", *config_files.DEDICATED) for path in folder.walk()):
        return "pytest"
    is_django = start_of_django(folder) is not None
    has_cases = False
    for text in map(folder.read, files_to_discover(folder)):
        is_case = b"TestCase" in text or b"unittest" in text
        has_cases |= is_case
        # Django projects often have scripts that only look like tests.
        only_pytest_runs = _TEST_FUNCTION.search(text) or (not is_case and _PLAIN_CLASS.search(text))
        if _IMPORTS_PYTEST.search(text) or (only_pytest_runs and not is_django):
            return "pytest"
    if not has_cases or (not is_django and any(path.endswith("_test.py") for path in folder.walk())):
        return "pytest"
    return "django" if is_django else "unittest"


def _confirm(runner: str, folder: ProjectFolder, suite: Suite, environment: Environment) -> str:
    """Return the runner behind the suite's `command`, or pytest if it is installed and can run the tests."""
    assert isinstance(environment, PythonActivation)
    if runner == "pytest":
        return runner
    command = as_text(suite.command)
    if command and not re.search(CALLS[runner], command):
        return _behind(command, folder) or ("pytest" if _has_tests(folder.walk()) else runner)
    # A pytest in some other Python on PATH is not the project's.
    environment.choose_for(runner)
    if not (environment.python and environment.python.version_of("pytest")):
        return runner
    if command:
        # Django's `TEST_RUNNER` may hand over to pytest.
        sources = (path for path in folder.walk() if path.endswith(".py") and "runner" in basename(path))
        top = folder._replace(path="")
        return "pytest" if any(b"pytest.main" in top.read(path) for path in sources) else runner
    if not _has_tests(folder.walk()):
        return runner
    has_plugin = environment.python.version_of("pytest-django") is not None
    if runner == "django" and _needs_djangos_runner(folder, suite, has_plugin):
        return runner
    return "pytest"


def _behind(command: str, folder: ProjectFolder) -> str | None:
    """Return the runner that a wrapper, such as `make test` or a script, names."""
    names = (_TASK_FILES.get(word, word.removeprefix("./")) for word in command.split())
    text = b"\n".join(map(folder.read, names))
    marks = {b"pytest": "pytest", b"django": "django", b"manage.py": "django", b"unittest": "unittest"}
    return next((runner for mark, runner in marks.items() if mark in text), None)


def _needs_djangos_runner(folder: ProjectFolder, suite: Suite, has_plugin: bool) -> bool:
    """Return whether the tests use Django, and nothing would set it up under pytest."""
    options = " ".join([*suite.args, os.environ.get("PYTEST_ADDOPTS", "")])
    if has_plugin and (os.environ.get("DJANGO_SETTINGS_MODULE") or "--ds" in options):
        return False
    tests = files_to_discover(folder)
    packages = {join(dirname(path), "__init__.py") for path in tests}
    text = b"\n".join(map(folder.read, [*tests, *packages]))
    return b"django" in text and b"django.setup(" not in text


DETECTOR = Detector(
    (*config_files.DEDICATED, *_PROJECT_FILES, "manage.py"),
    _declared,
    _beside_another,
    _guess,
    confirm=_confirm,
)

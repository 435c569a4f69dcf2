"""Telling from a project's files how its tests are started, when the settings do not say."""

from collections.abc import Sequence
from posixpath import basename, dirname, join
from typing import NamedTuple

from git_tbase.core.paths import parents_of
from git_tbase.runners.project_folder import ProjectFolder


class Start(NamedTuple):
    """What follows the interpreter in the command that runs the tests."""

    program: Sequence[str]
    labels: Sequence[str] = ()
    """What makes the program find the tests, unless the user names some."""


def files_to_discover(folder: ProjectFolder) -> list[str]:
    """Return the files that discovery goes by, as paths from `folder`."""
    paths = (path.removeprefix(join(folder.path, "")) for path in folder.walk() if path.endswith(".py"))
    return [path for path in paths if basename(path).startswith("test")]


def has_test_cases(folder: ProjectFolder, path: str) -> bool:
    """Return whether a file holds tests in unittest's style. What `startapp` writes does not."""
    text = folder.read(path)
    return (b"TestCase" in text or b"unittest" in text) and (b"def test" in text or b"load_tests" in text)


def is_discovered(folder: ProjectFolder, path: str, start: str) -> bool:
    """Return whether a discovery from `start` finds `path`. It looks only into packages."""
    prefix = join(start, "")
    between = parents_of(path.removeprefix(prefix))
    return path.startswith(prefix) and all(folder.has(f"{prefix}{one}/__init__.py") for one in between if one)


def start_of_unittest(folder: ProjectFolder) -> Start:
    """Discover from the top, or else from the usual folder of tests if that is no package."""
    tests = files_to_discover(folder)

    def found_from(start: str) -> int:
        return sum(is_discovered(folder, path, start) for path in tests)

    start = max(("", "tests", "test", "src"), key=found_from)
    return Start(["-m", "unittest"], ["discover", "-s", start] if start else [])


def start_of_django(folder: ProjectFolder) -> Start | None:
    """Return how the project starts Django's `test` command; None if nothing shows that it does."""
    if b"django" in folder.read("manage.py"):
        return Start(["manage.py", "test"])
    if b"django" in folder.read("runtests.py") and b"pytest" not in folder.read("runtests.py"):
        return Start(["runtests.py"])
    tests = files_to_discover(folder)
    # One in a folder below counts if that has all the tests. Otherwise it belongs to an example.
    for home in parents_of(tests[0]) if tests else ():
        has_all = all(path.startswith(f"{home}/") for path in tests)
        if has_all and b"django" in folder.read(f"{home}/manage.py"):
            return Start([f"{home}/manage.py", "test"], [home])
    for settings in ("tests/settings.py", "tests/test_settings.py"):
        if b"INSTALLED_APPS" in folder.read(settings):
            module = f"{dirname(settings)}.{basename(settings).removesuffix('.py')}"
            return Start(["-m", "django", "test", f"--settings={module}"])
    return None

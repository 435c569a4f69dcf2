"""Telling from a project's files that it is tested with pytest."""

from collections.abc import Iterable, Sequence
from posixpath import basename, join

from git_tbase.languages.python.pytest import config_files
from git_tbase.runners.language import Detector
from git_tbase.runners.project_folder import ProjectFolder

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt")


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    configured = folder.has(*config_files.DEDICATED, "conftest.py") or any(
        heading in folder.read(name) for name, heading in config_files.SHARED.items()
    )
    if configured or (folder.has(*_PROJECT_FILES) and _has_tests(folder.walk())):
        return ["pytest"]
    return []


def _beside_another(folder: ProjectFolder) -> list[str]:
    """Count only tests near the top: in another language's project, deeper ones tend to be vendored."""
    starts = tuple(join(folder.path, tests, "test_") for tests in ("", "tests", "test"))
    found = any(path.endswith(".py") for path in folder.files if path.startswith(starts))
    return ["pytest"] if found else []


def _guess(folder: ProjectFolder, subprojects: Sequence[str]) -> str | None:
    taken = tuple(f"{subproject}/" for subproject in subprojects)
    return "pytest" if _has_tests(path for path in folder.walk() if not path.startswith(taken)) else None


def _has_tests(paths: Iterable[str]) -> bool:
    modules = (path for path in paths if path.endswith(".py"))
    return any(path.endswith("_test.py") or basename(path).startswith("test_") for path in modules)


DETECTOR = Detector((*config_files.DEDICATED, *_PROJECT_FILES), _declared, _beside_another, _guess)

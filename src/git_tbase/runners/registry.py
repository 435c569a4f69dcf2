"""One file per test runner, behind `protocol.Runner`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files
from git_tbase.core.settings import Suite

if TYPE_CHECKING:
    from git_tbase.languages.python.environment.discovery import PythonEnvironment
    from git_tbase.runners.protocol import Runner

_MODULES = {
    "junit": "runners.junit",
    "jest": "languages.javascript.jest",
    "vitest": "languages.javascript.vitest",
    "node": "languages.javascript.node",
    "go": "languages.go.runner",
    "phpunit": "languages.php.phpunit",
}


def open_runner(
    repo_root: Path, suite: Suite, files: Files, python: "Callable[[], PythonEnvironment | None]"
) -> "Runner":
    """The suite's runner. No other one is imported, since start-up time counts."""
    from git_tbase.runners.detection import detect

    name = suite.runner or detect(repo_root, suite, files)
    if name != "pytest":
        runner: Runner = import_module(f"git_tbase.{_MODULES[name]}").RUNNER(repo_root, suite)
        return runner

    from git_tbase.languages.python.pytest.runner import PytestRunner

    environment = python()
    if environment is None:
        raise SetupError(
            "no-python",
            "cannot find the project's Python environment",
            'activate it, or name it in .tbase.toml: python = ".venv/bin/python"',
        )
    return PytestRunner(repo_root, suite, environment)

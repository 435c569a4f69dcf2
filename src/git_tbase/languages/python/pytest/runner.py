"""The pytest runner. A `delta` that runs nothing needs only this file, so the rest is imported late."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Result, Tier
from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.pytest.arguments import only_stops_early, tier_of
from git_tbase.languages.python.pytest.config_files import NO_TESTS_CURE
from git_tbase.languages.python.runs.runner import PythonRunner
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext

OLDEST_PYTEST = 7
VARIABLES = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")


class PytestRunner(PythonRunner):
    """The `Runner` for pytest. Making one fails if the project's Python or pytest cannot be used."""

    no_tests_cure = NO_TESTS_CURE
    name = "pytest"

    def __init__(self, repo_root: Path, suite: Suite, environment: PythonActivation) -> None:
        super().__init__(repo_root, suite, environment)
        self._version = self._python.version_of("pytest") or ""
        # A command may bring its own environment, as `uv run --with pytest` does.
        if self._version or suite.command is None:
            self._check_environment()

    def fingerprint(self) -> Mapping[str, str]:
        plugins = sorted(self._python.pytest_plugins().items())
        listed = ", ".join(f"{name}=={version}" for name, version in plugins)
        return self._fingerprint({"pytest": self._version, "pytest plugins": listed}, VARIABLES)

    def tier(self, args: Sequence[str]) -> Tier:
        return tier_of(args)

    def only_stops_early(self, args: Sequence[str]) -> bool:
        return only_stops_early(args)

    def run(self, request: Request, context: RunContext, events: Events) -> Report:
        from git_tbase.languages.python.pytest.known_cases import KnownCases
        from git_tbase.languages.python.pytest.launch import framework

        cases = KnownCases(self._environment.cache / "pytest-cases")
        return self._run(framework(cases), request, context, events)

    def reproduce(self, result: Result) -> str:
        from git_tbase.languages.python.pytest.reproduce import reproduce

        return reproduce(result, self._suite, self._repo_root, self._python.executable)

    def _check_environment(self) -> None:
        """Raise a `SetupError` if Python is too old, or pytest is missing or too old."""
        python = self._python
        self._check_python()
        if not self._version:
            cure = self._how_to_get("it there (pip install pytest)")
            if self._suite.runner is None:
                cure += '; for another runner, set runner = "unittest" or "django"'
            raise SetupError("no-pytest", f"pytest is not installed for {python.executable}", cure)
        major = self._version.partition(".")[0]
        # A build from source with no tags calls itself 0.1.
        if major.isdigit() and 0 < int(major) < OLDEST_PYTEST:
            message = f"the project has pytest {self._version}, and tbase needs {OLDEST_PYTEST} or newer"
            raise SetupError("old-pytest", message, "upgrade it: pip install --upgrade pytest")


RUNNER = PytestRunner

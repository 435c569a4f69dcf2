"""The runner for Django's `test` command."""

from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.settings import Suite
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.unittest.runner import UnittestRunner


class DjangoRunner(UnittestRunner):
    """The `Runner` for `manage.py test`. Making one fails if the project's Python lacks Django."""

    name = "django"
    title = "Django"
    no_tests_cure = 'check `root`, or name the apps: args = ["shop"]'

    def __init__(self, repo_root: Path, suite: Suite, environment: PythonActivation) -> None:
        super().__init__(repo_root, suite, environment)
        self._version = self._python.version_of("django") or ""
        # A command may bring its own environment, as `uv run` does.
        if not self._version and suite.command is None:
            message = f"Django is not installed for {self._python.executable}"
            raise SetupError("no-django", message, self._how_to_get("the project's dependencies there"))

    def fingerprint(self) -> Mapping[str, str]:
        return self._fingerprint(
            {"django": self._version}, ["DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION"]
        )


RUNNER = DjangoRunner

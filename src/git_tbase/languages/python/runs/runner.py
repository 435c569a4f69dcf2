"""`PythonRunner`: the part of the `Runner` protocol that is the same for every framework."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Files, Tier, digest
from git_tbase.core.renames import Read
from git_tbase.core.settings import Suite
from git_tbase.languages.python.coverage.settings import wish_of
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.selector import PythonSelector
from git_tbase.runners.coverage import Meter
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext

if TYPE_CHECKING:
    from git_tbase.languages.python.runs.framework import Framework
    from git_tbase.languages.python.runs.libraries import Libraries
    from git_tbase.languages.python.runs.spares import Spare

PROBE_FORMAT = 1
"""Raise it when ids, signatures or traces change their meaning: older records then stop matching."""
OLDEST_PYTHON = (3, 9)
ANOTHER_PYTHON = 'name the right interpreter in .tbase.toml: python = "PATH/bin/python"'


class PythonRunner(ABC):
    """The base of Python's runners. Making one fails if the project has no Python."""

    name: str
    can_narrow = True
    lists_tests = True
    can_guard = True
    reports_only_failures = writes_in_place = False
    can_parallelise = False

    def __init__(self, repo_root: Path, suite: Suite, environment: PythonActivation) -> None:
        environment.choose_for(self.name)
        python = environment.python
        if python is None:
            raise environment.problem or SetupError(
                "no-python",
                "cannot find the project's Python environment",
                'activate it, or name it in .tbase.toml: python = ".venv/bin/python"',
            )
        self.selector = PythonSelector(repo_root, suite)
        self._repo_root = repo_root
        self._suite = suite
        self._python = python
        self._environment = environment
        self._spares: dict[str, Spare] = {}
        self._command_id = os.urandom(8).hex()

    @abstractmethod
    def tier(self, args: Sequence[str]) -> Tier: ...

    def meter(self, files: Files, read: Read, is_asked: bool, events: Events) -> Meter | None:
        wish = wish_of(self._suite, self.name == "pytest", files, read, is_asked)
        if wish is None:
            return None
        if version := self._python.version_of("coverage"):
            from git_tbase.languages.python.coverage.meter import PythonMeter

            return PythonMeter(wish, version, files, read)
        cause = f"coverage.py is not installed for {self._python.executable}"
        cure = f"install it there (pip install coverage), or {ANOTHER_PYTHON}"
        if is_asked:
            raise SetupError("no-coverage", cause, cure)
        events.warn(f"the coverage threshold is not checked, since {cause}; {cure}")
        return None

    def _run(self, framework: "Framework", request: Request, context: RunContext, events: Events) -> Report:
        from git_tbase.languages.python.databases.copies import Copies
        from git_tbase.languages.python.runs.run import run

        args = request.args if self.tier(request.args) is Tier.READ_ONLY else ()
        databases = Copies(self._environment.databases, self._suite, self._python, self._command_id, args)
        return run(
            framework,
            self._suite,
            self._python,
            request,
            context,
            events,
            self._spares,
            databases,
            self._libraries,
        )

    @cached_property
    def _libraries(self) -> "Libraries":
        from git_tbase.languages.python.runs.libraries import Libraries

        return Libraries(self._suite, self._python)

    def _fingerprint(self, own: Mapping[str, str], variables: Iterable[str]) -> Mapping[str, str]:
        """Return the framework's `own` parts with the interpreter's, the probe's and those of `variables`."""
        return {
            "interpreter": self._python.identity,
            **own,
            "probe": str(PROBE_FORMAT),
            **{f"${name}": digest(os.environ[name]) for name in variables if os.environ.get(name)},
        }

    def _how_to_get(self, what: str) -> str:
        """Return the cure for an interpreter that lacks `what`. A tool may make a better one."""
        return f"{self._environment.how_to_create() or f'install {what}'}, or {ANOTHER_PYTHON}"

    def _check_python(self) -> None:
        """Raise a `SetupError` if the interpreter is too old for the probe."""
        python = self._python
        if python.version < OLDEST_PYTHON:
            message = f"{python.executable} is {python.identity}, and tbase needs 3.9 or newer"
            raise SetupError("old-python", message, ANOTHER_PYTHON)

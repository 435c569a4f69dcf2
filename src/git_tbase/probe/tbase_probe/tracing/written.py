"""The files and variables that a scope writes and leaves behind, which may serve later tests as caches."""

from __future__ import annotations

from ..unpatched_os import os
from .recorder import VARIABLES, Provenance, Recorder, Scope


class Written:
    """Makes whoever reads such a file or variable depend on the scopes that wrote it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.files: dict[str, Provenance | None] = {}
        """By the name in the project, or else by the absolute path."""
        self.variables: dict[str, Provenance | None] = {}
        recorder.on_close.append(self.note)

    def note(self, scope: Scope) -> None:
        for name in scope.written.copy():
            self._leave(self.files, name, f"the file {name}", scope)
            scope.dependencies.add(f"left:file:{name}")
        for path in scope.made.copy():
            if path not in self.files and os.access(path, os.F_OK):
                self._leave(self.files, path, "a file outside the project", scope)
                scope.dependencies.add("cached:other:a file outside the project")
        if scope.variables != VARIABLES:
            for variable, _ in VARIABLES.copy().items() ^ scope.variables.items():
                if variable != b"PYTEST_CURRENT_TEST":
                    name = os.fsdecode(variable)
                    self._leave(self.variables, name, f"the variable {name}", scope)
                    scope.dependencies.add(f"left:env:{name}")
                    # The test in which a wide fixture happens to be set up has not left it.
                    for outer in self.recorder.scopes:
                        outer.variables.pop(variable, None)
                        if variable in VARIABLES:
                            outer.variables[variable] = VARIABLES[variable]

    def _leave(self, writers: dict[str, Provenance | None], key: str, what: str, scope: Scope) -> None:
        whole = self.recorder.whole(scope)
        writers[key] = self.recorder.extend(writers.get(key), {whole}, f"{what}, left by {scope.name}")

    def read_file(self, name: str) -> None:
        if writers := self.files.get(name):
            self.recorder.depend(writers.label)

    def read_variable(self, name: str) -> None:
        if writers := self.variables.get(name):
            self.recorder.depend(writers.label)

"""The unittest runner. A `delta` that runs nothing needs only this file, so the rest is imported late."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from git_tbase.core.events import Events
from git_tbase.core.model import Result, Tier
from git_tbase.core.settings import Suite
from git_tbase.git.command import fields, git
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.runs.plan import narrowed
from git_tbase.languages.python.runs.runner import PythonRunner
from git_tbase.languages.python.runs.shell import path_of
from git_tbase.languages.python.unittest import layout
from git_tbase.languages.python.unittest.command import OPTIONS, SuiteCommand, command_of, start_of
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.runners.protocol import Report, Request
from git_tbase.scratch.context import RunContext


class UnittestRunner(PythonRunner):
    """The `Runner` for `python -m unittest`, and for scripts that run a unittest suite."""

    name = "unittest"
    title = "unittest"
    no_tests_cure = (
        'check `root`, or say where they are: args = ["discover", "-s", "FOLDER", "-p", "*_test.py"]'
    )

    def __init__(self, repo_root: Path, suite: Suite, environment: PythonActivation) -> None:
        super().__init__(repo_root, suite, environment)
        self._check_python()

    def fingerprint(self) -> Mapping[str, str]:
        return self._fingerprint({}, ())

    def tier(self, args: Sequence[str]) -> Tier:
        return OPTIONS[self.name].tier_of(args)

    def only_stops_early(self, args: Sequence[str]) -> bool:
        return OPTIONS[self.name].only_stops_early(args)

    def run(self, request: Request, context: RunContext, events: Events) -> Report:
        from git_tbase.languages.python.unittest.launch import framework

        if not narrowed(request):
            self._warn_of_unfound_tests(
                request, ProjectFolder(context.root, self._suite.root, context.files), events
            )
        return self._run(framework(self.name, self.title, self.no_tests_cure), request, context, events)

    def reproduce(self, result: Result) -> str:
        from git_tbase.languages.python.unittest.reproduce import reproduce

        return reproduce(self.name, self._command, result, self._worktree, self._python.executable)

    @cached_property
    def _worktree(self) -> ProjectFolder:
        listed = git(self._repo_root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py")
        return ProjectFolder(self._repo_root, self._suite.root, dict.fromkeys(fields(listed), ""))

    @cached_property
    def _command(self) -> SuiteCommand:
        """The suite's command as a person would run it in the worktree."""
        python = path_of(self._python.executable, self._repo_root, self._suite.root)
        return command_of(self.name, self._suite, self._worktree, python, ())

    def _warn_of_unfound_tests(self, request: Request, folder: ProjectFolder, events: Events) -> None:
        """Name a file of tests that the command which tbase has chosen passes over."""
        if self._suite.command or OPTIONS[self.name].labels([*self._suite.args, *request.args]):
            return
        start = start_of(self.name, folder)
        if start.program[0] == "runtests.py":
            return
        top = start.labels[-1] if start.labels else ""
        for path in layout.files_to_discover(folder):
            if not layout.is_discovered(folder, path, top) and layout.has_test_cases(folder, path):
                events.warn(
                    f"{self.title} does not find the tests in {path}, which is in no package below "
                    f"{top or 'the top folder'}; add the missing __init__.py, or say what to run in `args`"
                )
                return


RUNNER = UnittestRunner

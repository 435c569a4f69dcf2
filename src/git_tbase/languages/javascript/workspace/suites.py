"""Turning the calls of runners in a project's test script into suites."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import join

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.paths import is_under
from git_tbase.core.settings import Found, Problem, Suite
from git_tbase.languages.javascript import recipes
from git_tbase.languages.javascript.detection import configured_runners, likely_runners
from git_tbase.languages.javascript.npm import NPM_TEST, RUNNERS, TSC, does_nothing, runner_of, steps_of
from git_tbase.languages.javascript.workspace.following import Call, Following, Step
from git_tbase.languages.javascript.workspace.packages import MANIFEST, Workspace
from git_tbase.runners.common.commands import as_text, called_by
from git_tbase.runners.detection import declared_runners, detect, suite_title
from git_tbase.runners.language import Suites
from git_tbase.runners.project_folder import Content, ProjectFolder

_JUNIT = 'command = "A COMMAND THAT WRITES JUNIT XML TO {report}"'


def suites_in(content: Content, given: Sequence[Suite]) -> Suites:
    """Return the `given` suites, each replaced by those that its test script comes down to."""
    suites: list[Suite] = []
    left_out: list[Step] = []
    covered: set[Step] = set()
    refused: dict[str, Step] = {}
    for suite in given:
        script = _Script(content, suite)
        for each, step in script.suites():
            name = (
                each.name if all(each.name != other.name for other in suites) else f"{each.name}:{each.root}"
            )
            if step not in covered or each.runner != TSC or suite.runner:
                suites.append(replace(each, name=name))
                covered.update([step] if step else [])
                refused |= {name: step} if step and step in script.refused else {}
        left_out += script.left_out
    cure = "\n".join(["put the suites in .tbase.toml:", *_settings(content, suites, refused)])
    for at, suite in enumerate(suites):
        if step := refused.get(suite.name):
            cause = (
                f"cannot follow `{step.text}` in {join(step.folder, MANIFEST)} to a runner that tbase knows"
            )
            suites[at] = replace(suite, found=Found(problem=Problem("no-runner", cause, cure)))
    commands = [(suite.root, as_text(suite.command)) for suite in given]
    steps = (
        step
        for step in dict.fromkeys(left_out)
        if step not in covered
        and not any(root == step.folder and step.text in text for root, text in commands)
    )
    return Suites(tuple(suites), tuple((join(step.folder, MANIFEST), step.text) for step in steps))


class _Script:
    """What the test script in one suite's folder makes of that suite."""

    def __init__(self, content: Content, suite: Suite) -> None:
        self.left_out: list[Step] = []
        self.refused: list[Step] = []
        self._suite = suite
        self._folder = ProjectFolder(content.worktree, suite.root, content.files)
        self._workspace = Workspace(content, suite.root)
        self._command = as_text(suite.command) or NPM_TEST

    def suites(self) -> Iterator[tuple[Suite, Step | None]]:
        """Yield each suite with the step that it stands for, and fill in `left_out` and `refused`."""
        suite = self._suite
        try:
            yield from self._followed() if self._goes_by_the_script() else [(suite, None)]
        except SetupError as error:
            problem = Problem(error.code, error.message, error.cure)
            yield (
                suite if suite.runner or suite.command else replace(suite, found=Found(problem=problem)),
                None,
            )

    def _goes_by_the_script(self) -> bool:
        suite, workspace = self._suite, self._workspace
        is_own = suite.report or "{report}" in self._command or called_by(self._command)
        if is_own or suite.runner not in (None, TSC, *RUNNERS) or not self._folder.has(MANIFEST):
            return False
        scripts = workspace.scripts(suite.root)
        if suite.command or "test" in scripts:
            return steps_of(self._command, scripts) != [self._command]
        is_top = workspace.exists and workspace.top == suite.root
        return is_top and not suite.runner and not configured_runners(self._folder)

    def _followed(self) -> list[tuple[Suite, Step | None]]:
        suite, workspace = self._suite, self._workspace
        steps = steps_of(self._command, workspace.scripts(suite.root))
        if not suite.runner and set(declared_runners(self._folder, "")) - set(RUNNERS):
            return self._left_to_detection(steps)
        # The script that `npm init` writes is as good as none.
        is_none = all(map(does_nothing, steps)) and workspace.exists and workspace.top == suite.root
        following = Following(workspace, suite.root, "npm test --workspaces" if is_none else self._command)
        calls = sorted(following.calls, key=lambda call: (call.step.folder != suite.root, call.runner == TSC))
        self.left_out = following.left_out
        if suite.runner or suite.command:
            self.left_out += [*(call.step for call in calls), *following.refused]
            own = (
                call
                for call in calls
                if call.step.folder == suite.root and suite.runner in (None, call.runner)
            )
            call = next(own, None)
            return [(self._with_place(suite, call), call.step if call else None)]

        found: list[tuple[Suite, Step | None]] = [(self._for_call(call, calls), call.step) for call in calls]
        self.refused = [] if is_none and not calls else following.refused
        if all(call.runner == TSC for call in calls):
            detected = self._detected()
            if detected not in (None, *RUNNERS):
                return self._left_to_detection(steps)
            if not self.refused and (detected or not calls):
                found.insert(0, (self._with_place(suite, None), None))
        # A package may hold another language, whose runner takes the script as its `command`.
        foreign = [step for step in self.refused if called_by(step.text) and step.folder != suite.root]
        self.refused = [step for step in self.refused if step not in foreign]
        found += [(replace(self._in_folder(step.folder), command=step.text), step) for step in foreign]
        return found + [(self._in_folder(step.folder), step) for step in self.refused]

    def _left_to_detection(self, steps: Sequence[str]) -> list[tuple[Suite, Step | None]]:
        """Keep the suite as it is, in a folder that is another language's too."""
        others = (text for text in steps if not (does_nothing(text) or called_by(text) or text == NPM_TEST))
        self.left_out = [Step(self._suite.root, text) for text in others]
        return [(self._suite, None)]

    def _detected(self) -> str | None:
        with suppress_and_log(SetupError):
            return detect(self._folder.repo_root, self._suite, self._folder.files)
        return None

    def _for_call(self, call: Call, calls: Sequence[Call]) -> Suite:
        suite, is_type_check = self._in_folder(call.step.folder), call.runner == TSC
        alike = [
            each for each in calls if (each.step.folder, each.runner == TSC) == (suite.root, is_type_check)
        ]
        number = alike.index(call) + 1
        if is_type_check:
            name = _part_of(suite.name, TSC if number == 1 else f"{TSC}-{number}")
            suite = replace(suite, name=name, args=(), retries=0)
        elif number > 1:
            suite = replace(suite, name=_part_of(suite.name, f"step-{number}"))
        suite = self._with_place(replace(suite, runner=call.runner), call)
        beside = (each.step.text for each in calls if each.step.folder == suite.root and each.runner == TSC)
        found = replace(
            suite.found,
            script="" if call.script == NPM_TEST else call.script,
            call=call.number,
            may_fail=tuple(beside),
            shares_checkout=len(calls) > 1 or suite.found.is_package,
        )
        return replace(suite, found=found)

    def _in_folder(self, folder: str) -> Suite:
        suite = self._suite
        if folder == suite.root:
            return suite
        return replace(suite, name=_part_of(suite.name, self._workspace.name(folder)), root=folder)

    def _with_place(self, suite: Suite, call: Call | None) -> Suite:
        """Tell the suite which of the script's steps it need not run, and where it lies in its workspace."""
        workspace = self._workspace
        # With `setup`, tbase builds nothing itself.
        dropped = tuple(text for text in (call.dropped if call else ()) if runner_of(text) or not suite.setup)
        if suite.root == workspace.top or (
            suite.root == self._suite.root and suite.root not in workspace.members
        ):
            return replace(suite, found=Found(dropped=dropped))
        reach = workspace.with_dependencies([suite.root])
        strangers = tuple(
            folder
            for folder in workspace.members
            if not any(is_under(f"{one}/", folder) or is_under(folder, one) for one in reach)
        )
        return replace(
            suite, found=Found(dropped=dropped, is_package=True, strangers=strangers, shares_checkout=True)
        )


def _part_of(name: str, part: str) -> str:
    return part if name == Suite.name else f"{name}:{part}"


def _settings(content: Content, suites: Sequence[Suite], refused: dict[str, Step]) -> Iterator[str]:
    """Yield the lines of a settings file with all the `suites`. The refused ones are left to fill in."""
    titles: list[str] = []
    for suite in suites if refused else ():
        title = suite_title(suite.name).strip("-") or "suite"
        titles.append(title)
        lines = [f"[suites.{title if titles.count(title) == 1 else f'{title}-{len(titles)}'}]"]
        lines += [f"root = {_text(suite.root)}"] if suite.root else []
        if suite.name not in refused:
            lines += [f"runner = {_text(suite.runner)}"] if suite.runner else []
            scripts = Workspace(content, suite.root).scripts(suite.root)
            calls = [
                text
                for text in steps_of(suite.found.script or NPM_TEST, scripts)
                if runner_of(text) == suite.runner
            ]
            command = (
                calls[suite.found.call - 1]
                if suite.found.call > 1
                else suite.found.script or as_text(suite.command)
            )
            yield from [*lines, *([f"command = {_text(command)}"] if command else [])]
        elif recipe := recipes.for_script(refused[suite.name].text):
            yield from [*lines, *recipe]
        elif likely := likely_runners(ProjectFolder(content.worktree, suite.root, content.files)):
            note = re.sub(r"\s", " ", f"# starts {likely[0]} itself, and not `{refused[suite.name].text}`")
            yield from [*lines, f"runner = {_text(likely[0])}  {note}"]
        else:
            yield from (f"# {line}" if len(suites) > len(refused) else line for line in [*lines, _JUNIT])


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)

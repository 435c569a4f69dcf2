"""`Following`: what a test script comes down to, through every package that it leads to."""

import re
import shlex
from collections.abc import Sequence
from posixpath import dirname, join, normpath
from typing import NamedTuple

from git_tbase.languages.javascript.detection import configured_runners
from git_tbase.languages.javascript.npm import (
    NPM_TEST,
    TSC,
    does_nothing,
    is_checker,
    runner_of,
    steps_of,
)
from git_tbase.languages.javascript.workspace.fan_out import SCHEDULERS, FanOut, fan_out
from git_tbase.languages.javascript.workspace.packages import Workspace
from git_tbase.languages.javascript.workspace.tasks import Task, declared_before, nx_target
from git_tbase.runners.common.commands import called_by
from git_tbase.runners.common.manifests import table
from git_tbase.runners.project_folder import ProjectFolder

BUILD = "build"
# Such a task is followed to a runner or refused. Any other may be left out, with a line that says so.
_NAMED_LIKE_TESTS = re.compile(r"(?<![a-z])(?:tests?|specs?|unit|e2e|integration)(?![a-z])")


class Step(NamedTuple):
    """One command of a script."""

    folder: str
    text: str


class Call(NamedTuple):
    """A step that starts a runner."""

    step: Step
    runner: str
    script: str
    """The command that leads to it from its folder, such as `npm test`."""
    number: int
    """Which of that script's calls of this runner it is, from 1."""
    dropped: tuple[str, ...]
    """The script's steps that need not run before it."""
    needs: tuple[Task | Step, ...]
    """What the project runs before the script."""


class Following:
    """The calls of runners that a command leads to, and the steps that lead to none."""

    def __init__(self, workspace: Workspace, folder: str, command: str) -> None:
        self.calls: list[Call] = []
        self.refused: list[Step] = []
        """The scripts that should run tests, and start no runner that tbase knows."""
        self.left_out: list[Step] = []
        self._workspace = workspace
        self._seen: set[Step] = set()
        if command == NPM_TEST and "test" not in workspace.scripts(folder):
            tool = "turbo" if workspace.has("turbo.json") else "nx" if workspace.has("nx.json") else "npm"
            self._fan_out(Step(folder, command), FanOut(tool, ["test"]), (), with_types=True)
        else:
            self._follow(folder, command, (), with_types=True)

    def _follow(self, folder: str, command: str, needs: tuple[Task | Step, ...], with_types: bool) -> None:
        """Follow a command that should run tests or check types."""
        if Step(folder, command) in self._seen:
            return
        self._seen.add(Step(folder, command))
        steps = list(dict.fromkeys(steps_of(command, self._workspace.scripts(folder))))
        elsewhere = self._fan_outs(folder, steps)
        leads_on = {text for text, found in elsewhere.items() if self._tasks_to_follow(folder, found)}
        runners = {text: name for text in steps if text not in leads_on and (name := runner_of(text))}
        builds = {
            text for text, found in elsewhere.items() if list(found.tasks) == [BUILD] and not found.folder
        }
        only_check = (text for text in runners if runners[text] == TSC and not self._emits(folder, text))
        dropped = tuple(sorted(leads_on.union(only_check, builds if self._workspace.exists else ())))
        has_tests = any(name != TSC for name in runners.values())
        last = max(map(steps.index, {*leads_on, *runners}), default=-1)

        own_needs, later_needs = needs, needs
        for at, text in enumerate(steps):
            step, found = Step(folder, text), elsewhere.get(text)
            if text in runners and (with_types or runners[text] != TSC):
                number = [each for each in runners if runners[each] == runners[text]].index(text) + 1
                self.calls.append(Call(step, runners[text], command, number, dropped, own_needs))
                later_needs += () if text in dropped or runners[text] != TSC else (step,)
            elif found and text in leads_on:
                # Beside a runner that covers the workspace, only other tests are worth suites of their own.
                later_needs += self._fan_out(step, found, later_needs, with_types and not has_tests)
            elif does_nothing(text):
                continue
            elif at > last or is_checker(text) or text in runners or called_by(text):
                self.left_out.append(step)
            elif found:
                tasks = self._tasks(folder, found, found.tasks)
                own_needs += tasks if text in dropped else ()
                later_needs += tasks
            else:
                later_needs += (step,)
        unknown = [text for text in steps if Step(folder, text) in self.left_out and not is_checker(text)]
        if not (has_tests or leads_on) and any(runner_of(text) != TSC for text in unknown):
            self.left_out = [
                step for step in self.left_out if step.folder != folder or step.text not in unknown
            ]
            self.refused.append(Step(folder, " && ".join(unknown)))

    def _fan_out(
        self, step: Step, found: FanOut, needs: tuple[Task | Step, ...], with_types: bool
    ) -> tuple[Task, ...]:
        """Follow each package's script, and return the step's other tasks, which may build something."""
        workspace = self._workspace
        followed = self._tasks_to_follow(step.folder, found)
        others = self._tasks(step.folder, found, [name for name in found.tasks if name not in followed])
        self.left_out += [Step(each.folder, _command(each)) for each in others if self.only_checks(each)]
        tasks = self._tasks(step.folder, found, followed)
        for task in tasks:
            earlier = (declared_before(workspace, task) or []) if found.tool in SCHEDULERS else []
            for check in (each for each in earlier if each.folder == task.folder and self.only_checks(each)):
                before_check = declared_before(workspace, check) or []
                self._follow(check.folder, _command(check), (*needs, *before_check), with_types)
            self._follow(task.folder, _command(task, found.args), (*needs, *earlier), with_types)
        hidden = self._only_known_to_nx(found, followed) if found.tool == "nx" else []
        self.refused += hidden
        if not (tasks or hidden) and step.text != NPM_TEST:
            (self.left_out if self.calls else self.refused).append(step)
        return others

    def only_checks(self, task: Task) -> bool:
        """Return whether the package has this script, and it builds nothing: it tests, lints or checks."""
        steps = self._steps(task)
        checks = (runner_of(text) or is_checker(text) or does_nothing(text) for text in steps)
        emits = any(runner_of(text) == TSC and self._emits(task.folder, text) for text in steps)
        return bool(steps) and (self._has_tests(task) or (all(checks) and not emits))

    def _has_tests(self, task: Task) -> bool:
        return any(runner_of(text) not in (None, TSC) for text in self._steps(task))

    def _steps(self, task: Task) -> list[str]:
        scripts = self._workspace.scripts(task.folder)
        return steps_of(_command(task), scripts) if task.script in scripts else []

    def _fan_outs(self, folder: str, steps: Sequence[str]) -> dict[str, FanOut]:
        """Return the steps that run scripts elsewhere. After `cd`, that is any call of a package manager."""
        found, place = {}, ""
        for text in steps:
            if moved := re.fullmatch(r"\(?cd ['\"]?([^'\"]+)['\"]?", text):
                place = normpath(join(place, moved[1]))
            moved_there = re.sub(
                r"\b(?:p?npm|yarn|bun(?= run)) ", f"pnpm -C {shlex.quote(place)} ", text, count=1
            )
            one = fan_out(text) or (fan_out(moved_there.rstrip(")")) if place else None)
            # In `pnpm --filter web vitest`, the runner is no script.
            if one and (not called_by(text) or self._tasks(folder, one, one.tasks)):
                found[text] = one
        return found

    def _tasks_to_follow(self, folder: str, found: FanOut) -> list[str]:
        """Return the step's tasks that run tests or check types."""

        def checks_types(task: Task) -> bool:
            return self.only_checks(task) and TSC in map(runner_of, self._steps(task))

        def is_followed(name: str) -> bool:
            tasks = self._tasks(folder, found, [name])
            if any(map(self._has_tests, tasks)) or (name != BUILD and any(map(checks_types, tasks))):
                return True
            return _NAMED_LIKE_TESTS.search(name) is not None and not re.search("build|prepare|setup", name)

        return list(filter(is_followed, found.tasks))

    def _tasks(self, folder: str, found: FanOut, scripts: Sequence[str]) -> tuple[Task, ...]:
        """Return these scripts of the packages that the step chooses, where they have them."""
        workspace = self._workspace
        if found.folder:
            folders = [normpath(join("/", folder, found.folder))[1:]]
        else:
            folders = workspace.matching(found.filters, workspace.members)
        return tuple(Task(one, name) for name in scripts for one in folders if name in workspace.scripts(one))

    def _only_known_to_nx(self, found: FanOut, scripts: Sequence[str]) -> list[Step]:
        """Return the tasks that are no scripts: those of Nx's executors, and those that its plugins infer."""
        workspace, content = self._workspace, self._workspace.content
        projects = list(dict.fromkeys([*workspace.members, *workspace.folders_with("project.json")]))
        infers = bool(workspace.settings(workspace.top, "nx.json").get("plugins"))
        return [
            Step(one, f"nx run {workspace.name(one)}:{name}")
            for one in workspace.matching(found.filters, projects)
            for name in scripts
            if name not in workspace.scripts(one)
            and (
                nx_target(workspace, Task(one, name))
                or (infers and configured_runners(ProjectFolder(content.worktree, one, content.files)))
            )
        ]

    def _emits(self, folder: str, text: str) -> bool:
        """Return whether a call of tsc may write JavaScript or declarations, which tests may need."""
        if flag := re.search(r"--noEmit\b(?: (false))?", text, re.IGNORECASE):
            return bool(flag[1])
        named = re.search(r"\s(?:-p|--project|-b|--build) ['\"]?([^-\s'\"][^\s'\"]*)", text)
        return self._project_emits(join(folder, named[1] if named else ""), ())

    def _project_emits(self, path: str, outer: tuple[str, ...]) -> bool:
        path = normpath(path if path.endswith(".json") else join(path, "tsconfig.json"))
        settings = self._workspace.settings("", path)
        references, base = settings.get("references"), settings.get("extends")
        if path in outer:
            return True
        if settings.get("files") == [] and isinstance(references, list):  # It only gathers other projects.
            inner = (str(each.get("path")) for each in references if isinstance(each, dict))
            return any(self._project_emits(join(dirname(path), each), (*outer, path)) for each in inner)
        no_emit = table(settings, "compilerOptions").get("noEmit")
        if no_emit is None and isinstance(base, str) and base.startswith("."):
            return self._project_emits(
                join(dirname(path), base.removesuffix(".json") + ".json"), (*outer, path)
            )
        return no_emit is not True


def _command(task: Task, args: Sequence[str] = ()) -> str:
    """Return a command for `steps_of` that runs a task in its own folder."""
    start = NPM_TEST if task.script == "test" else f"npm run {task.script}"
    return f"{start} -- {shlex.join(args)}" if args else start

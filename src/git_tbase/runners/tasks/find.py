"""Finding the project's test task for a suite, and deciding what it gives the runner."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import PurePosixPath
from posixpath import join, normpath

from git_tbase.core.errors import SetupError
from git_tbase.core.paths import upwards_from
from git_tbase.core.settings import Suite
from git_tbase.core.tasks import INHERITED, ROOT, Task
from git_tbase.runners.common.commands import Flags, called_by
from git_tbase.runners.registry import language_of
from git_tbase.runners.tasks import just, make, scripts
from git_tbase.runners.tasks.steps import INCIDENTAL, UNKNOWN, Project, Step, Variables, options
from git_tbase.runners.tasks.wrappers import innermost

# Runner -> its options that choose settings -> the variable that does the same for any runner.
_SETTINGS_OPTIONS = {
    "pytest": {"--ds": "DJANGO_SETTINGS_MODULE", "--dc": "DJANGO_CONFIGURATION", "--envfile": ""},
    "django": {"--settings": "DJANGO_SETTINGS_MODULE", "--configuration": "DJANGO_CONFIGURATION"},
}
# Runner -> its options that decide what is built, configured or left out, each in all its spellings.
_DEFINING_OPTIONS = {
    "go": ("-tags= --tags=", "-race --race", "-short --short"),
    "phpunit": ("--configuration= -c=", "--bootstrap=", "--exclude-group="),
    "pest": ("--configuration= -c=", "--bootstrap=", "--exclude-group=", "--test-directory="),
}
# Each run has its own.
_SET_BY_TBASE = frozenset({"COVERAGE_FILE", "TMPDIR", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"})
# Their arguments may name a runner or a folder of tests, but they start none.
_NO_TESTS = re.compile(r"(?:rm|mkdir|cp|mv|touch|find|cat|grep|which|command|type|\S+ (?:-m pip )?install) ")
# Such as `tox`, `npm test` or `python runtests.py`, which start a runner without naming it.
_STARTS_TESTS = re.compile(r"\S*test|(?:.* )?(?:\S*test\S*\.py|test|[tn]ox)(?!\S)")
# What comes before the runner in `docker compose run web pytest` or `envdir env pytest`.
_GIVES_VARIABLES = re.compile(
    r"(?!coverage|python|pipx|pyenv|asdf|p?npm|yarn|bun|turbo|nx |lerna|go |cargo )"
    r"(?:\S+ (?:.* )?(?:run|exec) |\S*env\S* )"
)


class _Inherited(str):
    """A value that the task got from the shell, as opposed to an equal one that it sets."""


class _Unclear(Exception):
    """The task gives the runner something that reading cannot tell."""


def find_task(project: Project, suite: Suite, runner: str, inherited: Mapping[str, str]) -> Task:
    """Return the nearest task that gives this suite something. Raise a `SetupError` if that is unclear."""
    env: Variables = {name: _Inherited(value) for name, value in {**inherited, "PATH": INHERITED}.items()}
    root = normpath(join(ROOT, suite.root))
    plain = []
    own = [arg for arg in suite.args if arg not in suite.task.args]  # An open suite has its task's too.
    language = language_of(runner)
    if language and language.follows_npm_test(runner, scripts.package(project, Step([], env, root))):
        project.left_to_runner.add(root)
    for start in _candidates(project, env, suite.root):
        command = " ".join(start.words)
        project.tracked.clear()
        project.untracked.clear()
        try:
            if calls := _calls(steps := list(innermost(project, start)), runner, root):
                task = _task(project, command, calls, runner, root, env)
                task = replace(task, steps=tuple(tuple(step.words) for step in steps))
                task = replace(task, args=(*task.args, *_defining_options(calls, runner, root, own)))
                if task.variables or task.removed or task.args:
                    return task
                plain.append(task)
        except _Unclear as unclear:
            raise _refusal(command, runner, str(unclear)) from None
        except RecursionError:
            raise _refusal(command, runner, "it refers to itself") from None
    return plain[0] if plain else Task()


def _refusal(command: str, runner: str, reason: str) -> SetupError:
    return SetupError(
        "unclear-task",
        f"cannot tell which variables `{command}` gives {runner}: {reason}",
        "without them the tests could use your own data, so none was run; "
        'say how to start the runner in .tbase.toml: command = "NAME=VALUE RUNNER"',
    )


def _candidates(project: Project, env: Variables, suite_root: str) -> Iterator[Step]:
    """Yield the commands that may start the tests, from the suite's folder upwards."""
    for parent in upwards_from(suite_root):
        here = Step([], env, normpath(join(ROOT, parent)))
        commands = ["make test"] if project.first(here.folder, *make.FILES) else []
        commands += ["just test"] if project.first(here.folder, *just.FILES) else []
        commands += ["pdm test", "poe test", "composer test"]
        if here.folder not in project.left_to_runner:
            commands += ["npm test"] if "test" in scripts.npm_scripts(project, here) else []
        for name, table in scripts.hatch_environments(project, here).items():
            own = table.get("scripts", {}) if isinstance(table, dict) else {}
            if "test" in own:
                commands.append("hatch run test" if name == "default" else f"hatch run {name}:test")
            elif name == "hatch-test":
                commands.append("hatch test")
            elif name == "test":
                commands += [f"hatch run test:{script}" for script in own]
        yield from (here._replace(words=command.split()) for command in commands)


def _calls(steps: Sequence[Step], runner: str, root: str) -> list[Step]:
    """Return the steps that start the suite's tests."""
    named, unnamed, others = [], [], []
    for step in steps:
        text = " ".join([step.program, *step.words[1:]]).replace(UNKNOWN, "")
        if _NO_TESTS.match(text):
            continue
        if runners := called_by(text):
            named += [step] if language_of(runner) in map(language_of, runners) else []
        else:
            others.append(step)
            unnamed += [step] if _STARTS_TESTS.match(text) else []
    # The last step is a guess, which is too weak beside the runner of another language.
    is_for_another = any(called_by(" ".join(step.words)) for step in steps)
    found = named or unnamed or ([] if is_for_another else others[-1:])
    inside = [step for step in found if _is_within(step.folder, root) or UNKNOWN in step.folder]
    above = [step for step in found if _is_within(root, step.folder)]
    aimed = [step for step in above if any(_is_within(step.path(word), root) for word in step.words[1:])]
    return inside or aimed or above


def _is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def _task(
    project: Project, command: str, calls: Sequence[Step], runner: str, root: str, inherited: Variables
) -> Task:
    """Join what the calls give. tbase runs a suite as one, so they must not contradict each other."""
    variables: Variables = {}
    args: list[str] = []
    for call in calls:
        _check(call)
        given = {name: value for name, value in call.env.items() if not isinstance(value, _Inherited)}
        for flag, file in options(call.words[1:], "--env-file")[0] if call.program == "node" else ():
            if flag.startswith("--env-file"):
                loaded = project.dotenv(call.path(file), call.env, required=False)
                given |= {name: value for name, value in loaded.items() if name not in call.env}
        for file in _read_by_nx(call, root):
            loaded = project.dotenv(file, call.env, required=False)
            given = {name: value for name, value in loaded.items() if name not in call.env} | given
        for owner, flag, value in _settings_options(call):
            args += [f"{flag}={value}"] if owner == runner else []
            given[_SETTINGS_OPTIONS[owner][flag] or flag] = value
        for name, value in sorted(given.items()):
            if name == "PATH":
                value = os.pathsep.join(re.findall(rf"(?<![^:])[^:{UNKNOWN}{INCIDENTAL}]+(?![^:])", value))
            if name in _SET_BY_TBASE or value == INCIDENTAL:
                continue
            if UNKNOWN in value or (INCIDENTAL in value and "://" in value):
                raise _Unclear(f"only running it would give the value of {name}")
            # As in `app:$(git describe)`. Left unset, the variable could fall back on the user's own data.
            value = value.replace(INCIDENTAL, "0")
            value = _from_root(project, call, name, value) if call.folder != root else value
            if variables.setdefault(name, value) != value:
                raise _Unclear(f"it runs the tests several times, with different values of {name}")
    variables = {name: value for name, value in variables.items() if name.isidentifier()}
    private = frozenset(name for name, value in variables.items() if _is_private(project, value, inherited))
    files = (*project.tracked, *project.untracked)
    removed = frozenset(inherited.keys() - {"PATH"} - {name for call in calls for name in call.env})
    return Task(command, files, variables, private, removed, tuple(dict.fromkeys(args)))


def _read_by_nx(call: Step, root: str) -> list[str]:
    """Return the files of variables that Nx gives the task `test`, if this is Nx. The first wins."""
    names = [
        ".env.test.local",
        ".env.test",
        ".test.local.env",
        ".test.env",
        ".env.local",
        ".local.env",
        ".env",
    ]
    is_nx = "nx" in (call.program, *call.words[1:2])
    return [join(folder, name) for folder in (root, call.folder) for name in names] if is_nx else []


def _check(call: Step) -> None:
    """Raise `_Unclear` if the runner may get variables besides those in `call.env`."""
    if UNKNOWN in call.env:
        raise _Unclear(call.env[UNKNOWN])
    words = [call.program, *call.words[1:]]
    if words[0] == UNKNOWN and words[1:2] != ["-m"] and not "".join(words[1:2]).endswith(".py"):
        raise _Unclear("only running it would give the start of the runner's line")
    starts = (" ".join([*words[:end], ""]) for end in range(len(words), -1, -1))
    if _GIVES_VARIABLES.match(next(start for start in starts if not called_by(start))):
        raise _Unclear(f"it starts the tests through `{call.program}`, which may set any")


def _settings_options(call: Step) -> Iterator[tuple[str, str, str]]:
    """Yield the runner, the option and the value for each option of the call that chooses settings."""
    for word, following in zip(call.words, [*call.words[1:], ""], strict=True):
        flag, equals, value = word.partition("=")
        for owner, flags in _SETTINGS_OPTIONS.items():
            if flag in flags:
                yield owner, flag, value if equals else following


def _defining_options(calls: Sequence[Step], runner: str, root: str, own: Sequence[str]) -> Iterator[str]:
    """Yield the options without which the calls would run other tests. The suite's `own` come first."""
    for spelling in _DEFINING_OPTIONS.get(runner, ()):
        flags, name = Flags(spelling), spelling.split()[0]
        # What comes before the runner is not its own, as in `php -c php.ini vendor/bin/phpunit`.
        starts = (dropwhile(lambda word: runner not in word, call.words) for call in calls)
        given = [" ".join(word for word, is_it in flags.marked(list(words)) if is_it) for words in starts]
        values = {re.sub(r"^[^ =]*[ =]?", "", text) for text in given}
        if (
            flags.among(own)
            or not any(given)
            or re.search(f"[{UNKNOWN}{INCIDENTAL}{ROOT[1:]}]", "".join(given))
        ):
            continue
        if name == "-race":
            yield from [name] if "false" not in values else []
        elif name == "-short":  # It leaves tests out, so it counts only if no call runs them.
            yield from [name] if all(given) and "false" not in values else []
        elif name == "-tags=":
            tags = sorted(set(re.findall(r"(?<![^ ,])\w[\w.]*(?![^ ,])", " ".join(values))))
            yield from [name + ",".join(tags)] if tags else []
        elif len(values) == 1 and all(call.folder == root for call in calls):
            yield name + values.pop()


def _from_root(project: Project, call: Step, name: str, value: str) -> str:
    """Make the relative paths in a value absolute, for a call that starts outside the suite's folder."""
    if name.endswith("PATH"):
        entries = value.split(os.pathsep)
        return os.pathsep.join(one if one in ("", INHERITED) else call.path(one) for one in entries)
    return call.path(value) if re.search(r"[./]", value) and project.exists(call.path(value)) else value


def _is_private(project: Project, value: str, inherited: Variables) -> bool:
    """Return whether a part of `value` may come from an ignored file or from the shell."""
    parts = re.split(f"{ROOT}|{INHERITED}", value)
    if all(any(part in text for text in project.tracked.values()) for part in parts):
        return False
    tracked = "\n".join(project.tracked.values())
    used = (
        text for name, text in inherited.items() if name != "PATH" and (name in tracked or name == "HOME")
    )
    return bool(project.untracked) or any(text and text in value for text in used)

"""Reading the scripts that PDM, Hatch, poe, Composer and npm keep in their settings."""

import json
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from posixpath import join
from typing import Any

import tomli

from git_tbase.core.debug import suppress_and_log
from git_tbase.runners.common.manifests import as_list, table
from git_tbase.runners.tasks.shell import Shell
from git_tbase.runners.tasks.steps import UNKNOWN, Project, Step, Variables, doubt, options

Table = dict[str, Any]


def pdm(project: Project, step: Step) -> Iterator[Step]:
    """Yield the steps of `pdm run NAME`, which may be a script or a program."""
    scripts = table(_load(project, step, "pyproject.toml"), "tool", "pdm", "scripts")
    words = _after_run(step, "-p --project --venv")
    if not words or (step.words[1] != "run" and words[0] not in scripts):
        return

    def run(words: list[str], outer: Table, known: Table) -> Iterator[Step]:
        script = known.get(words[0], {"cmd": words})
        script = script if isinstance(script, dict) else {"cmd": script}
        # A composite script's options win over those of its parts.
        tables = (table(scripts, "_"), script, outer)
        chosen = {key: entry[key] for entry in tables for key in ("env_file", "working_dir") if key in entry}
        chosen["env"] = {name: value for entry in tables for name, value in table(entry, "env").items()}
        env = step.env
        if file := chosen.get("env_file"):
            override = table(file).get("override")
            loaded = project.dotenv(step.path(str(override or file)), env, required=False)
            env = env | loaded if override else loaded | env
        inner = Step(words, env | _expanded(chosen["env"], env), step.path(chosen.get("working_dir", "")))
        if "call" in script:
            yield inner
        others = {name: other for name, other in known.items() if name != words[0]}
        for item in script.get("composite", ()):
            for part in Shell(project, inner).run(_without_placeholders(item)):
                yield from run(part.words, chosen, others)
        command = script.get("cmd") or script.get("shell", "")
        yield from Shell(project, inner).run(_without_placeholders(command))

    yield from run(words, {}, scripts)


def hatch(project: Project, step: Step) -> Iterator[Step]:
    """Yield the steps of `hatch run [ENVIRONMENT:]NAME`, or of `hatch test`."""
    environments = hatch_environments(project, step)
    flags, rest = options(step.words[1:], "-e --env")
    words = ["hatch-test:pytest"] if rest[:1] == ["test"] else rest[1:] if rest[:1] == ["run"] else []
    if not words:
        return
    name, _, first = words[0].rpartition(":")
    name = name or next((value for _, value in flags if value), "default")
    scripts: Table = {}
    variables: Table = {}
    inherited: list[str] = []
    while name not in inherited:
        inherited.append(name)
        entry = table(environments, name)
        scripts = table(entry, "scripts") | table(entry, "extra-scripts") | scripts
        variables = variables or table(entry, "env-vars")
        if "env-vars" in str(entry.get("overrides")):
            variables = variables | doubt("its variables depend on `overrides`")
        name = str(entry.get("template", name if name == "hatch-test" else "default"))

    def fill(text: object) -> str:
        def field(match: re.Match[str]) -> str:
            kind, _, rest = match[1].partition(":")
            variable, colon, default = rest.partition(":")
            if kind == "env":
                return step.env.get(variable, default if colon else UNKNOWN)
            root = f"file://{step.folder}" if rest == "uri" else step.folder
            return {"root": root, "args": rest, "/": "/", ";": ":"}.get(kind, UNKNOWN)

        return re.sub(r"(?<![{$])\{([^{}]+)\}", field, str(text))

    def commands(text: str, known: Table) -> Iterator[str]:
        head, _, tail = text.removeprefix("- ").partition(" ")
        if head not in known:
            yield fill(f"{head} {tail}")
            return
        others = {other: script for other, script in known.items() if other != head}
        for item in as_list(known[head]):
            yield from commands(re.sub(r"\{args[^}]*\}", lambda match: tail or match[0], str(item)), others)

    inner = Step(["sh"], step.env | {name: fill(value) for name, value in variables.items()}, step.folder)
    for command in commands(shlex.join([first, *words[1:]]), scripts):
        yield from Shell(project, inner).run(command)


def hatch_environments(project: Project, step: Step) -> Table:
    """Return Hatch's environments, by name."""
    in_pyproject = table(_load(project, step, "pyproject.toml"), "tool", "hatch", "envs")
    return table(_load(project, step, "hatch.toml"), "envs") or in_pyproject


def poe(project: Project, step: Step) -> Iterator[Step]:
    """Yield the steps of `poe NAME`."""
    settings = table(_load(project, step, "pyproject.toml"), "tool", "poe")
    own = _load(project, step, "poe_tasks.toml")
    settings = settings or table(own, "tool", "poe") or own
    tasks = dict(table(settings, "tasks"))
    for item in as_list(settings.get("include", [])):
        included = _load(project, step, str(item.get("path") if isinstance(item, dict) else item))
        tasks = table(table(included, "tool", "poe") or included, "tasks") | tasks

    def with_variables(entry: Table, env: Variables) -> Variables:
        known = {"POE_ROOT": step.folder, "POE_PWD": step.folder}
        files = entry.get("envfile", [])
        for group in files.values() if isinstance(files, dict) else [files]:
            for file in as_list(group):
                path = step.path(_expanded({"": file}, known | env)[""])
                env = env | project.dotenv(path, env, required=False)
        for name, value in table(entry, "env").items():
            if not (isinstance(value, dict) and name in env):
                text = value.get("default", "") if isinstance(value, dict) else value
                env = env | _expanded({name: text}, known | env)
        return env | dict.fromkeys(table(entry, "uses"), UNKNOWN)

    def run(task: object, kind: str, outer: Step) -> Iterator[Step]:
        entry: Table = (
            task if isinstance(task, dict) else {"sequence" if isinstance(task, list) else kind: task}
        )
        inner = Step(["sh"], with_variables(entry, outer.env), outer.path(str(entry.get("cwd", ""))))
        for name in [*entry.get("deps", ()), *as_list(entry.get("ref", []))]:
            yield from run(tasks.pop(str(name).partition(" ")[0], {}), "cmd", inner)
        for item in [*entry.get("sequence", ()), *entry.get("parallel", ())]:
            yield from run(item, entry.get("default_item_type", "ref"), inner)
        if "switch" in entry:
            unsure = inner._replace(env=inner.env | doubt("its task is a `switch`"))
            for item in entry["switch"]:
                yield from run(item, "cmd", unsure)
        if "script" in entry:
            yield inner._replace(words=[*step.words[1:], str(entry["script"])])
        # A `cmd` is one command, over however many lines.
        text = re.sub(r"(?:(?<!\S)#.*)?\n", " ", str(entry.get("cmd", ""))) or str(entry.get("shell", ""))
        yield from Shell(project, inner).run(re.sub(r"\$\{?POE_(?:ROOT|PWD)\}?", step.folder, text))

    for name in options(step.words[1:], "-C --directory")[1][:1]:
        yield from run(tasks.pop(name, {}), "cmd", step._replace(env=with_variables(settings, step.env)))


def composer(project: Project, step: Step) -> Iterator[Step]:
    """Yield the steps of `composer NAME`."""
    scripts = dict(table(_load(project, step, "composer.json"), "scripts"))
    env = dict(step.env)

    def run(name: str) -> Iterator[Step]:
        for command in map(str, as_list(scripts.pop(name, []))):
            head, _, rest = command.partition(" ")
            if head == "@putenv":
                env.update([rest.partition("=")[::2]])
            elif head.startswith("@") and head[1:] in scripts:
                yield from run(head[1:])
            else:
                yield from Shell(project, Step(["sh"], env, step.folder)).run(command.removeprefix("@"))

    for name in _after_run(step, "--timeout")[:1]:
        yield from run(name)


def npm(project: Project, step: Step) -> Iterator[Step]:
    """Yield the steps of `npm run NAME` and its like."""
    scripts = npm_scripts(project, step)
    words = _after_run(step, "--prefix -C")
    patterns = words if step.program.startswith(("run-", "npm-run-all")) else words[:1]
    names = [name for pattern in patterns for name in scripts if fnmatchcase(name, pattern)]
    is_elsewhere = not {"-r", "--recursive", "--workspaces", "-ws", "-w", "--filter"}.isdisjoint(
        word.partition("=")[0] for word in step.words
    )
    if not names or is_elsewhere or step.folder in project.left_to_runner:
        yield step
        return
    for name in names:
        yield from Shell(project, step._replace(words=["sh"])).run(str(scripts[name]))


def npm_scripts(project: Project, step: Step) -> Table:
    """Return the scripts in package.json, by name."""
    return table(package(project, step), "scripts")


def package(project: Project, step: Step) -> Table:
    """Return the content of package.json."""
    return _load(project, step, "package.json")


def _after_run(step: Step, with_value: str) -> list[str]:
    """Return the words after the program, its `run` and their options."""
    words = options(step.words[1:], with_value)[1]
    return options(words[1:], with_value)[1] if words[:1] in (["run"], ["run-script"]) else words


def _load(project: Project, step: Step, name: str) -> Table:
    """Read a file of settings. A broken one counts as empty: its own tool cannot run a task from it."""
    path = join(step.folder, name)
    text = project.read(path) if project.is_tracked(path) else None
    return _parse(text, is_json=name.endswith(".json")) if text else {}


@cache
def _parse(text: str, *, is_json: bool) -> Table:
    with suppress_and_log(ValueError):
        return table(json.loads(text) if is_json else tomli.loads(text))
    return {}


def _expanded(entry: Table, env: Variables) -> Variables:
    """Return a table of variables, with the values for each `${NAME}` in it."""
    found: Variables = {}
    for name, value in entry.items():
        found[name] = re.sub(r"\$\{(\w+)\}", lambda match: (env | found).get(match[1], ""), str(value))
    return found


def _without_placeholders(command: object) -> str:
    text = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
    return re.sub(r"\{args:?([^}]*)\}", r"\1", text).replace("{pdm}", "pdm")

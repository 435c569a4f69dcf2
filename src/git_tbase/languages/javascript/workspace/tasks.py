"""Which tasks come before a package's task, going by the settings of Turborepo or Nx."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from git_tbase.core.graphs import after_dependencies
from git_tbase.languages.javascript.workspace.packages import Workspace
from git_tbase.runners.common.manifests import table

_TURBO_FILES = ("turbo.json", "turbo.jsonc")
_INHERITED = "$TURBO_EXTENDS$"


class Task(NamedTuple):
    """A script of one package. The package may lack it, and still pass on the tasks of its dependencies."""

    folder: str
    script: str


def in_order(workspace: Workspace, tasks: Iterable[Task]) -> list[Task]:
    """Return `tasks` with all that they depend on, each after its own dependencies."""

    def earlier(task: Task) -> Iterable[Task]:
        declared = declared_before(workspace, task)
        # With no word on it, a package manager runs a script in the order of the packages.
        return _resolved(workspace, task, f"^{task.script}") if declared is None else declared

    return after_dependencies(tasks, earlier)


def declared_before(workspace: Workspace, task: Task) -> list[Task] | None:
    """Return the tasks that `task` directly depends on; None if no settings mention it."""
    entries = _of_turbo(workspace, task) if any(map(workspace.has, _TURBO_FILES)) else _of_nx(workspace, task)
    if not isinstance(entries, list):
        return None
    return [earlier for entry in entries for earlier in _resolved(workspace, task, entry)]


def nx_target(workspace: Workspace, task: Task) -> dict[str, Any]:
    """Return what the package's own settings for Nx say of a task."""
    in_manifest = table(workspace.manifest(task.folder), "nx", "targets")
    in_project = table(workspace.settings(task.folder, "project.json"), "targets")
    return table(in_manifest, task.script) | table(in_project, task.script)


def _of_turbo(workspace: Workspace, task: Task) -> object:
    top, own = (workspace.settings(folder, *_TURBO_FILES) for folder in (workspace.top, task.folder))
    tasks, own_tasks = (table(each, "tasks") or table(each, "pipeline") for each in (top, own))
    package = "//" if task.folder == workspace.top else workspace.name(task.folder)
    key = next((key for key in (f"{package}#{task.script}", task.script) if key in tasks), None)
    inherited = table(tasks, key).get("dependsOn", []) if key else None
    entries = table(own_tasks, task.script).get("dependsOn", inherited)
    if isinstance(entries, list) and isinstance(inherited, list) and _INHERITED in entries:
        return [*inherited, *entries]
    return entries


def _of_nx(workspace: Workspace, task: Task) -> object:
    defaults = table(workspace.settings(workspace.top, "nx.json"), "targetDefaults", task.script)
    return (defaults | nx_target(workspace, task)).get("dependsOn")


def _resolved(workspace: Workspace, task: Task, entry: object) -> Iterator[Task]:
    """Yield the tasks that one entry of `dependsOn` stands for."""
    if isinstance(entry, dict):  # Nx's long form.
        script, projects = str(entry.get("target")), entry.get("projects") or "self"
        if entry.get("dependencies") or projects == "dependencies":
            folders = workspace.dependencies(task.folder)
        else:
            names = list(map(str, projects if isinstance(projects, list) else [projects]))
            folders = [task.folder] if names == ["self"] else workspace.matching(names, workspace.members)
    elif (script := str(entry)).startswith("^"):
        script, folders = script[1:], workspace.dependencies(task.folder)
    else:
        named = {workspace.name(folder): folder for folder in workspace.members} | {"//": workspace.top}
        package, *rest = re.split("[#:]", script, maxsplit=1)
        is_elsewhere = rest and package in named and script not in workspace.scripts(task.folder)
        script, folders = (rest[0], [named[package]]) if is_elsewhere else (script, [task.folder])
    yield from (Task(folder, script) for folder in folders)

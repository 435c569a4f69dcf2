"""The builds that a suite in a workspace needs, or may turn out to need."""

import re
import shlex
from posixpath import join

from git_tbase.core.builds import Build
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.paths import folders_of, parents_of
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.npm import NPM_TEST
from git_tbase.languages.javascript.workspace.following import BUILD, Following, Step
from git_tbase.languages.javascript.workspace.managers import STAY_AS_INSTALLED
from git_tbase.languages.javascript.workspace.packages import LOCK_FILES, Workspace
from git_tbase.languages.javascript.workspace.tasks import Task, in_order
from git_tbase.runners.project_folder import Content

_BUILD_SCRIPTS = (BUILD, "compile", "bundle", "prepack", "prepare")
_ENTRIES = ("exports", "main", "module", "types", "bin")
_NOT_FOUND = r"(?is)(?=.*(?:(?:cannot|not|failed to) (?:find|found|load|locate|resolve)|ENOENT))"


def builds_for(content: Content, suite: Suite) -> list[Build]:
    """Return what the project builds before this suite's script, and the other builds that it may import."""
    workspace = Workspace(content, suite.root)
    with suppress_and_log(SetupError):  # A suite that needs no manager can run without one.
        return _Builds(workspace, suite).all() if workspace.exists or suite.found.is_package else []
    return []


class _Builds:
    """Finds one suite's builds."""

    def __init__(self, workspace: Workspace, suite: Suite) -> None:
        self._workspace, self._root = workspace, suite.root
        self._folders = folders_of(workspace.content.files)
        top = workspace.top if workspace.exists else ""
        self._following = Following(workspace, top, NPM_TEST)
        self._own = [call for call in self._following.calls if call.step.folder == suite.root]
        self._reach = workspace.with_dependencies([suite.root])

    def all(self) -> list[Build]:
        workspace = self._workspace
        needs = list(dict.fromkeys(need for call in self._own for need in call.needs))
        # `pnpm -r build` builds every package, and a package's tests can import only some of them.
        is_top = self._root == workspace.top
        wanted = [need for need in needs if isinstance(need, Step) or is_top or self._concerns(need)]
        builders = {folder: task for folder in workspace.members if (task := self._builder(folder))}
        builds: dict[Task | Step, Build] = {}
        for start in (*wanted, *builders.values()):
            for one in [start] if isinstance(start, Step) else in_order(workspace, [start]):
                if one not in builds and (isinstance(one, Step) or self._builds_something(one)):
                    builds[one] = self._build(one, builds)._replace(is_declared=start in wanted)
        imported = [folder for folder in builders if folder in self._reach and folder != self._root]
        for folder, task in builders.items():
            if task in builds:
                # A failed import hides those after it, so one that is missing speaks for all.
                sign = self._sign(imported if folder in imported else [folder])
                builds[task] = builds[task]._replace(sign=sign, is_imported=folder in imported)
        return list(builds.values())

    def _concerns(self, task: Task) -> bool:
        """Return whether a task that the project runs before the tests can make something that they use."""
        is_member = task.folder in self._workspace.members
        return not is_member or task.folder in self._reach or task.script != BUILD

    def _builds_something(self, task: Task) -> bool:
        return task.script in self._workspace.scripts(task.folder) and not self._following.only_checks(task)

    def _builder(self, folder: str) -> Task | None:
        """Return the task that makes the files which the package exports, if the commit lacks those."""
        tasks = (*(Task(folder, name) for name in _BUILD_SCRIPTS), Task(self._workspace.top, BUILD))
        return next(filter(self._builds_something, tasks), None) if self._absent(folder) else None

    def _absent(self, folder: str) -> set[str]:
        """Return the outermost files and folders that the manifest points into, and the commit lacks."""
        manifest, files = self._workspace.manifest(folder), self._workspace.content.files
        entries = re.findall(r"'(?:\./)?([\w.][^']*)'(?!:)", repr([manifest.get(key) for key in _ENTRIES]))
        absent = set()
        for entry in entries:
            paths = reversed([entry, *parents_of(entry)])
            lacking = (path for path in paths if not {join(folder, path)} & (self._folders | {""}))
            first = next(lacking, "*")
            if "*" not in first and not any(join(folder, first + end) in files for end in ("", ".js")):
                absent.add(first)
        return absent

    def _sign(self, folders: list[str]) -> str:
        """Return a pattern for the failure of a test that imports one of these packages in vain."""
        signs = []
        for folder in folders:
            name, absent = (
                re.escape(self._workspace.name(folder)),
                "|".join(map(re.escape, self._absent(folder))),
            )
            signs += [
                rf""".*(?:['"]|node_modules/){name}['"/]""",
                rf"(?=.*{re.escape(folder)}/).*/(?:{absent})\b",
            ]
        return f"{_NOT_FOUND}(?:{'|'.join(signs)})"

    def _build(self, task: Task | Step, earlier: dict[Task | Step, Build]) -> Build:
        workspace = self._workspace
        if isinstance(task, Step):
            title, command, needs = task.text, task.text, list(earlier)
        else:
            # npm would otherwise read the manifest of every package, which would make each an input.
            alone = (
                " --workspaces=false" if workspace.manager == "npm" and task.folder != workspace.top else ""
            )
            command = f"{workspace.manager} run{alone} {shlex.quote(task.script)}"
            title = f"{workspace.manager} run {task.script}"
            needs = [*(each for each in earlier if isinstance(each, Step)), *in_order(workspace, [task])]
        return Build(
            f"`{title}` in {task.folder}" if task.folder else f"`{title}`",
            task.folder,
            command,
            needs=tuple(earlier[each].name for each in needs if each in earlier),
            programs=tuple(join(each, "node_modules/.bin") for each in (task.folder, workspace.top)),
            variables=STAY_AS_INSTALLED,
            inputs=tuple(join(workspace.top, name) for name in LOCK_FILES if workspace.has(name)),
        )

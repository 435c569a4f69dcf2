"""Detecting a suite's runner when the settings name none. Each language's `Detector` reads its own files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from posixpath import dirname, join

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files
from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import as_text, called_by
from git_tbase.runners.common.manifests import syntax_error_in
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.runners.registry import JUNIT, all_languages, language_of, runner_names
from git_tbase.scratch.environment import Environment

# A project file under one of these belongs to a test's sample or to an installed package.
_NOT_PROJECTS = frozenset(("tests", "test", "testing", "testdata", "node_modules", "vendor"))
_SUBPROJECT_DEPTH = 2


def detect(repo_root: Path, suite: Suite, files: Files) -> str:
    """Return the name of the suite's runner, or raise a `SetupError` that shows the settings to write."""
    command = as_text(suite.command)
    if suite.report or "{report}" in command:
        return JUNIT
    top = ProjectFolder(repo_root, suite.root, files)
    runners = called_by(command) or declared_runners(top, command)
    if len(chosen := _primary(runners) or runners) == 1:
        return chosen[0]
    if runners:
        raise _several_runners(suite, [(name, suite.root) for name in runners])

    below = [(name, folder.path) for folder in subprojects(top) for name in declared_runners(folder, "")]
    for language in all_languages():
        if guess := language.detector.guess(top, [folder for name, folder in below if _primary([name])]):
            return guess
    raise _several_runners(suite, below) if below else _no_runner(suite, top)


def _primary(runners: list[str]) -> list[str]:
    secondary = {entry.name for each in all_languages() for entry in each.runners if entry.is_secondary}
    return [name for name in runners if name not in secondary]


def confirmed(name: str, top: ProjectFolder, suite: Suite, environments: Mapping[str, Environment]) -> str:
    """Return the runner to use for the one that was detected, now that the environments are known."""
    language = language_of(name)
    if language is None or language.detector.confirm is None:
        return name
    return language.detector.confirm(name, top, suite, environments[language.name])


def subprojects(top: ProjectFolder) -> list[ProjectFolder]:
    """Return the folders a little way below `top` that hold a project file of any language."""
    names = {name for language in all_languages() for name in language.detector.project_files}
    deepest = join(top.path, "").count("/") + _SUBPROJECT_DEPTH
    project_files = (path for path in top.walk() if path.rpartition("/")[2] in names)
    folders = {dirname(path) for path in project_files if path.count("/") <= deepest} - {top.path}
    return [
        top._replace(path=folder)
        for folder in sorted(folders)
        if _NOT_PROJECTS.isdisjoint(folder.removeprefix(top.path).split("/"))
    ]


def declared_runners(folder: ProjectFolder, command: str) -> list[str]:
    """Return the runners that the files directly in `folder` point to."""
    detectors = [language.detector for language in all_languages()]
    declared = [detector.declared(folder, command) for detector in detectors]
    if not any(declared):
        return []
    runners = []
    for detector, own in zip(detectors, declared, strict=True):
        runners += own or detector.beside_another(folder)
    return runners


def suite_title(name: str) -> str:
    """Return `name` as a key that TOML takes without quotes."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name)


def _folder_name(suite: Suite) -> str:
    return suite.root or "the repository's top folder"


def _no_runner(suite: Suite, top: ProjectFolder) -> SetupError:
    cause = f"cannot find a test runner in {_folder_name(suite)}"
    for name in (name for language in all_languages() for name in language.detector.project_files):
        if name.endswith(".json") and top.has(name) and (error := syntax_error_in(top.locate(name))):
            return SetupError("no-runner", f"{cause}, since {name} {error}", "correct that file")
    names = ", ".join(name for name in runner_names() if name != JUNIT)
    recipes = filter(None, (language.detector.recipe(top) for language in all_languages()))
    setting = next(recipes, 'command = "make test REPORT={report}"')
    return SetupError(
        "no-runner",
        cause,
        f"name one ({names}) or a command that writes JUnit XML, in .tbase.toml:\n{setting}",
    )


def _several_runners(suite: Suite, found: list[tuple[str, str]]) -> SetupError:
    """Return an error whose cure has a suite, ready to paste, for each (runner, folder) in `found`."""
    roots = [root for _, root in found]
    lines = []
    for name, root in found:
        title = root if root and roots.count(root) == 1 else join(root, name)
        lines += [f"[suites.{suite_title(title)}]", f'runner = "{name}"']
        if root:
            lines.append(f"root = {json.dumps(root, ensure_ascii=False)}")
    listed = ", ".join(f"{name} in {root}" if root else name for name, root in found)
    return SetupError(
        "several-runners",
        f"cannot tell which tests to run from {_folder_name(suite)} (found {listed})",
        "\n".join(["put the suites that you want in .tbase.toml:", *lines]),
    )

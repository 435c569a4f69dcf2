"""Telling from a project's files which JavaScript runner it uses."""

import re
from collections.abc import Sequence
from itertools import islice

from git_tbase.languages.javascript import recipes
from git_tbase.languages.javascript.npm import NPM_TEST, TSC, runner_of, steps_of
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.detection import subprojects
from git_tbase.runners.language import Detector
from git_tbase.runners.project_folder import ProjectFolder

_FRAMEWORKS = ("jest", "vitest", "mocha")
_CONFIG_SUFFIXES = ("js", "ts", "mjs", "cjs", "mts", "cts", "json")
_NODE_TEST_FILE = r"(?:(?:^|/)test/.*|[._-]test)\.[cm]?[jt]s$"
_FILES_SAMPLED = 20


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    """Go by the test script, else by the frameworks' settings, else by the dependencies."""
    if not folder.has("package.json"):
        return []
    package = read_json(folder.locate("package.json"))
    steps = steps_of(command or NPM_TEST, table(package, "scripts"))
    called = list(dict.fromkeys(filter(None, map(runner_of, steps))))
    if command and called == [TSC] and runner_of(steps[-1]):
        return called
    return [name for name in called if name != TSC] or likely_runners(folder)


def configured_runners(folder: ProjectFolder) -> list[str]:
    """Return the frameworks that have settings in `folder`."""
    package = read_json(folder.locate("package.json"))
    return [name for name in _FRAMEWORKS if name in package or _has_config(folder, name)]


def likely_runners(folder: ProjectFolder) -> list[str]:
    """Return the frameworks that have settings in `folder`, or else those that it depends on."""
    package = read_json(folder.locate("package.json"))
    dependencies = {*table(package, "dependencies"), *table(package, "devDependencies")}
    return configured_runners(folder) or [
        name for name in _FRAMEWORKS if name in dependencies and not _is_configured_below(folder, name)
    ]


def _has_config(folder: ProjectFolder, tool: str) -> bool:
    if tool == "mocha":
        return folder.has(*(f".mocharc.{suffix}" for suffix in (*_CONFIG_SUFFIXES, "jsonc", "yaml", "yml")))
    return folder.has(*(f"{tool}.config.{suffix}" for suffix in _CONFIG_SUFFIXES))


def _is_configured_below(folder: ProjectFolder, runner: str) -> bool:
    """Return whether a package further down has settings of its own, which a run from `folder` would miss."""
    tools = (runner, "vite") if runner == "vitest" else (runner,)
    return any(_has_config(below, tool) for below in subprojects(folder) for tool in tools)


def _guess(folder: ProjectFolder, projects_below: Sequence[str]) -> str | None:
    """Look for an import of node:test, which needs no package.json."""
    if projects_below:
        return None
    tests = (folder.repo_root / path for path in folder.walk() if re.search(_NODE_TEST_FILE, path))
    sample = (test for test in islice(tests, _FILES_SAMPLED) if test.is_file())
    return "node" if any(b"node:test" in test.read_bytes() for test in sample) else None


DETECTOR = Detector(("package.json",), _declared, guess=_guess, recipe=recipes.for_folder)

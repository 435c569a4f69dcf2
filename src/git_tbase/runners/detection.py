"""Telling the runner from the project's own files."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from posixpath import basename, dirname, join

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Files
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.npm import read_json, steps_of, table
from git_tbase.runners.common.commands import as_text, called_by

PHPUNIT_CONFIGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
PYTEST_CONFIGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "conftest.py")
PYTEST_SECTIONS = {"pyproject.toml": b"[tool.pytest", "setup.cfg": b"[tool:pytest]", "tox.ini": b"[pytest]"}
PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt")
SCRIPT_ENDINGS = ("js", "ts", "mjs", "cjs", "mts", "cts", "json")
PROJECT_FILES = frozenset(
    ("package.json", "go.mod", "composer.json", *PHPUNIT_CONFIGS, *PYTEST_CONFIGS[:-1], *PYTHON_PROJECTS)
)
TEST_FOLDERS = ("tests", "test")
NOT_PROJECTS = frozenset((*TEST_FOLDERS, "testing", "testdata", "node_modules", "vendor"))
NODE_TEST = r"(?:(?:^|/)test/.*|[._-]test)\.[cm]?[jt]s$"
FOLDERS_DOWN = 2


def detect(repo_root: Path, suite: Suite, files: Files) -> str:
    command = as_text(suite.command)
    if suite.report or "{report}" in command:
        return "junit"
    here = called_by(command) or declared(repo_root, suite.root, files, command)
    if len(here) == 1:
        return here[0]

    found = [(name, suite.root) for name in here]
    if not found:
        folders = project_folders(suite.root, files)
        found = [(name, folder) for folder in folders for name in declared(repo_root, folder, files)]
        owned = tuple(f"{folder}/" for _, folder in found)
        if has_python_tests(suite.root, (path for path in files if not path.startswith(owned))):
            return "pytest"
        if not found and has_node_tests(repo_root, suite.root, files):
            return "node"
    raise undecided(suite, found)


def declared(repo_root: Path, folder: str, files: Files, command: str = "") -> list[str]:
    """The runners that the files directly in `folder` speak for."""

    def has(*names: str) -> bool:
        return any(join(folder, name) in files for name in names)

    def content(name: str) -> bytes:
        path = repo_root / folder / name
        return path.read_bytes() if has(name) and path.is_file() else b""

    found = []
    if (
        has(*PYTEST_CONFIGS)
        or any(section in content(name) for name, section in PYTEST_SECTIONS.items())
        or (has(*PYTHON_PROJECTS) and has_python_tests(folder, files))
    ):
        found.append("pytest")
    if has("package.json"):
        package = read_json(repo_root / folder / "package.json")
        configured = [
            name
            for name in ("jest", "vitest")
            if name in package or has(*(f"{name}.config.{ending}" for ending in SCRIPT_ENDINGS))
        ]
        needed = {*table(package, "dependencies"), *table(package, "devDependencies")}
        script = " && ".join(steps_of(command or "npm test", table(package, "scripts")))
        found += (
            [name for name in called_by(script) if name in ("jest", "vitest", "node")]
            or configured
            or [
                name
                for name in ("jest", "vitest")
                if name in needed and not set_up_below(name, folder, files)
            ]
        )
    if has("go.mod", "go.work") and any(path.endswith("_test.go") for path in under(folder, files)):
        found.append("go")
    if has(*PHPUNIT_CONFIGS) or b'"phpunit/phpunit"' in content("composer.json"):
        found.append("phpunit")
    if found and "pytest" not in found and has_own_python_tests(folder, files):
        found.insert(0, "pytest")
    return found


def set_up_below(runner: str, folder: str, files: Files) -> bool:
    """Whether a package further down has settings of its own, which a run from `folder` would not read."""
    tools = (runner, "vite") if runner == "vitest" else (runner,)
    names = {f"{tool}.config.{ending}" for tool in tools for ending in SCRIPT_ENDINGS}
    return any(join(below, name) in files for below in project_folders(folder, files) for name in names)


def under(folder: str, paths: Iterable[str]) -> Iterable[str]:
    return (path for path in paths if path.startswith(f"{folder}/")) if folder else paths


def has_python_tests(folder: str, paths: Iterable[str]) -> bool:
    return any(
        path.endswith("_test.py") or basename(path).startswith("test_")
        for path in under(folder, paths)
        if path.endswith(".py")
    )


def has_own_python_tests(folder: str, files: Files) -> bool:
    """In a project of another kind, Python tests that lie deeper tend to be a vendored tool's."""
    starts = tuple(join(folder, tests, "test_") for tests in ("", *TEST_FOLDERS))
    return any(path.endswith(".py") for path in files if path.startswith(starts))


def has_node_tests(repo_root: Path, folder: str, files: Files) -> bool:
    tests = (repo_root / path for path in under(folder, files) if re.search(NODE_TEST, path))
    return any(b"node:test" in path.read_bytes() for path in islice(tests, 20) if path.is_file())


def project_folders(root: str, files: Files) -> list[str]:
    deepest = join(root, "").count("/") + FOLDERS_DOWN
    manifests = (path for path in under(root, files) if path.rpartition("/")[2] in PROJECT_FILES)
    folders = {dirname(path) for path in manifests if path.count("/") <= deepest} - {root}
    return sorted(
        folder for folder in folders if not NOT_PROJECTS & set(folder.removeprefix(root).split("/"))
    )


def undecided(suite: Suite, found: list[tuple[str, str]]) -> SetupError:
    place = suite.root or "the repository's top folder"
    if not found:
        return SetupError(
            "no-runner",
            f"cannot find a test runner in {place}",
            "name one (pytest, jest, vitest, node, go, phpunit) or a command that writes JUnit XML, "
            'in .tbase.toml:\ncommand = "make test REPORT={report}"',
        )
    roots = [root for _, root in found]
    lines = []
    for name, root in found:
        title = re.sub(r"[^A-Za-z0-9_-]+", "-", root if root and roots.count(root) == 1 else join(root, name))
        lines += [f"[suites.{title}]", f'runner = "{name}"']
        if root:
            lines.append(f"root = {json.dumps(root, ensure_ascii=False)}")
    listed = ", ".join(f"{name} in {root}" if root else name for name, root in found)
    return SetupError(
        "several-runners",
        f"cannot tell which tests to run from {place} (found {listed})",
        "\n".join(["put the suites that you want in .tbase.toml:", *lines]),
    )

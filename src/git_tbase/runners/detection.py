"""Telling the runner from the project's own files."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any

from git_tbase.errors import SetupError
from git_tbase.model import Files
from git_tbase.settings import Suite

PHPUNIT_CONFIGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
PYTEST_CONFIGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "conftest.py")
PYTEST_SECTIONS = {"pyproject.toml": b"[tool.pytest", "setup.cfg": b"[tool:pytest]", "tox.ini": b"[pytest]"}
PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt")
SCRIPT_ENDINGS = ("js", "ts", "mjs", "cjs", "mts", "cts", "json")
PROJECT_FILES = frozenset(
    ("package.json", "go.mod", "composer.json", *PHPUNIT_CONFIGS, *PYTEST_CONFIGS[:-1], *PYTHON_PROJECTS)
)
# How a command, or a script in package.json, calls each runner.
CALLS = {
    "pytest": r"\bpy\.?test\b",
    "jest": r"(?<![\w-])jest(?![\w-])",
    "vitest": r"(?<![\w-])vitest(?![\w-])",
    "node": r"\b(node|tsx)\b[^&|;]*\s--test(?![\w-])",
    "go": r"\bgo test\b",
    "phpunit": r"\bphpunit\b",
}
FOLDERS_DOWN = 2


def detect(repo_root: Path, suite: Suite, files: Files) -> str:
    command = suite.command if isinstance(suite.command, str) else " ".join(suite.command or ())
    if suite.report or "{report}" in command:
        return "junit"
    here = called_by(command) or declared(repo_root, suite.root, files)
    if len(here) == 1:
        return here[0]

    found = [(name, suite.root) for name in here]
    if not found:
        folders = project_folders(suite.root, files)
        found = [(name, folder) for folder in folders for name in declared(repo_root, folder, files)]
        owned = tuple(f"{folder}/" for _, folder in found)
        if has_python_tests(suite.root, (path for path in files if not path.startswith(owned))):
            return "pytest"
    raise undecided(suite, found)


def called_by(command: str) -> list[str]:
    return [name for name, call in CALLS.items() if re.search(call, command)] if command else []


def declared(repo_root: Path, folder: str, files: Files) -> list[str]:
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
        found += (
            called_by(str(table(package, "scripts").get("test", "")))
            or configured
            or [name for name in ("jest", "vitest") if name in needed]
        )
    if has("go.mod", "go.work") and any(path.endswith("_test.go") for path in under(folder, files)):
        found.append("go")
    if has(*PHPUNIT_CONFIGS) or b'"phpunit/phpunit"' in content("composer.json"):
        found.append("phpunit")
    return found


def read_json(path: Path) -> dict[str, Any]:
    """The object in a manifest; an empty one if there is none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def table(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    value = manifest.get(key)
    return value if isinstance(value, dict) else {}


def under(folder: str, paths: Iterable[str]) -> Iterable[str]:
    return (path for path in paths if path.startswith(f"{folder}/")) if folder else paths


def has_python_tests(folder: str, paths: Iterable[str]) -> bool:
    return any(
        path.endswith("_test.py") or basename(path).startswith("test_")
        for path in under(folder, paths)
        if path.endswith(".py")
    )


def project_folders(root: str, files: Files) -> list[str]:
    deepest = join(root, "").count("/") + FOLDERS_DOWN
    manifests = (path for path in under(root, files) if path.rpartition("/")[2] in PROJECT_FILES)
    return sorted({dirname(path) for path in manifests if path.count("/") <= deepest} - {root})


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

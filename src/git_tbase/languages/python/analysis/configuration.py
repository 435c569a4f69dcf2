"""Which parts of a settings file an edit changed, and whether those decide how the tests run."""

import configparser
import re
from collections.abc import Collection

import tomli

from git_tbase.core.model import to_text

_METADATA = ("project", "metadata", "options")
"""The sections that describe the package, in pyproject.toml and setup.cfg."""
_REQUIREMENTS = ("build-system", "dependency-groups")
_ENTRY_POINTS = re.compile(r"entry.points|scripts|poetry\.plugins")


def changed_sections(path: str, old: bytes, new: bytes) -> set[str] | None:
    """Return the dotted names of the sections that differ; None if either version does not parse."""
    try:
        before, after = _sections(path, old), _sections(path, new)
    except (ValueError, configparser.Error):
        return None
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def governs_tests(path: str, section: str, launchers: Collection[str]) -> bool:
    """Return whether pytest, or one of the `launchers` that start it, acts on this section.

    A plugin that reads another section shows in the traces. Entry points are read by libraries, unseen.
    """
    if "pytest" in section or _ENTRY_POINTS.search(section):
        return True
    words = re.split(r"[.:/]", f"{path}:{section}")
    is_installed = describes_package(section) or section.startswith(_REQUIREMENTS)
    return bool(launchers) and (is_installed or any(word in launchers for word in words))


def describes_package(section: str) -> bool:
    """Return whether this section ends up in the metadata of the installed project."""
    return section.partition(".")[0] in _METADATA or section.startswith(("tool.poetry", "tool.setuptools"))


def _sections(path: str, content: bytes) -> dict[str, object]:
    if path.endswith(".toml"):
        return _flattened(tomli.loads(to_text(content)), depth=3)
    parser = configparser.RawConfigParser()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(to_text(content))
    return {name: dict(section) for name, section in parser.items()}


def _flattened(table: dict[str, object], depth: int) -> dict[str, object]:
    """Return the values of nested tables by dotted name, such as "tool.pytest.ini_options"."""
    flat: dict[str, object] = {}
    for name, value in table.items():
        if isinstance(value, dict) and value and depth > 1:
            flat |= {f"{name}.{inner}": item for inner, item in _flattened(value, depth - 1).items()}
        else:
            flat[name] = value
    return flat

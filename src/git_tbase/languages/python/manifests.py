"""Reading the dependencies that a Python project declares, and comparing them with what is installed."""

import re
from collections.abc import Iterator, Mapping

from git_tbase.core.debug import suppress_and_log
from git_tbase.runners.common.manifests import decode, requirements_in_json, requirements_in_lines
from git_tbase.runners.language import Manifests, Requirements

_PATTERN = (
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|pixi)\.lock|pylock[^/]*\.toml"
    r"|environment[^/]*\.ya?ml|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)


def is_manifest(path: str) -> bool:
    """Return whether the file at `path` declares Python dependencies."""
    return re.search(_PATTERN, path) is not None


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    text = decode(content)
    if path.endswith("Pipfile.lock"):
        return {(canonical(name), asked) for name, asked in requirements_in_json(text, "default|develop")}
    if path.endswith("pyproject.toml"):
        import tomli

        with suppress_and_log(ValueError, RecursionError):
            text = "\n".join(_in_toml(tomli.loads(text), inside=False))
    text = re.sub(r'(?m)^name = "([^"]+)"\nversion = "([^"]+)"', r"\1==\2", text)
    text = re.sub(r"(?<=\w)\[[\w, -]*\]", "", text)  # extras
    return {(canonical(name), asked) for name, asked in requirements_in_lines(text)}


def _in_toml(table: Mapping[str, object], inside: bool) -> Iterator[str]:
    for key, value in table.items():
        within = inside or "dependenc" in key
        if isinstance(value, list) and within:
            yield from map(str, value)
        elif isinstance(value, dict) and not (inside and "version" in value):
            yield from _in_toml(value, within)
        elif inside:  # Poetry's table of names
            yield f"{key}={value['version'] if isinstance(value, dict) else value}"


def installed_versions(packages: Mapping[str, str]) -> dict[str, str]:
    """Name -> version for a record's packages; a module that was not installed has none."""
    names = dict.fromkeys(map(canonical, packages), "")
    for found in packages.values():
        names.update(
            (canonical(name), version) for name, version in re.findall(r"([\w.-]+)==([\w.!+-]+)", found)
        )
    return names


def breaks_pin(asked: set[tuple[str, str]], name: str, version: str) -> bool:
    """Whether `version` of a package is other than the exact one asked for."""
    pins = {
        pin for own, spec in asked if own == name for pin in re.findall(r"^=?==?(\d[\w.!+]*)(?![\w.*])", spec)
    }
    return bool(pins) and _trimmed(version) not in map(_trimmed, pins)


def _trimmed(version: str) -> str:
    return re.sub(r"(\.0)+$", "", version.partition("+")[0])


MANIFESTS = Manifests(_PATTERN, requirements, installed_versions, breaks_pin)

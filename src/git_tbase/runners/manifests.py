"""Pure: what a change does to the packages and built files that the base has to borrow from the head."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from posixpath import splitext

from git_tbase.core.model import to_text

_PYTHON = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|pixi)\.lock|pylock[^/]*\.toml"
    r"|environment[^/]*\.ya?ml|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)
_NODE = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?)$"
)
_PHP = re.compile(r"(^|/)composer\.(json|lock)$")
# Go is absent: a checkout builds with the modules that its own go.mod names.
_DECLARATIONS = {
    "pytest": (_PYTHON,),
    "junit": (_PYTHON, _NODE, _PHP),
    "phpunit": (_PHP,),
    **dict.fromkeys(("jest", "vitest", "node"), (_NODE,)),
}
_NATIVE = frozenset(
    (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".cu")
)
BUILT = (".so", ".pyd", ".dylib", ".node")


def declares(path: str, runner: str) -> bool:
    return any(pattern.search(path) for pattern in _DECLARATIONS.get(runner, ()))


def is_native(path: str) -> bool:
    return splitext(path)[1].lower() in _NATIVE


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def requirements(path: str, content: bytes) -> set[tuple[str, str]]:
    """(name, what is asked of it) for everything in a file that could be a requirement."""
    text = to_text(content).lstrip("\ufeff").replace("\r", "")
    if path.endswith((".json", "composer.lock", "Pipfile.lock")):
        with suppress(ValueError, RecursionError):  # else any changed line counts
            return set(_in_json(json.loads(text or "{}"), inside=False))
    if path.endswith("pyproject.toml"):
        import tomli

        with suppress(ValueError, RecursionError):
            text = "\n".join(_in_toml(tomli.loads(text), inside=False))
    text = re.sub(r'(?m)^name = "([^"]+)"\nversion = "([^"]+)"', r"\1==\2", text)
    text = re.sub(r"(?m)(^|\s)#.*", "", text)
    text = re.sub(r"(?<=\w)\[[\w, -]*\]", "", text)  # extras
    pieces = (
        re.match(r"""[\s"'-]*([@\w][\w./-]*)(.*)""", piece) for piece in re.split(r"""[\n\[\]]|["'],""", text)
    )
    return {(canonical(piece[1]), re.sub(r"""[\s"'\\]""", "", piece[2])) for piece in pieces if piece}


def _in_toml(table: Mapping[str, object], inside: bool) -> Iterator[str]:
    for key, value in table.items():
        within = inside or "dependenc" in key
        if isinstance(value, list) and within:
            yield from map(str, value)
        elif isinstance(value, dict) and not (inside and "version" in value):
            yield from _in_toml(value, within)
        elif inside:  # Poetry's table of names
            yield f"{key}={value['version'] if isinstance(value, dict) else value}"


def _in_json(value: object, inside: bool) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        value = {item.get("name"): item for item in value if isinstance(item, dict)}
    for key, item in value.items() if isinstance(value, dict) else ():
        if not inside:
            if re.fullmatch(
                r"\w*[dD]ependencies|(require|packages)(-dev)?|overrides|resolutions|default|develop", key
            ):
                yield from _in_json(item, inside=True)
        elif key:  # a lock file lists the project itself under ""
            asked = item.get("version", item) if isinstance(item, dict) else item
            yield canonical(str(key).rpartition("node_modules/")[2]), str(asked)


def installed_names(packages: Mapping[str, str]) -> dict[str, str]:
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
